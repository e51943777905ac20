#pragma once

#include <optional>
#include <string>

namespace linnet {

// The language that a name such as en_US-ljspeech-medium or af_heart+af_sky shows, as TextOptions
// takes it. It looks at no file.
std::optional<std::string> language_of_voice_name(const std::string& name);

}  // namespace linnet
