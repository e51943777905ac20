// What the commands show of a LEFX file.
#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "formats/lef/index.h"
#include "formats/lefx/manifest.h"

namespace linnet::cli {

bool is_extension(const std::filesystem::path& path);
void print_extension(const std::filesystem::path& path, bool json);

std::map<std::string, size_t> count_forms(const lefx::Manifest& manifest);
std::string describe_forms(const lefx::Manifest& manifest);  // "12 bits, 3 sparse"

// The base's files and graphs of which it has its own.
std::vector<std::string> replaced_parts(std::span<const lef::Entry> entries);

}  // namespace linnet::cli
