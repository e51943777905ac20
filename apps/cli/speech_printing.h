// What `speak` prints in place of speaking.
#pragma once

#include "tasks/speech/quality.h"
#include "tasks/speech/synthesizer.h"
#include "text_input.h"

namespace linnet::cli {

// A line for each sentence, in the words that will be said.
void print_sentences(TextInput& input, bool json);

struct UtteranceFormat {
  bool phonemes = false;
  bool ids = false;
  bool json = false;
};

// A line for each run of the model.
void print_utterances(TextInput& input, const VoiceExtensions& voice, const SpeechOptions& speech,
                      Quality quality, const UtteranceFormat& format);

}  // namespace linnet::cli
