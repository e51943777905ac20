// The options that `speak` and `serve` share, on how a voice sounds.
#pragma once

#include <string>

#include "options.h"
#include "tasks/speech/synthesizer.h"

namespace linnet::cli {

void declare_speech(Options& options, VoiceChoice& choice, std::string& quality,
                    SpeechOptions& speech);

Quality quality_named(const std::string& name);  // a value of --quality

}  // namespace linnet::cli
