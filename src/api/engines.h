// What the C API's engines and streams share.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "linnet/speech.h"
#include "tasks/speech/narrator.h"
#include "tasks/speech/text_queue.h"

namespace linnet::api {

struct SpeechSettings {
  SpeechOptions speech;
  Priority priority = Priority::kNormal;
  std::shared_ptr<const Lexicon> lexicon;
};

std::shared_ptr<SpeechEngine> engine_of(const linnet_engine* engine);
SpeechSettings speech_settings(const linnet_speech_options* options, const SpeechEngine& engine);
linnet_speech_statistics to_api(const SpeechStatistics& statistics, const SpeechEngine& engine);

TimingKinds timing_kinds(uint64_t kinds, const char* name);
linnet_timing to_api(const Timing& timing, int sample_rate);  // it points into `timing`

// Logs the document's warnings.
std::vector<Passage> passages_of_ssml(std::string_view ssml, const TextOptions& options);

// A whole text, ready to be spoken.
TextQueue read_text(std::string_view text, linnet_text_format format, const TextOptions& options);

// Throws if there is too little memory.
void append_sound(std::vector<float>& sound, std::span<const float> more);

// Returns `value` if it lies from `least` to `most`.
double within(double value, double least, double most, const char* name);

}  // namespace linnet::api
