#include "tasks/speech/voice_names.h"

#include <algorithm>

#include "hub/kokoro.h"

namespace linnet {

std::optional<std::string> language_of_voice_name(const std::string& name) {
  const std::string first = name.substr(0, name.find_first_of(" +(@"));
  if (is_kokoro_name(first)) return std::string(kokoro_language(first).espeak_voice);
  if (name.find_first_of("/.") != std::string::npos) return std::nullopt;
  const std::string locale = name.substr(0, name.find('-'));
  const size_t bar = locale.find('_');
  const bool is_piper_name = std::ranges::count(name, '-') >= 2 && (bar == 2 || bar == 3);
  return is_piper_name ? std::optional(locale) : std::nullopt;
}

}  // namespace linnet
