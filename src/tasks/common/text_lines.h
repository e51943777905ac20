#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/model_path.h"

namespace linnet {

// Without their ends, which may be LF or CRLF. Spaces stay, and so do empty lines but the last.
std::vector<std::string> lines_in(std::string_view text);

// Of a file in UTF-8 or UTF-16, of up to 64 MiB. Errors name it.
std::vector<std::string> lines_of_file(const ModelPath& file);

}  // namespace linnet
