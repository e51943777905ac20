#include "tasks/speech/voice_config.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "base/error.h"
#include "base/json_field.h"
#include "base/suggest.h"
#include "base/unicode.h"
#include "engine/model.h"
#include "formats/lef/reader.h"
#include "formats/lef/source.h"
#include "formats/onnx/import.h"
#include "formats/packed_folder.h"
#include "hub/model_folder.h"
#include "hub/resolve.h"
#include "tasks/speech/durations.h"
#include "tasks/speech/kokoro_family.h"
#include "tasks/speech/kokoro_voice.h"
#include "tasks/speech/staged_voice.h"

namespace linnet {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxId = 1'000'000'000;
constexpr size_t kMaxIdsPerSymbol = 8;
constexpr size_t kMaxVoiceName = 39;  // espeak-ng keeps no more
constexpr int64_t kLowestRate = 1'000;
constexpr int64_t kHighestRate = 384'000;

PhonemeType parse_phoneme_type(const JsonField& field) {
  if (!field.present()) return PhonemeType::kEspeak;
  // Some exports wrote Python's name for the value: "PhonemeType.ESPEAK".
  std::string name = field.text().substr(field.text().rfind('.') + 1);
  for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (name == "espeak") return PhonemeType::kEspeak;
  if (name == "text") return PhonemeType::kText;
  fail(ErrorCode::kNotImplemented,
       "phoneme_type '{}' is not supported; choose a voice of type espeak or text", field.text());
}

void parse_symbols(const JsonField& root, VoiceConfig& config) {
  const JsonField map = root["phoneme_id_map"];
  for (const std::string& symbol : map.keys()) {
    std::vector<int64_t>& ids = config.ids[from_utf8(symbol)];
    for (const JsonField& id : map[symbol].elements()) ids.push_back(id.integer(0, kMaxId));
    if (ids.size() > kMaxIdsPerSymbol) map[symbol].reject("a list of at most 8 ids");
  }
  for (const char* needed : {"_", "^", "$"}) {
    if (map[needed].elements().empty()) map[needed].reject("a list of ids");
  }
  for (const JsonField& cluster : root["vowel_clusters"].elements()) {
    std::u32string joined;
    for (const JsonField& symbol : cluster.elements()) joined += from_utf8(symbol.text());
    if (joined.size() > 1) config.vowel_clusters.push_back(joined);
  }
  std::ranges::sort(config.vowel_clusters,
                    [](const auto& a, const auto& b) { return a.size() > b.size(); });
}

void parse_speakers(const JsonField& root, VoiceConfig& config) {
  config.speakers = std::max<int64_t>(root["num_speakers"].integer(0, kMaxId, 1), 1);
  config.default_speaker = root["default_speaker_id"].integer(0, config.speakers - 1, 0);
  const JsonField names = root["speaker_id_map"];
  for (const std::string& name : names.keys()) {
    config.speaker_ids[name] = names[name].integer(0, kMaxId);
  }
}

void parse_inference(const JsonField& inference, VoiceConfig& config) {
  constexpr double kNoise = VoiceConfig::kMaxNoise;
  constexpr double kStretch = VoiceConfig::kMaxStretch;
  config.noise_scale = inference["noise_scale"].number(0, kNoise, config.noise_scale);
  config.noise_w = inference["noise_w"].number(0, kNoise, config.noise_w);
  config.length_scale = inference["length_scale"].number(1 / kStretch, kStretch, 1.0);
  const JsonField silences = inference["phoneme_silence"];
  for (const std::string& symbol : silences.keys()) {
    config.silence_after[from_utf8(symbol)] =
        silences[symbol].number(0, VoiceConfig::kMaxSilenceSeconds);
  }
}

bool is_there(const fs::path& path) {
  std::error_code unreadable;
  return fs::exists(path, unreadable);
}

std::optional<fs::path> find_config(const fs::path& model) {
  for (fs::path config : {fs::path(model) += ".json", fs::path(model).replace_extension(".json")}) {
    if (is_there(config)) return config;
  }
  return std::nullopt;
}

fs::path config_beside(const fs::path& model) {
  if (const std::optional<fs::path> config = find_config(model)) return *config;
  fail(ErrorCode::kIo, "the voice's config {}.json is missing; put it beside the model",
       model.string());
}

fs::path model_beside(const fs::path& config) {
  fs::path model = fs::path(config).replace_extension();
  if (model.extension() != ".onnx") model += ".onnx";
  if (is_there(model)) return model;
  fail(ErrorCode::kIo, "{} is only a voice's config; put its model {} beside it", config.string(),
       model.filename().string());
}

Voice open_staged(const fs::path& file, const JsonField& root) {
  StagedManifest manifest = StagedManifest::parse(root);
  const JsonField config = root["config"];
  if (!config.is_text() && !config.is_object()) {
    config.reject("a Piper voice's config, or the path of one");
  }
  Voice voice = {file, config.is_text()
                           ? read_json_file(file_of_voice(file, config.text()), VoiceConfig::read)
                           : VoiceConfig::read(config)};
  if (voice.config.speakers > 1 && !manifest.reads(kSpeakerWire)) {
    fail(ErrorCode::kModel, "the config lists {} speakers, but no stage reads the wire '{}'",
         voice.config.speakers, kSpeakerWire);
  }
  voice.config.has_speed =
      manifest.reads(kSpeedWire) || manifest.reads(kLengthScaleWire) || manifest.reads(kScalesWire);
  voice.source = open_stages(file, root, std::move(manifest), voice.config.sample_rate);
  return voice;
}

}  // namespace

VoiceConfig VoiceConfig::parse(std::string_view text) { return read(JsonField::parse(text)); }

