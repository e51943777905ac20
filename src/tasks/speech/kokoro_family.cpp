#include "tasks/speech/kokoro_family.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/convert.h"
#include "base/error.h"
#include "base/json.h"
#include "base/log.h"
#include "base/unicode.h"
#include "engine/model.h"
#include "formats/onnx/import.h"
#include "formats/onnx/wire.h"
#include "hub/kokoro.h"
#include "ops/registry.h"
#include "tasks/speech/durations.h"
#include "tasks/speech/utterance.h"

namespace linnet {
namespace {

constexpr int kSampleRate = 24'000;
constexpr int64_t kFrame = 600;  // samples in a unit of duration

// Each symbol's id is its place here, and _ stands for an id that is not used.
constexpr std::u32string_view kSymbols =
    U"_;:,.!?__—…\"()“” \u0303ʣʥʦʨᵝꭧAI_____O_Q_ST__W_Yᵊab"
    U"cdef_hijklmnopqrstuvwxyzɑɐɒæ__βɔɕç_ɖðʤə_ɚɛɜ__"
    U"ɟ_ɡ______ɥ_ɨɪʝ______ɯɰŋɳɲɴø_ɸθœ__ɹ_ɾɻ_ʁɽʂʃʈʧ_"
    U"ʊʋ_ʌɣɤ_χʎ___ʒʔ_______ˈˌː___ʰ_ʲ____↓_→↗↘___ᵻ";

// Nothing is heard until a whole piece is computed. A sentence of about 16 words stays whole even
// at the start of a text, and the limit grows slowly enough for a machine that takes 0.25 s for a
// second of speech to keep ahead. Towards its limit of 510 the model rushes, and takes more memory.
constexpr PieceLimits kLimits = {.first = 100, .longest = 300, .growth = 3, .shortest_rest = 30};

// The model puts about 0.35 s of silence at each end of a run. This much of it stays.
constexpr float kSilence = 0.002F;  // -54 dB
constexpr double kMarginSeconds = 0.025;
constexpr double kSecondsAfterMark = 0.15;

// Kokoro learned the notation of the misaki library, in which a diphthong or an affricate is one
// symbol. In each table, the first rule that matches is taken.
struct Respelling {
  std::u32string_view ipa;
  std::u32string_view own;
};

constexpr auto kEverywhere = std::to_array<Respelling>({
    {U"aɪ", U"I"},
    {U"aʊ", U"W"},
    {U"eɪ", U"A"},
    {U"oʊ", U"O"},
    {U"əʊ", U"Q"},
    {U"ɔɪ", U"Y"},
    {U"dʒ", U"ʤ"},
    {U"tʃ", U"ʧ"},
    {U"g", U"ɡ"},
    {U"-", U""},
});

constexpr auto kItalian = std::to_array<Respelling>({{U"dz", U"ʣ"}, {U"ts", U"ʦ"}, {U"ss", U"S"}});

constexpr auto kEnglish = std::to_array<Respelling>({
    {U"ʔˌn\u0329", U"tn"}, {U"ʔn\u0329", U"tn"}, {U"n\u0329", U"ᵊn"}, {U"l\u0329", U"ᵊl"},
    {U"m\u0329", U"ᵊm"},   {U"ʲo", U"jɔ"},       {U"ʲə", U"jə"},      {U"ʲ", U""},
    {U"ɚɹ", U"əɹ"},        {U"ɚ", U"əɹ"},        {U"ɝ", U"ɜɹ"},       {U"r", U"ɹ"},
    {U"x", U"k"},          {U"c\u0327", U"k"},   {U"ɬ", U"l"},        {U"ɫ", U"l"},
    {U"ɾ", U"T"},          {U"ʔ", U"t"},         {U"\u0303", U""},    {U"\u0329", U""},
});

constexpr auto kAmerican = std::to_array<Respelling>({
    {U"ɜːɹ", U"ɜɹ"},
    {U"ɜː", U"ɜɹ"},
    {U"ɪə", U"iə"},
    {U"əʊ", U"O"},
    {U"ɒ", U"ɑ"},
    {U"ː", U""},
});

constexpr auto kBritish = std::to_array<Respelling>({
    {U"eə", U"ɛː"},
    {U"iə", U"ɪə"},
    {U"oʊ", U"Q"},
    {U"æ", U"a"},
});

// What is left of these once the diphthongs are gone.
constexpr auto kLoneEnglishVowels = std::to_array<Respelling>({{U"e", U"A"}, {U"o", U"ɔ"}});

bool is_english(char language) { return language == 'a' || language == 'b'; }

std::vector<Respelling> rules_for(char language) {
  std::vector<Respelling> rules;
  const auto add = [&](std::span<const Respelling> more) {
    rules.insert(rules.end(), more.begin(), more.end());
  };
  if (language == 'a') add(kAmerican);
  if (language == 'b') add(kBritish);
  if (language == 'i') add(kItalian);
  add(kEverywhere);
  if (is_english(language)) {
    add(kEnglish);
    add(kLoneEnglishVowels);
  }
  return rules;
}

// An English word's vowels that depend on their place: ɐ is only for the articles, and the schwa
// of a last "-le" is barely there.
void reduce_vowels(std::u32string& word) {
  const size_t length = std::ranges::count_if(word, is_letter_or_digit);
  if (length > 2) std::ranges::replace(word, U'ɐ', U'ə');
  for (size_t at = word.find(U"əl", 1); at != std::u32string::npos; at = word.find(U"əl", at + 1)) {
    const bool is_closed = at + 2 == word.size() || word.find_first_of(U"dz", at) == at + 2 ||
                           !is_letter_or_digit(word[at + 2]);
    if (is_closed && word.find_first_of(U"iIAOQWYu", at - 1) != at - 1) word[at] = U'ᵊ';
  }
}

struct Ports {
  const Port* ids = nullptr;
  const Port* style = nullptr;
  const Port* speed = nullptr;
};

bool is_style(std::string_view name) { return name == "style" || name == "ref_s"; }

// Exports differ in what they call the ids.
Ports ports_of(const Model& model) {
  Ports ports;
  for (const Port& port : model.inputs()) {
    if (is_style(port.name)) {
      ports.style = &port;
    } else if (port.name == "speed") {
      ports.speed = &port;
    } else if (is_integer(port.dtype)) {
      ports.ids = &port;
    }
  }
  return ports;
}

ModelInput input_for(const Port& port, const Tensor& value) {
  const bool is_scalar = port.shape == "[]";
  const Tensor converted(port.dtype, is_scalar && value.elements() == 1 ? Shape() : value.shape);
  convert(value.dtype, value.data, 1, port.dtype, converted.data, value.elements());
  return {port.name, converted};
}

class KokoroFamily : public VoiceFamily {
 public:
  KokoroFamily(char language, Vocabulary vocabulary, std::vector<WeightedStyles> blend,
               std::vector<StoredVoice> others)
      : language_(language),
        rules_(rules_for(language)),
        vocabulary_(std::move(vocabulary)),
        blend_(std::move(blend)),
        others_(std::move(others)) {}

