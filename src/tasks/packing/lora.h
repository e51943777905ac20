// Adapters that Hugging Face's PEFT has saved.
#pragma once

#include <filesystem>
#include <optional>

#include "formats/lef/reader.h"
#include "formats/lefx/draft.h"

namespace linnet::packing {

// The adapter's folder, if `path` is that or one of its two files.
std::optional<std::filesystem::path> find_adapter(const std::filesystem::path& path);

// Adds the changes by which `base`, a packed checkpoint, computes what PEFT does with the adapter.
void add_adapter(lefx::Draft& draft, const lef::Reader& base, const std::filesystem::path& folder);

}  // namespace linnet::packing
