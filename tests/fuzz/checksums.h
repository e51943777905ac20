// Mends the checksums of a changed file, so that the change reaches the parser behind them.
#pragma once

#include <string>
#include <string_view>

namespace linnet::fuzz {

std::string with_lef_checksums(std::string_view file);  // or a LEFX file's
std::string with_zip_checksums(std::string_view file);  // of the members that are not deflated

}  // namespace linnet::fuzz