VoiceConfig VoiceConfig::read(const JsonField& root) {
  if (!root.is_object() || !root["phoneme_id_map"].present()) {
    fail(ErrorCode::kModel, "this is not a Piper voice's config, as it has no phoneme_id_map");
  }
  VoiceConfig config;
  config.sample_rate =
      static_cast<int>(root["audio"]["sample_rate"].integer(kLowestRate, kHighestRate));
  config.phoneme_type = parse_phoneme_type(root["phoneme_type"]);
  if (config.phoneme_type == PhonemeType::kEspeak) {
    const JsonField voice = root["espeak"]["voice"];
    config.espeak_voice = voice.text();
    const auto plain = [](unsigned char c) { return c > ' ' && c != '.'; };
    const std::string& name = config.espeak_voice;
    if (name.empty() || name.size() > kMaxVoiceName || name[0] == '-' ||
        !std::ranges::all_of(name, plain)) {
      voice.reject("the name of an espeak-ng voice, such as en-us");
    }
  }
  if (const JsonField about = root["language"]; about.is_object() && about["code"].is_text()) {
    const std::string code = about["code"].text();
    if (code.substr(0, 2).starts_with(config.espeak_voice.substr(0, 2))) config.locale = code;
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

Voice Voice::named(const std::string& name, const VoiceChoice& choice) {
  if (is_packed_file(name)) return open(name, choice);
  if (std::optional<Voice> voice = open_named_kokoro(name, choice)) return std::move(*voice);
  const fs::path file = resolve_voice(name);
  if (is_packed_file(file)) return open(file, choice);
  const bool is_kokoro = file.extension() != ".json" && !find_config(file) && is_kokoro_model(file);
  return is_kokoro ? open_kokoro_model(name, file, choice) : open(file);
}

Voice Voice::of(const ModelPath& folder, const VoiceChoice& choice) {
  const Manifest manifest = Manifest::of(folder);
  Voice voice = {folder.string()};
  if (manifest.origin == Manifest::Origin::kKokoro) {
    voice = open_packed_kokoro(folder, choice);
  } else if (const ModelPath config = folder / kPackedVoiceConfig; config.exists()) {
    voice.config = read_json_file(config, VoiceConfig::read);
    voice.config.has_speed = manifest.has_speed;
  } else {
    fail_other_task(folder.string(), manifest.task);
  }
  voice.packed = provider_of(folder);
  voice.choice = {.speaker = choice.speaker, .has_all_languages = choice.has_all_languages};
  voice.source = manifest.keeps_stages ? open_packed_stages(folder, voice.config.sample_rate)
                                       : lef::source_of(voice.packed);
  return voice;
}

Voice Voice::open(const fs::path& path, const VoiceChoice& choice) {
  if (const ModelPath folder = open_if_packed(path); folder.archive()) {
    Voice voice = of(folder, choice);
    // Voices of one file then share its model.
    if (!Manifest::of(folder).keeps_stages) voice.source = nullptr;
    return voice;
  }
  std::error_code unreadable;
  const fs::path file = fs::is_directory(path, unreadable) ? path / kStagedManifestName : path;
  if (file.extension() != ".json") {
    return {file, read_json_file(config_beside(file), VoiceConfig::read)};
  }
  Voice voice = read_json_file(file, [&](const JsonField& root) {
    const bool is_staged = file.filename() == kStagedManifestName || StagedManifest::is_one(root);
    return is_staged ? open_staged(file, root) : Voice{{}, VoiceConfig::read(root)};
  });
  if (!voice.source) voice.model = model_beside(file);
  return voice;
}

Voice Voice::from_memory(std::span<const std::byte> model, std::string_view config) {
  const std::string name = "the voice in memory";
  const std::string_view bytes(reinterpret_cast<const char*>(model.data()), model.size());
  Voice voice = {name};
  if (lef::begins_as_lef(bytes)) {
    voice = of(folder_of(lef::Reader::copying(name, bytes)));
    if (config.empty()) return voice;
  } else if (config.empty()) {
    fail(ErrorCode::kInvalidArgument, "'config' is null or empty, and only a LEF holds its own");
  } else {
    voice.source = OnnxSource::copying(name, bytes);
  }
  try {
    const JsonField root = JsonField::parse(config);
    if (StagedManifest::is_one(root)) {
      fail(ErrorCode::kNotImplemented, "a staged voice is several files; open it by its path");
    }
    voice.config = VoiceConfig::read(root);
  } catch (const Error& error) {
    throw error.within("the config of " + name);
  }
  return voice;
}

bool Voice::is_described(const fs::path& file) {
  const std::optional<fs::path> config = file.extension() == ".json" ? file : find_config(file);
  return config && read_json_file(*config, [&](const JsonField& root) {
           const bool is_piper = root.is_object() && root["phoneme_id_map"].present();
           return is_piper || (config == file && StagedManifest::is_one(root));
         });
}

std::string Voice::config_text() const {
  const auto text_of = [](const ModelPath& file) { return std::string(file.read().text()); };
  if (packed != nullptr) return text_of(folder_of(packed) / kPackedVoiceConfig);
  if (model.extension() != ".json") return text_of(config_beside(model));
  const JsonField field =
      read_json_file(model, [](const JsonField& root) { return root["config"]; });
  return field.is_text() ? text_of(file_of_voice(model, field.text())) : field.dump();
}

std::shared_ptr<const ModelSource> Voice::open_source() const {
  if (source != nullptr) return source;
  return packed != nullptr ? lef::source_of(packed) : open_graph_file(model);
}

std::shared_ptr<const Model> Voice::load_model(const ModelOptions& options) const {
  return Model::load(with_durations(open_source()), options);
}

}  // namespace linnet
