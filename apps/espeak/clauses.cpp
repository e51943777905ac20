#include "clauses.h"

#include <espeak-ng/espeak_ng.h>

#include <array>

#include "ending.h"

namespace linnet_espeak {

// espeak_Initialize would also open an audio device.
std::string start(const char* data, const std::string& voice) {
  espeak_ng_InitializePath(data);
  espeak_ng_ERROR_CONTEXT context = nullptr;
  if (const espeak_ng_STATUS status = espeak_ng_Initialize(&context); status != ENS_OK) {
    std::array<char, 256> reason{};
    espeak_ng_GetStatusCodeMessage(status, reason.data(), reason.size());
    return "espeak-ng cannot load its data (" + std::string(reason.data()) +
           "); install espeak-ng-data";
  }
  if (espeak_ng_SetVoiceByName(voice.c_str()) == ENS_OK) return {};
  // Some configs name a language, such as en-gb, that no voice file is called after.
  espeak_VOICE wanted = {};
  wanted.languages = voice.c_str();
  if (espeak_ng_SetVoiceByProperties(&wanted) == ENS_OK) return {};
  return "espeak-ng has no voice '" + voice + "'; update espeak-ng or mend the voice's config";
}

std::optional<std::vector<Clause>> read_clauses(std::string text,
                                                PhonemesWithTerminator* with_terminator) {
  // Without this, a last clause of one character would be held over to the next request.
  text += "  ";
  std::vector<Clause> clauses;
  for (const void* position = text.c_str(); position != nullptr;) {
    const auto* begin = static_cast<const char*>(position);
    const char* phonemes = nullptr;
    char ending = kNoEnding;
    if (with_terminator != nullptr) {
      int terminator = 0;
      phonemes = with_terminator(&position, espeakCHARS_UTF8, espeakPHONEMES_IPA, &terminator);
      ending = ending_from_terminator(terminator);
    } else {
      phonemes = espeak_TextToPhonemes(&position, espeakCHARS_UTF8, espeakPHONEMES_IPA);
      const bool is_last = position == nullptr;
      const auto* end = is_last ? text.c_str() + text.size() : static_cast<const char*>(position);
      ending = ending_from_text({begin, end}, is_last);
    }
    if (phonemes == nullptr) return std::nullopt;
    clauses.push_back({ending, phonemes});
  }
  return clauses;
}

}  // namespace linnet_espeak
