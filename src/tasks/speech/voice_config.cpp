#include "tasks/speech/voice_config.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>

#include "base/error.h"
#include "base/mapped_file.h"
#include "base/suggest.h"
#include "base/unicode.h"
#include "tasks/speech/text_decoder.h"

namespace linnet {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr size_t kMaxConfigBytes = size_t{16} << 20;
constexpr int64_t kMaxId = 1'000'000'000;
constexpr size_t kMaxIdsPerSymbol = 8;
constexpr size_t kMaxVoiceName = 39;  // espeak-ng keeps no more
constexpr int64_t kLowestRate = 1'000;
constexpr int64_t kHighestRate = 384'000;

// A value in the config, which knows its own name. Null counts as absent.
class Field {
 public:
  Field(const json& value, std::string name) : value_(value), name_(std::move(name)) {}

  bool present() const { return !value_.is_null(); }

  Field operator[](const std::string& key) const {
    static const json absent;
    if (present() && !value_.is_object()) reject("an object");
    const auto found = value_.find(key);
    return {found != value_.end() ? *found : absent, name_.empty() ? key : name_ + "." + key};
  }

  std::vector<std::string> keys() const {
    if (present() && !value_.is_object()) reject("an object");
    std::vector<std::string> names;
    for (const auto& item : value_.items()) names.push_back(item.key());
    return names;
  }

  std::vector<Field> elements() const {
    if (present() && !value_.is_array()) reject("a list");
    std::vector<Field> fields;
    for (const json& element : value_) fields.emplace_back(element, "an element of " + name_);
    return fields;
  }

  std::string text() const {
    if (!value_.is_string()) reject("a string");
    return value_.get<std::string>();
  }

  double number(double low, double high, std::optional<double> fallback = {}) const {
    if (!present() && fallback) return *fallback;
    if (!is_between(low, high)) reject(fmt::format("a number from {} to {}", low, high));
    return value_.get<double>();
  }

  int64_t integer(int64_t low, int64_t high, std::optional<int64_t> fallback = {}) const {
    if (!present() && fallback) return *fallback;
    if (!is_between(low, high) || std::fmod(value_.get<double>(), 1) != 0) {
      reject(fmt::format("a whole number from {} to {}", low, high));
    }
    return value_.get<int64_t>();
  }

  [[noreturn]] void reject(std::string_view wanted) const {
    fail(ErrorCode::kModel, "{} {} {}", name_, present() ? "must be" : "is missing; it must be",
         wanted);
  }

 private:
  bool is_between(double low, double high) const {
    return value_.is_number() && value_.get<double>() >= low && value_.get<double>() <= high;
  }

