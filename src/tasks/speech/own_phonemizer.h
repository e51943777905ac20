// An application's phonemizer, which takes the helper program's place in the whole process.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/listener.h"
#include "tasks/speech/espeak_process.h"

namespace linnet {

struct PhonemeRequest {
  std::string text;
  std::string language;
  std::string answer;  // IPA with punctuation, a line for each clause or more
};

using OwnPhonemizer = Listener<PhonemeRequest&>;

// The clauses of each text. Nothing if the application has set no phonemizer.
std::optional<std::vector<std::vector<Clause>>> ask_own_phonemizer(
    std::span<const std::u32string_view> texts, const std::string& language);

}  // namespace linnet
