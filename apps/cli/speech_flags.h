// The options that `speak`, `sing` and `serve` share, on how a voice sounds.
#pragma once

#include <cstdint>
#include <string>

#include "options.h"
#include "tasks/speech/synthesizer.h"

namespace linnet::cli {

// Those that leave pitch and time alone, and so apply to singing too.
void declare_timbre(Options& options, VoiceChoice& choice, std::string& quality,
                    SpeechOptions& speech);
// Those and the rest.
void declare_speech(Options& options, VoiceChoice& choice, std::string& quality,
                    SpeechOptions& speech);

Quality quality_named(const std::string& name);  // a value of --quality

void warn_of_clipping(int64_t clipped, int64_t samples);  // if it can be heard

}  // namespace linnet::cli
