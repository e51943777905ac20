#include "tasks/transcription/control_tokens.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/json_field.h"
#include "base/suggest.h"
#include "text/tokenizer.h"

namespace linnet {
namespace {

struct Language {
  std::string_view code;
  std::string_view name;
};

constexpr auto kLanguages = std::to_array<Language>({
    {"af", "afrikaans"},      {"am", "amharic"},     {"ar", "arabic"},
    {"as", "assamese"},       {"az", "azerbaijani"}, {"ba", "bashkir"},
    {"be", "belarusian"},     {"bg", "bulgarian"},   {"bn", "bengali"},
    {"bo", "tibetan"},        {"br", "breton"},      {"bs", "bosnian"},
    {"ca", "catalan"},        {"cs", "czech"},       {"cy", "welsh"},
    {"da", "danish"},         {"de", "german"},      {"el", "greek"},
    {"en", "english"},        {"es", "spanish"},     {"et", "estonian"},
    {"eu", "basque"},         {"fa", "persian"},     {"fi", "finnish"},
    {"fo", "faroese"},        {"fr", "french"},      {"gl", "galician"},
    {"gu", "gujarati"},       {"ha", "hausa"},       {"haw", "hawaiian"},
    {"he", "hebrew"},         {"hi", "hindi"},       {"hr", "croatian"},
    {"ht", "haitian creole"}, {"hu", "hungarian"},   {"hy", "armenian"},
    {"id", "indonesian"},     {"is", "icelandic"},   {"it", "italian"},
    {"ja", "japanese"},       {"jw", "javanese"},    {"ka", "georgian"},
    {"kk", "kazakh"},         {"km", "khmer"},       {"kn", "kannada"},
    {"ko", "korean"},         {"la", "latin"},       {"lb", "luxembourgish"},
    {"ln", "lingala"},        {"lo", "lao"},         {"lt", "lithuanian"},
    {"lv", "latvian"},        {"mg", "malagasy"},    {"mi", "maori"},
    {"mk", "macedonian"},     {"ml", "malayalam"},   {"mn", "mongolian"},
    {"mr", "marathi"},        {"ms", "malay"},       {"mt", "maltese"},
    {"my", "myanmar"},        {"ne", "nepali"},      {"nl", "dutch"},
    {"nn", "nynorsk"},        {"no", "norwegian"},   {"oc", "occitan"},
    {"pa", "punjabi"},        {"pl", "polish"},      {"ps", "pashto"},
    {"pt", "portuguese"},     {"ro", "romanian"},    {"ru", "russian"},
    {"sa", "sanskrit"},       {"sd", "sindhi"},      {"si", "sinhala"},
    {"sk", "slovak"},         {"sl", "slovenian"},   {"sn", "shona"},
    {"so", "somali"},         {"sq", "albanian"},    {"sr", "serbian"},
    {"su", "sundanese"},      {"sv", "swedish"},     {"sw", "swahili"},
    {"ta", "tamil"},          {"te", "telugu"},      {"tg", "tajik"},
    {"th", "thai"},           {"tk", "turkmen"},     {"tl", "tagalog"},
    {"tr", "turkish"},        {"tt", "tatar"},       {"uk", "ukrainian"},
    {"ur", "urdu"},           {"uz", "uzbek"},       {"vi", "vietnamese"},
    {"yi", "yiddish"},        {"yo", "yoruba"},      {"yue", "cantonese"},
    {"zh", "chinese"},
});

// Those of a smaller vocabulary are for English alone.
constexpr int64_t kMultilingualVocabulary = 51865;

std::string bare_code(std::string_view language) {
  if (language.starts_with("<|") && language.ends_with("|>"))
    language = language.substr(2, language.size() - 4);
  std::string code(language.substr(0, language.find_first_of("-_")));
  for (char& letter : code) letter = static_cast<char>(std::tolower(letter & 0xFF));
  const auto* named = std::ranges::find(kLanguages, code, &Language::name);
  return named != kLanguages.end() ? std::string(named->code) : code;
}

class Reader {
 public:
  Reader(const JsonField& config, const Tokenizer& tokenizer, int64_t vocabulary)
      : config_(config), tokenizer_(tokenizer), vocabulary_(vocabulary) {}

