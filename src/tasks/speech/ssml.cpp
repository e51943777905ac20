#include "tasks/speech/ssml.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <ranges>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/unicode.h"
#include "tasks/speech/ssml_values.h"
#include "tasks/speech/text/ipa.h"
#include "tasks/speech/text_splitter.h"
#include "tasks/speech/voice_names.h"
#include "tasks/speech/xml_document.h"

namespace linnet {
namespace {

using Element = pugi::xml_node;
using ssml::lowered;

constexpr size_t kMaxWarnings = 20;
constexpr double kMaxRate = 10;
constexpr double kMaxVolume = 10;

// "en" of "en-US", "en_GB" or "gmw/en".
std::string primary_language(const std::string& tag) {
  const std::string name = tag.substr(tag.rfind('/') + 1);
  return lowered(name.substr(0, name.find_first_of("-_+")));
}

// "en_GB" and "en-gb" are one language.
std::string plain_language(std::string tag) {
  std::ranges::replace(tag, '_', '-');
  return lowered(std::move(tag));
}

bool is_among(char32_t c, std::u32string_view set) {
  return set.find(c) != std::u32string_view::npos;
}

bool is_stop(char32_t c) { return is_among(c, U".!?。！？"); }

bool is_closing_mark(char32_t c) { return is_stop(c) || is_among(c, U",;:…"); }

// Whether `c` goes with the word before it. `last` is the character before it.
bool trails(char32_t c, char32_t last) {
  return is_space(c) || is_closing_mark(c) || is_among(c, U")]}”’»") ||
         (is_among(c, U"\"'") && !is_space(last));
}

// The text of an element that is said as one word.
struct Written {
  std::u32string text;
  TextRange source;
};

class SsmlReader {
 public:
  SsmlReader(std::string_view bytes, const TextOptions& options)
      : document_(bytes),
        own_language_(plain_language(options.language)),
        voice_language_(own_language_),
        lexicon_(options.lexicon),
        options_(options),
        splitter_(options) {
    options_.language = own_language_;
  }

  Ssml read() && {
    read_children(document_.root());
    take_passages();
    return std::move(result_);
  }

 private:
  void take_passages() {
    splitter_.finish();
    while (std::optional<Passage> passage = splitter_.next()) {
      result_.passages.push_back(std::move(*passage));
    }
  }

  // Numbers and abbreviations are read by the rules of the voice that says them. The change waits
  // for a word, so that the punctuation after a <voice> stays with the word inside it.
  void follow_language() {
    if (voice_language_ == options_.language && lexicon_ == options_.lexicon) return;
    take_passages();
    for (Passage& passage : std::views::reverse(result_.passages)) {
      if (!is_in_sentence_) break;
      passage.ends_sentence = false;
      if (!passage.text.empty()) break;
    }
    options_.language = voice_language_;
    options_.lexicon = lexicon_;
    splitter_ = TextSplitter(options_);
    splitter_.set_delivery(delivery_);
  }

  void read_children(Element parent) {
    for (const pugi::xml_node child : parent.children()) {
      if (child.type() != pugi::node_element) {
        document_.for_each_character(child, [&](char32_t c, TextRange at) { add(c, at); });
        continue;
      }
      if (++depth_ > Ssml::kMaxDepth) {
        document_.reject(child, fmt::format("elements nest more than {} deep", Ssml::kMaxDepth));
      }
      follows_tag_ = true;
      read_in_its_language(child);
      follows_tag_ = true;
      --depth_;
    }
  }

  // Only an extension's rule gives xml:lang an effect.
  void read_in_its_language(Element element) {
    const std::optional<std::string> language = document_.attribute(element, "xml:lang");
    if (!language || options_.ruled_languages.empty() || written_) return read_element(element);
    Delivery inner = delivery_;
    inner.language = *language;
    const Delivery outer = exchange_delivery(std::move(inner));
    read_element(element);
    exchange_delivery(outer);
  }

