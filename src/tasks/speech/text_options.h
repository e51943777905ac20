#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace linnet {

class Lexicon;
struct Delivery;

// How text is read.
struct TextOptions {
  // The voice's language, as in "en-us", "en_GB" or espeak-ng's "gmw/en". Where there are no rules
  // for it, numbers and abbreviations are left to the phonemizer.
  std::string language;
  bool cuts_clauses = false;  // also cut after a comma, colon or semicolon, to start sooner
  std::shared_ptr<const Lexicon> lexicon;
  bool is_phonemes = false;  // the text is a voice's symbols, and nothing above applies

  // If the voice has extensions: the languages that their rules name, and the options that hold
  // where markup has changed the speaker or the language.
  std::vector<std::string> ruled_languages;
  std::function<TextOptions(const Delivery&)> for_delivery;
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
