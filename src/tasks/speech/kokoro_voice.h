// Finds the files of a Kokoro voice. docs/kokoro.md lists the ways to name one.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "tasks/speech/voice_config.h"

namespace linnet {

// The voice, if `name` alone shows that it is Kokoro's.
std::optional<Voice> open_named_kokoro(const std::string& name, const VoiceChoice& choice);

// For a `name` that turned out to mean this Kokoro model.
Voice open_kokoro_model(const std::string& name, const std::filesystem::path& model,
                        const VoiceChoice& choice);

// For a packed folder that holds Kokoro's model and voices.
Voice open_packed_kokoro(const ModelPath& folder, const VoiceChoice& choice);

}  // namespace linnet
