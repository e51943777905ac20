#pragma once

#include <optional>
#include <string_view>

namespace linnet {

// For a file that turned out not to be a model: what its first bytes say it is, and the mend, as a
// clause such as "it is a web page, not a model; ...".
std::optional<std::string_view> identify_wrong_model(std::string_view bytes);

}  // namespace linnet