  const json& value_;
  std::string name_;
};

json parse_json(std::string_view bytes) {
  const char* problem = nullptr;
  if (bytes.empty()) problem = "is empty";
  if (bytes.starts_with('<')) problem = "is a web page";
  if (bytes.starts_with("version https://git-lfs")) problem = "is a Git LFS pointer";
  if (bytes.size() > kMaxConfigBytes) problem = "is over 16 MiB";
  if (problem != nullptr) {
    fail(ErrorCode::kModel, "the file {}, not a voice's config; download it again", problem);
  }
  TextDecoder decoder;
  std::u32string characters = decoder.decode(bytes);
  characters += decoder.finish();
  const std::string text = to_utf8(characters);
  try {
    return json::parse(text, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const json::parse_error& error) {
    if (error.byte > text.size()) {
      fail(ErrorCode::kModel, "the JSON is cut off; download the file again");
    }
    const auto before = std::string_view(text).substr(0, error.byte - 1);
    fail(ErrorCode::kModel, "line {} is not valid JSON; mend it or download the file again",
         std::ranges::count(before, '\n') + 1);
  } catch (const json::out_of_range&) {
    fail(ErrorCode::kModel, "a number in the JSON is too large; mend it");
  }
}

PhonemeType parse_phoneme_type(const Field& field) {
  if (!field.present()) return PhonemeType::kEspeak;
  // Some exports wrote Python's name for the value: "PhonemeType.ESPEAK".
  std::string name = field.text().substr(field.text().rfind('.') + 1);
  for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (name == "espeak") return PhonemeType::kEspeak;
  if (name == "text") return PhonemeType::kText;
  fail(ErrorCode::kNotImplemented,
       "phoneme_type '{}' is not supported; choose a voice of type espeak or text", field.text());
}

void parse_symbols(const Field& root, VoiceConfig& config) {
  const Field map = root["phoneme_id_map"];
  for (const std::string& symbol : map.keys()) {
    std::vector<int64_t>& ids = config.ids[from_utf8(symbol)];
    for (const Field& id : map[symbol].elements()) ids.push_back(id.integer(0, kMaxId));
    if (ids.size() > kMaxIdsPerSymbol) map[symbol].reject("a list of at most 8 ids");
  }
  for (const char* needed : {"_", "^", "$"}) {
    if (map[needed].elements().empty()) map[needed].reject("a list of ids");
  }
  for (const Field& cluster : root["vowel_clusters"].elements()) {
    std::u32string joined;
    for (const Field& symbol : cluster.elements()) joined += from_utf8(symbol.text());
    if (joined.size() > 1) config.vowel_clusters.push_back(joined);
  }
  std::ranges::sort(config.vowel_clusters,
                    [](const auto& a, const auto& b) { return a.size() > b.size(); });
}

void parse_speakers(const Field& root, VoiceConfig& config) {
  config.speakers = std::max<int64_t>(root["num_speakers"].integer(0, kMaxId, 1), 1);
  config.default_speaker = root["default_speaker_id"].integer(0, config.speakers - 1, 0);
  const Field names = root["speaker_id_map"];
  for (const std::string& name : names.keys()) {
    config.speaker_ids[name] = names[name].integer(0, kMaxId);
  }
}

void parse_inference(const Field& inference, VoiceConfig& config) {
  constexpr double kNoise = VoiceConfig::kMaxNoise;
  constexpr double kStretch = VoiceConfig::kMaxStretch;
  config.noise_scale = inference["noise_scale"].number(0, kNoise, config.noise_scale);
  config.noise_w = inference["noise_w"].number(0, kNoise, config.noise_w);
  config.length_scale = inference["length_scale"].number(1 / kStretch, kStretch, 1.0);
  const Field silences = inference["phoneme_silence"];
  for (const std::string& symbol : silences.keys()) {
    config.silence_after[from_utf8(symbol)] =
        silences[symbol].number(0, VoiceConfig::kMaxSilenceSeconds);
  }
}

bool is_there(const fs::path& path) {
  std::error_code unreadable;
  return fs::exists(path, unreadable);
}

fs::path config_beside(const fs::path& model) {
  fs::path usual = model.string() + ".json";
  if (is_there(usual)) return usual;
  fs::path shorter = fs::path(model).replace_extension(".json");
  if (is_there(shorter)) return shorter;
  fail(ErrorCode::kIo, "the voice's config {} is missing; put it beside the model", usual.string());
}

fs::path model_beside(const fs::path& config) {
  fs::path model = fs::path(config).replace_extension();
  if (model.extension() != ".onnx") model += ".onnx";
  if (is_there(model)) return model;
  fail(ErrorCode::kIo, "{} is only a voice's config; put its model {} beside it", config.string(),
       model.filename().string());
}

}  // namespace

VoiceConfig VoiceConfig::parse(std::string_view text) {
  const json document = parse_json(text);
  if (!document.is_object() || !document.contains("phoneme_id_map")) {
    fail(ErrorCode::kModel, "this is not a Piper voice's config, as it has no phoneme_id_map");
  }
  const Field root(document, "");
  VoiceConfig config;
  config.sample_rate =
      static_cast<int>(root["audio"]["sample_rate"].integer(kLowestRate, kHighestRate));
  config.phoneme_type = parse_phoneme_type(root["phoneme_type"]);
  if (config.phoneme_type == PhonemeType::kEspeak) {
    const Field voice = root["espeak"]["voice"];
    config.espeak_voice = voice.text();
    const auto plain = [](unsigned char c) { return c > ' ' && c != '.'; };
    const std::string& name = config.espeak_voice;
    if (name.empty() || name.size() > kMaxVoiceName || name[0] == '-' ||
        !std::ranges::all_of(name, plain)) {
      voice.reject("the name of an espeak-ng voice, such as en-us");
    }
  }
  parse_symbols(root, config);
  parse_speakers(root, config);
  parse_inference(root["inference"], config);
  return config;
}

int64_t VoiceConfig::find_speaker(const std::string& name_or_number) const {
  int64_t id = -1;
  if (const auto named = speaker_ids.find(name_or_number); named != speaker_ids.end()) {
    id = named->second;
  } else {
    const char* end = name_or_number.data() + name_or_number.size();
    if (std::from_chars(name_or_number.data(), end, id).ptr != end) id = -1;
  }
  if (id >= 0 && id < speakers) return id;
  if (speakers == 1) {
    fail(ErrorCode::kInvalidArgument, "the voice has no speaker '{}'; it has only one, number 0",
         name_or_number);
  }
  std::vector<std::string> names;
  for (const auto& speaker : speaker_ids) names.push_back(speaker.first);
  std::string mend = id < 0 ? did_you_mean(name_or_number, names) : "";
  if (mend.empty()) {
    mend = fmt::format("give a number from 0 to {}", speakers - 1);
    if (!names.empty()) mend += " or a name such as " + names.front();
  }
  fail(ErrorCode::kInvalidArgument, "the voice has no speaker '{}'; {}", name_or_number, mend);
}

Voice Voice::open(const fs::path& file) {
  const bool is_config = file.extension() == ".json";
  const fs::path model = is_config ? model_beside(file) : file;
  const fs::path config = is_config ? file : config_beside(file);
  const MappedFile content(config);
  try {
    return {model, VoiceConfig::parse(content.text())};
  } catch (const Error& error) {
    throw error.within(config.string());
  }
}

}  // namespace linnet