  void read_element(Element element) {
    const std::string_view name = ssml_name(element);
    check_language(element);
    if (name == "desc" || name == "meta" || name == "metadata") return;
    if (name == "mark") return read_mark(element, "name");
    if (name == "bookmark") return read_mark(element, "mark");
    if (written_) {
      warn_once(fmt::format("<{}> is ignored inside an element that is one word", excerpt(name)));
      return read_children(element);
    }
    if (name == "p" || name == "s" || name == "paragraph" || name == "sentence") {
      return read_sentences(element);
    }
    if (name == "break") return read_break(element);
    if (name == "prosody") return read_prosody(element);
    if (name == "voice") return read_voice(element);
    if (name == "say-as") return read_say_as(element);
    if (name == "sub") return read_sub(element);
    if (name == "phoneme") return read_phoneme(element);
    if (name == "audio" || name == "lexicon") {
      warn_once(fmt::format("<{}> loads no file; only its text is spoken", name));
    } else if (name != "speak" && name != "lang" && name != "lookup" && name != "token" &&
               name != "w") {
      warn_once(fmt::format("<{}> is not supported; only its text is spoken", excerpt(name)));
    }
    read_children(element);
  }

  // Without its prefix, if that stands for SSML's namespace.
  std::string_view ssml_name(Element element) {
    constexpr std::string_view kDeclaration = "xmlns:";
    for (const pugi::xml_attribute attribute : element.attributes()) {
      const std::string_view name = attribute.name();
      if (name.starts_with(kDeclaration) &&
          std::string_view(attribute.value()).ends_with("//www.w3.org/2001/10/synthesis")) {
        prefixes_.insert(name.substr(kDeclaration.size()));
      }
    }
    const std::string_view name = element.name();
    return prefixes_.contains(name.substr(0, name.find(':'))) ? name.substr(name.find(':') + 1)
                                                              : name;
  }

  void check_language(Element element) {
    const std::string language = document_.attribute(element, "xml:lang").value_or("");
    if (language.empty() || primary_language(language) == primary_language(own_language_)) return;
    if (!delivery_.voice.empty() || element.attribute("name")) return;
    for (const std::string& ruled : options_.ruled_languages) {
      if (primary_language(ruled) == primary_language(language)) return;
    }
    warn_once(fmt::format("xml:lang=\"{}\" does not change the voice; name one with <voice>",
                          excerpt(language)));
  }

  void read_sentences(Element element) {
    end_sentence();
    read_children(element);
    end_sentence();
  }

  void read_mark(Element element, const char* attribute) {
    splitter_.add_mark(required(element, attribute), document_.start_tag(element));
    read_children(element);
  }

  void read_break(Element element) {
    const std::string strength = document_.attribute(element, "strength").value_or("medium");
    std::optional<double> seconds = ssml::seconds_of_strength(strength);
    if (!seconds) reject(element, "strength", "none, x-weak, weak, medium, strong or x-strong");
    if (const std::optional<std::string> time = document_.attribute(element, "time")) {
      seconds = ssml::seconds_of(*time);
      if (!seconds) reject(element, "time", "a time such as 500ms or 1.5s");
    }
    if (paused_ + *seconds > Ssml::kMaxBreakSeconds) {
      warn_once(fmt::format("a break is shortened to {} s", Ssml::kMaxBreakSeconds));
      seconds = Ssml::kMaxBreakSeconds - paused_;
    }
    paused_ += *seconds;
    // Between two words, a pause of no length would only break the melody.
    if (*seconds > 0 || !is_letter_or_digit(last_visible_)) splitter_.add_pause(*seconds);
    read_children(element);
  }

  void read_prosody(Element element) {
    Delivery inner = delivery_;
    if (const std::optional<std::string> text = document_.attribute(element, "rate")) {
      const std::optional<double> rate = ssml::rate_of(*text, inner.speed);
      if (!rate) reject(element, "rate", "a rate such as slow, 80% or +20%");
      inner.speed = limited(*rate, 1 / kMaxRate, kMaxRate, "rate");
    }
    if (const std::optional<std::string> text = document_.attribute(element, "volume")) {
      const std::optional<double> volume = ssml::volume_of(*text, inner.volume);
      if (!volume) reject(element, "volume", "a volume such as soft, -6dB or 80");
      inner.volume = limited(*volume, 0, kMaxVolume, "volume");
    }
    if (const std::optional<std::string> text = document_.attribute(element, "pitch")) {
      const std::optional<VoiceShape> shape = ssml::with_pitch(*text, inner.shape);
      if (!shape) reject(element, "pitch", "a pitch such as high, +2st, -10% or 180Hz");
      inner.shape = limited(*shape);
    }
    if (const std::optional<std::string> text = document_.attribute(element, "range")) {
      if (const std::optional<VoiceShape> shape = ssml::with_range(*text, inner.shape)) {
        inner.shape = limited(*shape);
      } else if (ssml::with_pitch(*text, {})) {
        warn_once("the range of <prosody> is ignored in Hz, or as a change in semitones");
      } else {
        reject(element, "range", "a range such as low, +50% or 6st");
      }
    }
    if (const std::optional<std::string> text = document_.attribute(element, "formant")) {
      const std::optional<VoiceShape> shape = ssml::with_formant(*text, inner.shape);
      if (!shape) reject(element, "formant", "a shift such as +2st or -10%");
      inner.shape = limited(*shape);
    }
    warn_of_others(element, {"rate", "volume", "pitch", "range", "formant"});
    read_with(element, inner);
  }

