#include "speech_flags.h"

#include <fmt/core.h>

#include "audio/voice_shape.h"
#include "base/log.h"

namespace linnet::cli {

void declare_timbre(Options& options, VoiceChoice& choice, std::string& quality,
                    SpeechOptions& speech) {
  options
      .add("--voice-model", choice.model, "For Kokoro's voices: fp32, fp16, quantized, or a model")
      .value_name("MODEL");
  options.add("--quality", quality, "fast starts sooner, high rounds less (default: balanced)")
      .choices({"fast", "balanced", "high"});
  options.add("--speaker", choice.speaker, "Which of a voice's speakers, by name or number")
      .value_name("SPEAKER");
  options.add("--volume", speech.volume, "Multiplies every sample (default: 1)")
      .range(0, SpeechOptions::kMaxVolume);
  options
      .add("--noise-scale", speech.noise_scale,
           "Variation in the sound (default: the voice's, or 0.3 in song)")
      .range(0, VoiceConfig::kMaxNoise);
  options
      .add("--formant", speech.formant,
           "Semitones by which the timbre moves; up sounds smaller (default: 0)")
      .range(-VoiceShape::kMaxFormant, VoiceShape::kMaxFormant);
}

void declare_speech(Options& options, VoiceChoice& choice, std::string& quality,
                    SpeechOptions& speech) {
  declare_timbre(options, choice, quality, speech);
  options.add("--pitch", speech.pitch, "Semitones up, or down if negative (default: 0)")
      .range(-VoiceShape::kMaxPitch, VoiceShape::kMaxPitch);
  options.add("--speed", speech.speed, "Larger is faster (default: 1)")
      .range(1 / VoiceConfig::kMaxStretch, VoiceConfig::kMaxStretch);
  options
      .add("--sentence-silence", speech.sentence_silence,
           "Seconds between sentences (default: 0.2)")
      .range(0, VoiceConfig::kMaxSilenceSeconds);
  options.add("--noise-w", speech.noise_w, "Variation in the rhythm (default: the voice's)")
      .range(0, VoiceConfig::kMaxNoise);
}

Quality quality_named(const std::string& name) {
  if (name == "balanced") return Quality::kBalanced;
  return name == "fast" ? Quality::kFast : Quality::kHigh;
}

void warn_of_clipping(int64_t clipped, int64_t samples) {
  // Clipping is not heard below about one sample in this many.
  constexpr int64_t kAudibleClipping = 1000;
  if (clipped <= samples / kAudibleClipping) return;
  warn(fmt::format("{} of {} samples were out of range; lower --volume", clipped, samples));
}

}  // namespace linnet::cli
