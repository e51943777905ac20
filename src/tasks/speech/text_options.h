#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace linnet {

class Lexicon;

// How text is read.
struct TextOptions {
  // The voice's language, as in "en-us", "en_GB" or espeak-ng's "gmw/en". Where there are no rules
  // for it, numbers and abbreviations are left to the phonemizer.
  std::string language;
  bool cuts_clauses = false;  // also cut after a comma, colon or semicolon, to start sooner
  std::shared_ptr<const Lexicon> lexicon;
  bool is_phonemes = false;  // the text is a voice's symbols, and nothing above applies
};

// The ways to read a text that markup can ask for.
enum class SayAs : uint8_t {
  kCharacters,
  kDigits,
  kCardinal,
  kOrdinal,
  kDate,
  kTime,
  kTelephone,
  kFraction,
  kUnit,
  kCurrency,
};

}  // namespace linnet
