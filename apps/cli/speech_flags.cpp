#include "speech_flags.h"

namespace linnet::cli {

void declare_speech(Options& options, VoiceChoice& choice, std::string& quality,
                    SpeechOptions& speech) {
  options
      .add("--voice-model", choice.model, "For Kokoro's voices: fp32, fp16, quantized, or a model")
      .value_name("MODEL");
  options.add("--quality", quality, "fast starts sooner, high rounds less (default: balanced)")
      .choices({"fast", "balanced", "high"});
  options.add("--speaker", choice.speaker, "Which of a voice's speakers, by name or number")
      .value_name("SPEAKER");
  options.add("--speed", speech.speed, "Larger is faster (default: 1)")
      .range(1 / VoiceConfig::kMaxStretch, VoiceConfig::kMaxStretch);
  options.add("--volume", speech.volume, "Multiplies every sample (default: 1)")
      .range(0, SpeechOptions::kMaxVolume);
  options
      .add("--sentence-silence", speech.sentence_silence,
           "Seconds between sentences (default: 0.2)")
      .range(0, VoiceConfig::kMaxSilenceSeconds);
  options.add("--noise-scale", speech.noise_scale, "Variation in the sound (default: the voice's)")
      .range(0, VoiceConfig::kMaxNoise);
  options.add("--noise-w", speech.noise_w, "Variation in the rhythm (default: the voice's)")
      .range(0, VoiceConfig::kMaxNoise);
}

Quality quality_named(const std::string& name) {
  if (name == "balanced") return Quality::kBalanced;
  return name == "fast" ? Quality::kFast : Quality::kHigh;
}

}  // namespace linnet::cli