  char language() const { return language_; }
  const std::vector<WeightedStyles>& blend() const { return blend_; }
  const std::vector<StoredVoice>& others() const { return others_; }
  const Vocabulary& vocabulary() const { return vocabulary_; }

  // Its instance normalisations read the whole utterance.
  Traits traits() const override {
    return {.name = "kokoro",
            .has_noise = false,
            .streams = false,
            .sound_lead = 2 * kFrame,
            .punctuation = U"—…\"()“”"};
  }

  // Memory grows with a piece's seconds, so slow speech gets fewer symbols.
  PieceLimits limits(double speed) const override {
    const auto scaled = [&](size_t symbols) {
      const double fewer = static_cast<double>(symbols) * std::min(speed, 1.0);
      return std::max(static_cast<size_t>(fewer), 2 * kLimits.shortest_rest);
    };
    return {scaled(kLimits.first), scaled(kLimits.longest), kLimits.growth, kLimits.shortest_rest};
  }

  std::u32string respelled(std::u32string_view ipa) const override {
    std::u32string own;
    while (!ipa.empty()) {
      const size_t length = std::max<size_t>(std::min(ipa.find_first_of(U" \n"), ipa.size()), 1);
      own += respelled_word(std::u32string(ipa.substr(0, length)));
      ipa.remove_prefix(length);
    }
    return own;
  }

