#pragma once

#include <map>
#include <memory>
#include <string>

#include "tasks/speech/voice_family.h"

namespace linnet {

using PhonemeMap = std::map<std::u32string, std::u32string, std::less<>>;  // decomposed IPA

// The same family, but it first replaces phonemes, the longest match first and in one pass.
std::shared_ptr<const VoiceFamily> with_phoneme_map(std::shared_ptr<const VoiceFamily> family,
                                                    PhonemeMap map);

}  // namespace linnet