  void read_voice(Element element) {
    Delivery inner = delivery_;
    inner.voice = document_.attribute(element, "name").value_or(inner.voice);
    warn_of_others(element, {"name"});
    // The language around it says nothing of another voice.
    if (!element.attribute("xml:lang") && language_of_voice_name(inner.voice)) inner.language = {};
    read_with(element, inner);
  }

  void read_with(Element element, Delivery delivery) {
    const Delivery outer = exchange_delivery(std::move(delivery));
    read_children(element);
    exchange_delivery(outer);
  }

  Delivery exchange_delivery(Delivery delivery) {
    std::swap(delivery_, delivery);
    splitter_.set_delivery(delivery_);
    std::string language = own_language_;
    if (options_.for_delivery) {
      const TextOptions extended = options_.for_delivery(delivery_);
      language = extended.language;
      lexicon_ = extended.lexicon;
    }
    voice_language_ = plain_language(language_of_voice_name(delivery_.voice).value_or(language));
    return delivery;
  }

  void read_say_as(Element element) {
    const std::string name = required(element, "interpret-as");
    if (name == "expletive" || name == "bleep") {
      const Written word = take_word(element, U"beep");
      return splitter_.add_word(word.text, word.source, U"beep");
    }
    const std::optional<SayAs> kind = ssml::reading_of(name);
    if (!kind) {
      warn_once(fmt::format("interpret-as=\"{}\" is not supported", excerpt(name)));
      return read_children(element);
    }
    const std::string format = document_.attribute(element, "format").value_or("");
    const Written word = take_word(element, {});
    if (word.text.empty() || splitter_.add_say_as(word.text, word.source, *kind, format)) return;
    warn_once(fmt::format("'{}' cannot be read as {}, so it is read as any text is",
                          excerpt(to_utf8(word.text)), name));
  }

  void read_sub(Element element) {
    const std::u32string alias = from_utf8(required(element, "alias"));
    const Written word = take_word(element, alias);
    if (!alias.empty()) splitter_.add_word(word.text, word.source, alias);
  }

  void read_phoneme(Element element) {
    const std::u32string phonemes = text::plain_ipa(from_utf8(required(element, "ph")));
    const std::string alphabet = document_.attribute(element, "alphabet").value_or("ipa");
    if (lowered(alphabet) != "ipa") {
      warn_once(fmt::format("alphabet=\"{}\" is not supported; use ipa", excerpt(alphabet)));
      return read_children(element);
    }
    const Written word = take_word(element, phonemes);
    if (!word.text.empty()) splitter_.add_word(word.text, word.source, word.text, phonemes);
  }

  // The element's text with single spaces, or `otherwise` at its tag if it has none.
  Written take_word(Element element, std::u32string_view otherwise) {
    const TextRange tag = document_.start_tag(element);
    follow_language();
    part_from_last({tag.begin, tag.begin});
    written_.emplace();
    read_children(element);
    Written word = *std::exchange(written_, std::nullopt);
    if (word.text.ends_with(' ')) word.text.pop_back();
    if (word.text.empty()) word = {std::u32string(otherwise), tag};
    if (!word.text.empty()) note_added('a');
    return word;
  }

  void add(char32_t c, TextRange source) {
    if (written_) return add_to_word(c, source);
    if (!trails(c, last_)) follow_language();
    if (follows_tag_ && is_letter_or_digit(c)) part_from_last({source.begin, source.begin});
    splitter_.add_literal(c, source);
    note_added(c);
  }