  void check(const Voice& voice, const Model& model) const override {
    const Ports ports = ports_of(model);
    if (ports.ids == nullptr || ports.style == nullptr || ports.speed == nullptr ||
        model.inputs().size() != (takes_stretches(model) ? 4 : 3)) {
      fail(ErrorCode::kModel,
           "{} is not a Kokoro model, as its inputs are not the ids, 'style' and 'speed'",
           voice.model.string());
    }
    check_audio_output(voice, model, "a Kokoro model");
  }

  std::vector<ModelInput> inputs(const VoiceConfig& /*config*/, const Model& model,
                                 const Utterance& utterance,
                                 const VoiceControls& controls) const override {
    const Ports ports = ports_of(model);
    if (is_integer(ports.speed->dtype) && controls.speed != std::round(controls.speed)) {
      fail(ErrorCode::kInvalidArgument,
           "this export takes only whole speeds, not {}; use one whose 'speed' is a float",
           controls.speed);
    }
    const std::vector<float> style = style_for(utterance, controls.speaker.value_or(0));
    return {input_for(*ports.ids, Tensor::integers({1, std::ssize(utterance.ids)}, utterance.ids)),
            input_for(*ports.style, Tensor::floats({1, std::ssize(style)}, style)),
            input_for(*ports.speed, Tensor::floats({1}, {static_cast<float>(controls.speed)}))};
  }

  Range kept(std::span<const float> audio, const Utterance& utterance,
             const VoiceControls& controls) const override {
    const auto is_heard = [](float sample) { return std::abs(sample) > kSilence; };
    const Range all = {0, std::ssize(audio)};
    const Range heard = {std::ranges::find_if(audio, is_heard) - audio.begin(),
                         audio.rend() - std::find_if(audio.rbegin(), audio.rend(), is_heard)};
    if (heard.empty()) return all;
    const size_t last = utterance.phonemes.find_last_not_of(U" \")”");
    const bool ends_in_mark =
        last != std::u32string::npos && utterance.phonemes.find_first_of(U",:;.?!—…", last) == last;
    const double after = ends_in_mark ? kSecondsAfterMark / controls.speed : kMarginSeconds;
    return all.intersect({heard.begin - std::llround(kMarginSeconds * kSampleRate),
                          heard.end + std::llround(after * kSampleRate)});
  }

 private:
  std::u32string respelled_word(std::u32string ipa) const {
    std::erase_if(ipa, [](char32_t c) { return c == U'\u0361' || c == U'\u035C'; });  // ties
    std::u32string own;
    for (std::u32string_view rest = ipa; !rest.empty();) {
      const auto found = std::ranges::find_if(
          rules_, [&](const Respelling& rule) { return rest.starts_with(rule.ipa); });
      const Respelling rule =
          found != rules_.end() ? *found : Respelling{rest.substr(0, 1), rest.substr(0, 1)};
      own += rule.own;
      rest.remove_prefix(rule.ipa.size());
    }
    if (is_english(language_)) reduce_vowels(own);
    return own;
  }

  std::vector<float> style_for(const Utterance& utterance, int64_t speaker) const {
    std::vector<float> style(Styles::kWidth);
    const size_t symbols = utterance.symbols.size();
    if (speaker == 0) {
      for (const WeightedStyles& part : blend_) part.styles->add_to(style, symbols, part.weight);
    } else if (speaker > 0 && speaker <= std::ssize(others_)) {
      const StoredVoice& other = others_[speaker - 1];
      Styles::read(other.file, other.name).add_to(style, symbols, 1);
    } else {
      fail(ErrorCode::kInvalidArgument, "the voice has no speaker {}", speaker);
    }
    return style;
  }

