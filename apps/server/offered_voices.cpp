#include "server/offered_voices.h"

#include <algorithm>
#include <array>

#include "base/json.h"
#include "base/json_field.h"
#include "formats/lefx/overlay.h"
#include "hub/kokoro.h"
#include "hub/resolve.h"
#include "server/http.h"
#include "server/refusal.h"
#include "tasks/speech/kokoro_family.h"
#include "tasks/speech/utterance_audio.h"

namespace linnet::server {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 14> kStockNames = {
    "alloy", "ash",  "ballad", "cedar", "coral",   "echo",  "fable",
    "marin", "nova", "onyx",   "sage",  "shimmer", "verse", "default"};

bool is_kokoro(const Voice& voice) { return voice.config.family->traits().name == "kokoro"; }

bool is_piper_file(const Voice& voice) {
  return !is_kokoro(voice) && (voice.packed || voice.model.extension() == ".onnx");
}

// Without its model or any folder: af_heart, or af_bella(2)+af_sky.
std::string kokoro_name_of(const std::string& given) {
  std::string blend = given.substr(0, given.rfind('@'));
  if (!ends_in_kokoro_voice(blend)) blend = given;
  if (!is_kokoro_blend(blend)) return fs::path(blend).stem();
  std::string stems;
  bool has_files = false;
  for (const BlendPart& part : parse_kokoro_blend(blend)) {
    stems += (stems.empty() ? "" : "+") + fs::path(part.voice).stem().string();
    has_files = has_files || !is_kokoro_name(part.voice);
  }
  return has_files ? stems : blend;
}

// That of its file, as in Piper, or of its folder where the file's says nothing.
std::string name_of(const std::string& given, const Voice& voice) {
  for (const auto& [speaker, id] : voice.config.speaker_ids) {
    if (is_kokoro(voice) && id == 0) return kokoro_name_of(speaker);
  }
  if (is_kokoro(voice)) return kokoro_name_of(given);
  if (voice.model.stem() != "model" && voice.model.filename() != kStagedManifestName) {
    return voice.model.stem();
  }
  // A folder in the hub's cache is named for a commit.
  std::error_code unreadable;
  if (!fs::exists(given, unreadable)) return fs::path(given.substr(0, given.find(':'))).filename();
  return fs::absolute(voice.model).lexically_normal().parent_path().filename();
}

// "en-us" and "gmw/en-US" give "en_US", and "en-gb-x-rp" gives "en_GB".
std::string language_code(std::string_view language) {
  std::string code = in_lower_case(language.substr(language.rfind('/') + 1));
  const size_t dash = code.find_first_of("-_");
  if (code.substr(0, dash) == "cmn") return "zh_CN";  // clients lack espeak-ng's name for Mandarin
  if (dash == std::string::npos) return code;
  std::string region = code.substr(dash + 1, code.find_first_of("-_", dash + 1) - dash - 1);
  code.resize(dash);
  for (char& letter : region) letter = static_cast<char>(std::toupper(letter & 0xFF));
  return region.size() == 2 ? code + "_" + region : code;
}

std::optional<JsonField> read_piper_config(const Voice& voice) {
  if (!is_piper_file(voice)) return std::nullopt;
  return JsonField::parse(voice.config_text());
}

// The parts of a Piper config that describe a voice, for those that have none.
Json summary(const VoiceConfig& config, const std::string& language) {
  return Json::object(
      {{"audio", Json::object({{"sample_rate", config.sample_rate}})},
       {"espeak", Json::object({{"voice", config.espeak_voice}})},
       {"language", Json::object({{"code", language}})},
       {"num_speakers", config.speakers},
       {"speaker_id_map", Json::object({config.speaker_ids.begin(), config.speaker_ids.end()})}});
}

OfferedVoice describe(const std::string& given, const Voice& voice) {
  OfferedVoice offered = {name_of(given, voice), language_code(voice.config.language())};
  const std::optional<JsonField> config = read_piper_config(voice);
  offered.config = config ? config->dump() : summary(voice.config, offered.language).text();
  return offered;
}

}  // namespace

bool OfferedVoice::has_timestamps() const {
  try {
    require_durations(engine->voice(), *engine->model(), kGiveTimestamps);
    return true;
  } catch (const Error&) {
    return false;
  }
}

bool OfferedVoice::has_speakers() const {
  return engine->voice().config.speakers > 1 || !engine->extensions()->added_speakers().empty();
}

std::vector<std::string> OfferedVoice::speakers() const {
  const VoiceConfig& voice = engine->voice().config;
  std::vector<std::string> names;
  if (voice.speakers <= 1 || is_kokoro(engine->voice())) return names;
  for (const auto& entry : voice.speaker_ids) names.push_back(entry.first);
  std::ranges::sort(names, {}, [&](const std::string& n) { return voice.speaker_ids.at(n); });
  return names;
}

