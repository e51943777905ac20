#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tasks/speech/voice_family.h"

namespace linnet {

class JsonField;
class Model;
class ModelPath;
class ModelSource;
struct ModelOptions;

namespace lef {
class Provider;
}

// What a packed folder calls a Piper voice's config.
inline constexpr const char* kPackedVoiceConfig = "voice.json";

enum class PhonemeType : uint8_t { kEspeak, kText };

// A Piper voice's NAME.onnx.json. A symbol is one code point, or several for a vowel cluster.
struct VoiceConfig {
  // Beyond these a voice makes noise, or minutes of audio from one word.
  static constexpr double kMaxNoise = 2;
  static constexpr double kMaxStretch = 10;
  static constexpr double kMaxSilenceSeconds = 60;

  std::shared_ptr<const VoiceFamily> family = piper_family();
  int sample_rate = 0;
  PhonemeType phoneme_type = PhonemeType::kEspeak;
  std::string espeak_voice;
  std::string locale;  // such as en_US, if the config has one that agrees with espeak_voice
  std::map<std::u32string, std::vector<int64_t>> ids;  // holds at least _ ^ and $
  std::vector<std::u32string> vowel_clusters;          // longest first
  std::map<std::u32string, double> silence_after;      // seconds, by symbol

  int64_t speakers = 1;
  int64_t default_speaker = 0;
  std::map<std::string, int64_t> speaker_ids;

  double noise_scale = 0.667;
  double length_scale = 1;
  double noise_w = 0.8;
  bool has_speed = true;  // false for a staged voice that reads no wire with the length scale

  static VoiceConfig parse(std::string_view text);
  static VoiceConfig read(const JsonField& root);

  // By whose rules text is read. Some US voices take their phonemes from espeak-ng's plain "en".
  const std::string& language() const { return locale.empty() ? espeak_voice : locale; }

  // The id of a speaker given by name or, failing that, by number.
  int64_t find_speaker(const std::string& name_or_number) const;
};

// What a user may say about a voice besides its name.
struct VoiceChoice {
  std::string model;                   // for Kokoro's voices: a variant such as fp16, or a model
  std::optional<std::string> speaker;  // a Kokoro model's speaker decides its language
  bool has_all_languages = false;      // whether the voices of its other languages are speakers too
};

struct Voice {
  std::filesystem::path model;  // or a staged voice's manifest; what messages call the voice
  VoiceConfig config;
  std::shared_ptr<const ModelSource> source;    // null if that is the file `model`
  std::shared_ptr<const lef::Provider> packed;  // the LEF that it is from, if any
  VoiceChoice choice;                           // by which of() made it from that

  // Anything that `--voice` takes, downloaded if need be.
  static Voice named(const std::string& name, const VoiceChoice& choice = {});

  // `path` is a model, with NAME.onnx.json or NAME.json beside it, or is that config. Or it is a
  // staged voice's manifest, or the folder of one, or a LEF file.
  static Voice open(const std::filesystem::path& path, const VoiceChoice& choice = {});

  // A packed folder, which need not be a file's.
  static Voice of(const ModelPath& folder, const VoiceChoice& choice = {});

  // An ONNX model and its config, or a LEF, whose own config an empty one leaves. It is copied.
  static Voice from_memory(std::span<const std::byte> model, std::string_view config);

  // Whether a file that is not packed is a voice's manifest or config, or a model with a config.
  static bool is_described(const std::filesystem::path& file);

  std::string config_text() const;  // as its file has it; not for Kokoro
  std::shared_ptr<const ModelSource> open_source() const;

  // Compiles it. A staged voice's model has a Piper voice's interface, for a batch of one.
  std::shared_ptr<const Model> load_model(const ModelOptions& options) const;
};

}  // namespace linnet