  char language_;
  std::vector<Respelling> rules_;
  Vocabulary vocabulary_;
  std::vector<WeightedStyles> blend_;
  std::vector<StoredVoice> others_;
};

// Far quicker than parsing the model. The field numbers are those of onnx.proto.
bool lists_style_input(std::string_view model) {
  const auto any_field = [](std::string_view message, uint32_t number, const auto& suits) {
    for (onnx::Fields field(message); field.next();) {
      if (field.number() == number && suits(field.bytes())) return true;
    }
    return false;
  };
  const auto is_its = [&](std::string_view input) { return any_field(input, 1, is_style); };
  try {
    return any_field(model, 7,
                     [&](std::string_view graph) { return any_field(graph, 11, is_its); });
  } catch (const onnx::WireError&) {
    return false;
  }
}

// As a voice file of bare floats, which gives the very styles that the blend does.
std::string mixed_styles(std::span<const WeightedStyles> blend) {
  size_t rows = 0;
  for (const WeightedStyles& part : blend) rows = std::max(rows, part.styles->rows());
  std::string bytes;
  for (size_t symbols = 1; symbols <= rows; ++symbols) {
    std::array<float, Styles::kWidth> style{};
    for (const WeightedStyles& part : blend) part.styles->add_to(style, symbols, part.weight);
    bytes.append(reinterpret_cast<const char*>(style.data()), sizeof style);
  }
  return bytes;
}

}  // namespace

Vocabulary kokoro_vocabulary() {
  Vocabulary vocabulary;
  for (int64_t id = 0; id < std::ssize(kSymbols); ++id) {
    if (kSymbols[id] != '_') vocabulary[kSymbols[id]] = id;
  }
  return vocabulary;
}

bool is_kokoro_model(const std::filesystem::path& model) {
  if (lists_style_input(MappedFile(model).text())) return true;
  // This says what is wrong with a file that is no model.
  const ImportedModel declared = OnnxSource::from_file(model)->declare(standard_ops());
  return std::ranges::any_of(declared.inputs, is_style, &DeclaredPort::name);
}

VoiceConfig kokoro_config(const KokoroLanguage& language, const Vocabulary& vocabulary,
                          std::vector<WeightedStyles> blend, std::vector<StoredVoice> others) {
  if (language.letter == 'j' || language.letter == 'z') {
    warn(fmt::format(
        "Kokoro did not learn its {} from espeak-ng's phonemes, so it will misread text; "
        "give it phonemes from misaki",
        language.name));
  }
  VoiceConfig config;
  config.sample_rate = kSampleRate;
  config.espeak_voice = language.espeak_voice;
  for (const auto& [symbol, id] : vocabulary) {
    const std::u32string parts = decomposed({&symbol, 1});
    config.ids[parts] = {id};
    if (parts.size() > 1) config.vowel_clusters.push_back(parts);
  }
  config.ids[U"^"] = config.ids[U"$"] = {0};
  config.ids[U"_"] = {};
  for (const StoredVoice& other : others) config.speaker_ids[other.name] = config.speakers++;
  config.family = std::make_shared<KokoroFamily>(language.letter, vocabulary, std::move(blend),
                                                 std::move(others));
  return config;
}

std::map<std::string, std::string> kokoro_files(const VoiceConfig& config) {
  const auto& family = dynamic_cast<const KokoroFamily&>(*config.family);
  Json::Members ids;
  for (const auto& [symbol, id] : family.vocabulary()) ids.emplace_back(to_utf8({&symbol, 1}), id);
  std::map<std::string, std::string> files = {
      {"config.json", Json::object({{"vocab", Json::object(ids)}}).text()}};
  const auto add = [&](const std::string& name, std::span<const WeightedStyles> blend) {
    files[fmt::format("voices/{}.bin", name)] = mixed_styles(blend);
  };
  for (const StoredVoice& other : family.others()) {
    const WeightedStyles styles = {std::make_shared<Styles>(Styles::read(other.file, other.name))};
    add(other.name, {&styles, 1});
  }
  // A name's start tells the language.
  const std::string& first = family.blend().front().name;
  const std::string blend = (is_kokoro_name(first) ? first.substr(0, 3) : "") + "blend";
  add(family.blend().size() == 1 ? first : blend, family.blend());
  return files;
}

Voice blend_kokoro_voices(std::span<const std::pair<const Voice*, double>> parts) {
  std::vector<WeightedStyles> blend;
  const KokoroFamily* first = nullptr;
  for (const auto& [voice, share] : parts) {
    const auto* family = dynamic_cast<const KokoroFamily*>(voice->config.family.get());
    if (family == nullptr) fail(ErrorCode::kInvalidArgument, "only Kokoro's voices can be blended");
    if (first == nullptr) first = family;
    for (const auto& [styles, weight, name] : family->blend()) {
      blend.push_back({styles, weight * share, name});
    }
  }
  if (first == nullptr) fail(ErrorCode::kInvalidArgument, "a blend needs a voice");
  Voice voice = *parts.front().first;
  voice.config.family = std::make_shared<KokoroFamily>(
      first->language(), first->vocabulary(), std::move(blend), std::vector<StoredVoice>());
  voice.config.speakers = 1;
  voice.config.speaker_ids.clear();
  return voice;
}

}  // namespace linnet