  ControlTokens read() const {
    ControlTokens tokens;
    tokens.start = id(config_["decoder_start_token_id"], "<|startoftranscript|>");
    const JsonField end = config_["eos_token_id"];
    tokens.end =
        id(end.is_list() && end.elements().size() == 1 ? end.elements()[0] : end, "<|endoftext|>");
    tokens.earlier_text = id(config_["prev_sot_token_id"], "<|startofprev|>");
    tokens.no_timestamps = id(config_["no_timestamps_token_id"], "<|notimestamps|>");
    if (tokens.no_timestamps <= tokens.end || tokens.first_timestamp() >= vocabulary_)
      config_["no_timestamps_token_id"].reject("between the end token and the timestamps");
    tokens.languages = languages();
    if (tokens.is_multilingual()) {
      tokens.transcribe = id(config_["task_to_id"]["transcribe"], "<|transcribe|>");
      tokens.translate = id(config_["task_to_id"]["translate"], "<|translate|>");
      read_habits(tokens);
    }
    tokens.suppressed = ids(config_["suppress_tokens"]);
    tokens.suppressed_at_start = ids(config_["begin_suppress_tokens"]);
    tokens.latest_first_timestamp =
        config_["max_initial_timestamp_index"].integer(0, INT32_MAX, vocabulary_);
    const JsonField timestamps = config_["return_timestamps"];
    tokens.usually_has_timestamps = timestamps.is_boolean() && timestamps.boolean();
    return tokens;
  }

 private:
  int32_t id(const JsonField& field, std::string_view spelling = "") const {
    const std::optional<int32_t> known = tokenizer_.id_of(spelling);
    if (!field.present() && known && *known < vocabulary_) return *known;
    return static_cast<int32_t>(field.integer(0, vocabulary_ - 1));
  }

  // Like transformers, this passes over ids that the model cannot give.
  std::vector<int32_t> ids(const JsonField& list) const {
    std::vector<int32_t> tokens;
    for (const JsonField& element : list.elements()) {
      const int64_t token = element.integer(INT32_MIN, INT32_MAX);
      if (token >= 0 && token < vocabulary_) tokens.push_back(static_cast<int32_t>(token));
    }
    return tokens;
  }

  std::map<std::string, int32_t> languages() const {
    std::map<std::string, int32_t> tokens;
    const JsonField is_multilingual = config_["is_multilingual"];
    if (is_multilingual.present() && !is_multilingual.boolean()) return tokens;
    const JsonField listed = config_["lang_to_id"];
    for (const std::string& key : listed.keys()) tokens[bare_code(key)] = id(listed[key]);
    if (!tokens.empty() || vocabulary_ < kMultilingualVocabulary) return tokens;
    for (const Language& language : kLanguages) {
      const auto token = tokenizer_.id_of(fmt::format("<|{}|>", language.code));
      if (token && *token < vocabulary_) tokens[std::string(language.code)] = *token;
    }
    return tokens;
  }

  // `language` and `task` replace the older forced_decoder_ids, pairs of a position and a token.
  void read_habits(ControlTokens& tokens) const {
    const JsonField language = config_["language"];
    const JsonField task = config_["task"];
    if (language.present()) tokens.usual_language = tokens.language_code(language.text());
    if (task.present()) tokens.usually_translates = task.text() == "translate";
    if (language.present() || task.present()) return;
    for (const JsonField& pair : config_["forced_decoder_ids"].elements()) {
      const std::vector<JsonField> parts = pair.elements();
      if (parts.size() != 2) pair.reject("a position and a token");
      if (!parts[1].present()) continue;
      const int32_t forced = id(parts[1]);
      if (forced == tokens.translate) tokens.usually_translates = true;
      for (const auto& [code, token] : tokens.languages) {
        if (token == forced) tokens.usual_language = code;
      }
    }
  }

  const JsonField& config_;
  const Tokenizer& tokenizer_;
  int64_t vocabulary_;
};

}  // namespace

ControlTokens ControlTokens::read(const ModelPath& folder, const Tokenizer& tokenizer,
                                  int64_t vocabulary) {
  ModelPath file = folder / "generation_config.json";
  if (!file.exists()) file = folder / "config.json";
  return read_json_file(
      file, [&](const JsonField& config) { return Reader(config, tokenizer, vocabulary).read(); });
}

std::string ControlTokens::language_code(std::string_view language) const {
  std::string code = bare_code(language);
  if (is_multilingual() ? languages.contains(code) : code == "en") return code;
  if (!is_multilingual()) {
    fail(ErrorCode::kInvalidArgument, "the model knows only English, not '{:.40}'", language);
  }
  std::vector<std::string> names;
  for (const auto& entry : languages) names.push_back(language_name(entry.first));
  const std::string hint = did_you_mean(code, names);
  fail(ErrorCode::kInvalidArgument, "the model does not know the language '{:.40}'; {}", language,
       hint.empty() ? "give a code such as fr, or a name in English" : hint);
}

std::string language_name(std::string_view code) {
  const auto* known = std::ranges::find(kLanguages, code, &Language::code);
  return std::string(known != kLanguages.end() ? known->name : code);
}

}  // namespace linnet
