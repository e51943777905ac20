// Several files as one input. Each follows a line "==> NAME", and ends before the line break that
// precedes the next such line.
#pragma once

#include <string>
#include <string_view>

#include "base/model_path.h"

namespace linnet::fuzz {

// A folder in memory. Unlike a mapping, it lets AddressSanitizer see a read past a file's end.
ModelPath unbundle(std::string_view bytes);

std::string text_of(const ModelPath& file);  // empty if it is absent

}  // namespace linnet::fuzz
