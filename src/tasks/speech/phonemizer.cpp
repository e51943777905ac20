#include "tasks/speech/phonemizer.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/unicode.h"

namespace linnet {
namespace {

// espeak-ng silently drops what does not fit its list of 1000 phonemes, some of which it never
// prints. Numbers and spelled-out words get there from little text.
constexpr size_t kLongestTrustedClause = 500;

// espeak-ng brackets foreign words with their language, as in "(en)".
std::u32string without_language_marks(std::u32string phonemes) {
  for (size_t open = phonemes.find('('); open != std::u32string::npos; open = phonemes.find('(')) {
    const size_t close = phonemes.find(')', open);
    if (close == std::u32string::npos) break;
    phonemes.erase(open, close + 1 - open);
  }
  return phonemes;
}

}  // namespace

PhonemeHelper::PhonemeHelper(const VoiceConfig& config) : voice_(config.espeak_voice) {
  if (config.phoneme_type != PhonemeType::kEspeak) return;
  if (voice_ == "ar") {
    warn("Arabic vowel marks are not added for you; text without them will be mispronounced");
  }
  try {
    process_.emplace(EspeakProcess::default_program(), voice_);
  } catch (const Error& error) {
    log_message(LogLevel::kInfo, error.what());
  }
}

std::vector<Clause> PhonemeHelper::phonemize(std::u32string_view text) {
  const std::lock_guard lock(mutex_);
  if (!process_) process_.emplace(EspeakProcess::default_program(), voice_);
  try {
    return process_->phonemize(text);
  } catch (const Error&) {
    process_.reset();
    throw;
  }
}

Phonemizer::Phonemizer(const VoiceConfig& config, std::shared_ptr<PhonemeHelper> helper,
                       Quality quality)
    : helper_(config.phoneme_type == PhonemeType::kEspeak ? std::move(helper) : nullptr),
      builder_(config, quality) {}

std::vector<Utterance> Phonemizer::add(const Passage& passage) {
  if (helper_ != nullptr && !passage.is_phonemes) {
    add_through_espeak(passage.text, passage.ends_sentence);
  } else {
    builder_.add(decomposed(passage.text) + (passage.ends_sentence ? U"" : U" "));
  }
  if (passage.ends_sentence) builder_.end_sentence();
  return builder_.take();
}

void Phonemizer::add_through_espeak(std::u32string_view text, bool ends_sentence) {
  const std::vector<Clause> clauses = helper_->phonemize(text);
  const auto too_long = [](const Clause& clause) {
    return clause.phonemes.size() > kLongestTrustedClause;
  };
  if (text.size() > 1 && std::ranges::any_of(clauses, too_long)) {
    const size_t space = text.rfind(' ', text.size() / 2);
    const size_t half = space != std::u32string_view::npos && space > 0 ? space : text.size() / 2;
    add_through_espeak(text.substr(0, half), /*ends_sentence=*/false);
    add_through_espeak(text.substr(half), ends_sentence);
    return;
  }
  for (const Clause& clause : clauses) {
    // espeak-ng takes the end of any text for the end of a sentence.
    const bool only_cut = !ends_sentence && &clause == &clauses.back() && clause.mark == '\0';
    const bool ends = clause.ends_sentence && !only_cut;
    std::u32string phonemes = decomposed(without_language_marks(clause.phonemes));
    if (clause.mark != '\0') phonemes += static_cast<char32_t>(clause.mark);
    if (!ends && !phonemes.empty()) phonemes += ' ';
    builder_.add(phonemes);
    if (ends) builder_.end_sentence();
  }
}

}  // namespace linnet
