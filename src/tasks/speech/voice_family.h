// What differs between kinds of voice, such as Piper's and Kokoro's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/range.h"
#include "base/tensor.h"

namespace linnet {

class Model;
struct Utterance;
struct Voice;
struct VoiceConfig;

// What a speaker asks of the model. What is absent comes from the voice's config.
struct VoiceControls {
  double speed = 1;
  std::optional<double> noise_scale;
  std::optional<double> noise_w;
  std::optional<int64_t> speaker;
};

struct ModelInput {
  std::string name;
  Tensor value;
};

// How many phonemes one run of the model may speak. The limit starts at `first`, and rises with
// `growth` times those that the text has had so far.
struct PieceLimits {
  size_t first = 0;
  size_t longest = 0;
  double growth = 0;
  size_t shortest_rest = 0;  // that a cut leaves of its sentence
};

// Immutable, so threads share it.
class VoiceFamily {
 public:
  struct Traits {
    std::string_view name;   // "piper" or "kokoro"
    double gain = 1;         // multiplies every sample
    bool has_noise = true;   // whether the noise scales mean anything
    bool streams = true;     // whether an utterance's audio can be computed a piece at a time
    int64_t sound_lead = 0;  // samples by which its sound comes before its durations say
    // The marks that it reads besides those that end a clause, which are , : ; . ? and !
    std::u32string_view punctuation;
  };

  virtual ~VoiceFamily() = default;

  virtual Traits traits() const = 0;
  virtual PieceLimits limits(double speed) const = 0;

  // Whole words of decomposed IPA, as espeak-ng writes it, in the voice's own symbols.
  virtual std::u32string respelled(std::u32string_view ipa) const = 0;

  // Throws if the model's inputs and output are not those of this family.
  virtual void check(const Voice& voice, const Model& model) const = 0;

  virtual std::vector<ModelInput> inputs(const VoiceConfig& config, const Model& model,
                                         const Utterance& utterance,
                                         const VoiceControls& controls) const = 0;

  // The part of a whole run's audio to use, for a family that does not stream.
  virtual Range kept(std::span<const float> audio, const Utterance& /*utterance*/,
                     const VoiceControls& /*controls*/) const {
    return {0, std::ssize(audio)};
  }

 protected:
  // `what` is as "a Piper voice".
  static void check_audio_output(const Voice& voice, const Model& model, std::string_view what);
};

std::shared_ptr<const VoiceFamily> piper_family();

}  // namespace linnet
