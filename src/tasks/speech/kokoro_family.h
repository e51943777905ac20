// How Kokoro-82M is given phonemes and a voice.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tasks/speech/kokoro_styles.h"
#include "tasks/speech/voice_config.h"

namespace linnet {

struct KokoroLanguage;

struct WeightedStyles {
  std::shared_ptr<const Styles> styles;
  double weight = 1;
  std::string name;
};

// A voice that is read only when it speaks.
struct StoredVoice {
  std::string name;
  ModelPath file;  // its own, or an archive
};

using Vocabulary = std::map<char32_t, int64_t>;

// That of the published models.
Vocabulary kokoro_vocabulary();

// Whether an ONNX file has Kokoro's inputs.
bool is_kokoro_model(const std::filesystem::path& model);

// Speaker 0 is `blend`, and `others` follow it.
VoiceConfig kokoro_config(const KokoroLanguage& language, const Vocabulary& vocabulary,
                          std::vector<WeightedStyles> blend, std::vector<StoredVoice> others);

// The files that stand for a voice's vocabulary and all its speakers in a packed folder.
std::map<std::string, std::string> kokoro_files(const VoiceConfig& config);

// A blend of open voices, with weights that sum to 1, and the first one's model and language. It
// reads no file. Throws if one is not Kokoro's.
Voice blend_kokoro_voices(std::span<const std::pair<const Voice*, double>> parts);

}  // namespace linnet