OfferedVoices::OfferedVoices(const std::vector<std::string>& names, const VoiceChoice& choice,
                             const SpeechEngine::Options& options, OfferedExtensions& extensions) {
  for (const std::string& given : names) {
    const std::optional<std::string> speaker = voices_.empty() ? choice.speaker : std::nullopt;
    const Voice voice = base_voice(given, {choice.model, speaker}, extensions.all());
    OfferedVoice& offered = add(given, voice, options, extensions);
    if (speaker) offered.engine->extensions()->find_speaker(*speaker);  // which may refuse
    offered.speaker = speaker;
    // Clients know the speakers of a whole Kokoro model as voices.
    for (const auto& [other, number] : voice.config.speaker_ids) {
      if (!is_kokoro(voice) || number == 0) continue;
      add(given, Voice::named(given, {choice.model, other}), options, extensions);
    }
  }
  add_speakers_as_voices();
}

void OfferedVoices::add_speakers_as_voices() {
  for (OfferedVoice voice : std::vector(voices_)) {
    for (const std::string& speaker : voice.engine->extensions()->added_speakers()) {
      if (named(speaker) != nullptr) continue;
      voice.speaker = voice.name = speaker;
      voices_.push_back(voice);
    }
  }
}

OfferedVoice& OfferedVoices::add(const std::string& given, const Voice& voice,
                                 const SpeechEngine::Options& options,
                                 OfferedExtensions& extensions) {
  OfferedVoice offered = describe(given, voice);
  if (named(offered.name) != nullptr) {
    fail(ErrorCode::kInvalidArgument, "two voices would be called {}; rename or leave out {}",
         offered.name, given);
  }
  offered.engine = voices_.empty() ? std::make_shared<SpeechEngine>(voice, options)
                                   : voices_.front().engine->with_voice(voice);
  offered.engine->change_extensions([&](const VoiceExtensions& none) {
    return none.with(extensions.take_for(none.attachments(), /*is_voice=*/true),
                     extensions.plugins());
  });
  return voices_.emplace_back(std::move(offered));
}

const OfferedVoice* OfferedVoices::named(std::string_view name) const {
  const auto found = std::ranges::find(voices_, name, &OfferedVoice::name);
  return found == voices_.end() ? nullptr : &*found;
}

OfferedVoice OfferedVoices::find(const std::string& name) const {
  if (voices_.empty()) refuse("");
  if (name.empty()) return voices_.front();
  if (const OfferedVoice* voice = named(name)) return *voice;
  if (const std::string stock = in_lower_case(name); std::ranges::count(kStockNames, stock) > 0) {
    // Kokoro has namesakes, such as af_alloy.
    const auto namesake = std::ranges::find_if(
        voices_, [&](const OfferedVoice& voice) { return voice.name.ends_with("_" + stock); });
    return namesake == voices_.end() ? voices_.front() : *namesake;
  }
  constexpr size_t kMaxBlendBytes = 500;
  if (name.size() > kMaxBlendBytes || !is_kokoro_blend(name)) refuse("'" + excerpt(name) + "'");
  return blend(name);
}

OfferedVoice OfferedVoices::blend(const std::string& text) const {
  const OfferedVoice* first = nullptr;
  std::vector<std::pair<const Voice*, double>> parts;
  for (const BlendPart& part : from_client("voice", [&] { return parse_kokoro_blend(text); })) {
    const OfferedVoice* voice = named(part.voice);
    if (voice == nullptr) refuse("'" + excerpt(part.voice) + "'");
    if (first == nullptr) first = voice;
    parts.emplace_back(&voice->engine->voice(), part.weight);
  }
  Voice mixed = from_client("voice", [&] { return blend_kokoro_voices(parts); });
  const std::shared_ptr<SpeechEngine> engine = first->engine->with_voice(std::move(mixed));
  const SpeechEngine::Extensions attached = first->engine->extensions();
  if (!lefx::changing_model(attached->attachments().all()).empty()) {
    throw Refusal(400, "invalid_value", "voices whose weights are extended cannot be blended",
                  "voice");
  }
  engine->change_extensions([&](const VoiceExtensions& /*none*/) {
    return std::make_shared<VoiceExtensions>(engine->voice(), attached->attachments(),
                                             attached->plugins());
  });
  return {text, first->language, first->config, engine};
}

OfferedVoice OfferedVoices::find_by_language(std::string_view language) const {
  const std::string code = language_code(language);
  const auto family = [](const std::string& name) { return name.substr(0, name.find('_')); };
  const OfferedVoice* near = nullptr;
  for (const OfferedVoice& voice : voices_) {
    const std::string own = language_code(voice.language);
    if (own == code) return voice;
    if (near == nullptr && family(own) == family(code)) near = &voice;
  }
  if (near == nullptr) refuse(fmt::format("for the language '{}'", excerpt(language)));
  return *near;
}

void OfferedVoices::refuse(std::string_view what) const {
  if (voices_.empty()) {
    throw Refusal(400, "voice_not_found", "this server has no voice; start it with --voice",
                  "voice");
  }
  constexpr size_t kMaxListed = 8;
  std::string list;
  for (size_t index = 0; index < std::min(voices_.size(), kMaxListed); ++index) {
    list += (index == 0 ? "" : ", ") + voices_[index].name;
  }
  if (voices_.size() > kMaxListed) list += fmt::format(" and {} more", voices_.size() - kMaxListed);
  throw Refusal(400, "voice_not_found",
                fmt::format("this server has no voice {}; it offers {}", what, list), "voice");
}

}  // namespace linnet::server