  void add_to_word(char32_t c, TextRange source) {
    Written& word = *written_;
    if (is_space(c)) {
      if (!word.text.empty() && !word.text.ends_with(' ')) word.text += ' ';
      return;
    }
    word.source = {word.text.empty() ? source.begin : word.source.begin, source.end};
    word.text += c;
  }

  // A word does not span a tag, though its quotes and hyphens may.
  void part_from_last(TextRange place) {
    if (is_letter_or_digit(last_) || is_closing_mark(last_)) splitter_.add_literal(' ', place);
    last_ = ' ';
  }

  void note_added(char32_t c) {
    follows_tag_ = false;
    last_ = c;
    if (!is_space(c)) last_visible_ = c;
    if (is_stop(c)) is_in_sentence_ = false;
    if (!is_letter_or_digit(c)) return;
    is_in_sentence_ = true;
    paused_ = 0;
  }

  void end_sentence() {
    splitter_.finish();
    last_ = ' ';
    last_visible_ = '.';
    is_in_sentence_ = false;
  }

  double limited(double factor, double least, double most, std::string_view what) {
    if (factor < least || factor > most) {
      warn_once(fmt::format("the {} is kept between {}% and {}%", what, 100 * least, 100 * most));
    }
    return std::clamp(factor, least, most);
  }

  VoiceShape limited(const VoiceShape& shape) {
    const VoiceShape kept = VoiceShape().then(shape);
    if (kept != shape) {
      warn_once(fmt::format(
          "the pitch is kept within {} semitones, the formants within {}, and the range under {}%",
          VoiceShape::kMaxPitch, VoiceShape::kMaxFormant, 100 * VoiceShape::kMaxRange));
    }
    return kept;
  }

  std::string required(Element element, const char* attribute) const {
    if (std::optional<std::string> value = document_.attribute(element, attribute)) return *value;
    document_.reject(
        element, fmt::format("<{}> needs the attribute {}", excerpt(element.name()), attribute));
  }

  [[noreturn]] void reject(Element element, const char* attribute, std::string_view wanted) const {
    document_.reject(element, fmt::format("{}=\"{}\" is not {}", attribute,
                                          excerpt(element.attribute(attribute).value()), wanted));
  }

  void warn_of_others(Element element, std::initializer_list<std::string_view> known) {
    for (const pugi::xml_attribute attribute : element.attributes()) {
      const std::string_view name = attribute.name();
      if (name.starts_with("xml") || std::ranges::find(known, name) != known.end()) continue;
      warn_once(fmt::format("the {} of <{}> is not supported, and is ignored", excerpt(name),
                            excerpt(element.name())));
    }
  }

  void warn_once(std::string_view problem) {
    std::vector<std::string>& warnings = result_.warnings;
    if (warnings.size() > kMaxWarnings) return;
    std::string warning = fmt::format("SSML: {}", problem);
    if (std::ranges::find(warnings, warning) != warnings.end()) return;
    if (warnings.size() == kMaxWarnings) warning = "SSML: further warnings are left out";
    warnings.push_back(std::move(warning));
  }

  XmlDocument document_;
  std::string own_language_;
  std::string voice_language_;              // of the voice that speaks here
  std::shared_ptr<const Lexicon> lexicon_;  // that holds here
  TextOptions options_;                     // the splitter's
  TextSplitter splitter_;
  Ssml result_;
  std::set<std::string_view> prefixes_;  // in the document
  Delivery delivery_;
  std::optional<Written> written_;  // while inside a word's element
  int depth_ = 0;
  bool follows_tag_ = false;
  bool is_in_sentence_ = false;
  char32_t last_ = ' ';
  char32_t last_visible_ = '.';
  double paused_ = 0;  // seconds since the last word
};

}  // namespace

Ssml read_ssml(std::string_view document, const TextOptions& options) {
  if (document.size() > Ssml::kMaxBytes) {
    fail(ErrorCode::kInvalidArgument, "the SSML is over {} MiB; divide it", Ssml::kMaxBytes >> 20);
  }
  try {
    return SsmlReader(document, options).read();
  } catch (const Error& error) {
    throw error.within("the SSML is not valid");
  }
}

}  // namespace linnet
