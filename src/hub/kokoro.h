// Kokoro's published voices and models, and how users name them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace linnet {

inline constexpr const char* kKokoroRepository = "onnx-community/Kokoro-82M-v1.0-ONNX";
inline constexpr const char* kDefaultKokoroVoice = "af_heart";
inline constexpr uint64_t kKokoroBytes = 326'000'000;  // the model, which all voices share

struct KokoroLanguage {
  char letter;            // with which its voices' names start
  std::string_view code;  // "en_US"
  std::string_view name;
  std::string_view country;
  std::string_view espeak_voice;
};

// Whether it has the form of af_heart: a language's letter, f or m, and a name.
bool is_kokoro_name(std::string_view name);

// Whether it ends in .bin, .npy, .npz or .pt.
bool is_kokoro_voice_file(std::string_view path);

// US English, unless `name` is of that form.
const KokoroLanguage& kokoro_language(std::string_view name);

struct KokoroVoice {
  std::string name;
  std::string language;    // "en_US"
  bool is_cached = false;  // with the float32 model
};

// Those that are published, by name. It makes no request.
std::vector<KokoroVoice> kokoro_voices();

struct BlendPart {
  std::string voice;  // a name, or the path of a voice file
  double weight = 1;
};

// Whether it starts with a name or a voice file, alone or as in af_bella(2)+af_sky.
bool is_kokoro_blend(std::string_view text);

// Whether its last part is one too, so that an @ after it is not within a path.
bool ends_in_kokoro_voice(std::string_view text);

// The parts of one, with weights that sum to 1. Throws if a weight is wrong.
std::vector<BlendPart> parse_kokoro_blend(std::string_view text);

// What a name such as fp16 means in the repository: onnx/model_fp16.onnx.
std::optional<std::string> kokoro_variant_path(std::string_view variant);

// The file of the voice with this name, downloaded if need be: from `repository` if that has it,
// and otherwise from Kokoro's own.
std::filesystem::path fetch_kokoro_voice(const std::string& name, const std::string& repository);

}  // namespace linnet
