#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/allocator.h"
#include "engine/model.h"
#include "tasks/speech/phonemizer.h"
#include "tasks/speech/quality.h"
#include "tasks/speech/speech_meter.h"
#include "tasks/speech/voice_config.h"
#include "tasks/speech/voice_extensions.h"

namespace linnet {

class Profiler;
class SharedModel;

inline constexpr const char* kDefaultVoice = "en_US-ljspeech-medium";

// Lets engines share a loaded model where their voices have the same file, and a phoneme helper
// where they have the same language. It keeps neither alive. Thread-safe.
class VoicePool;
std::shared_ptr<VoicePool> make_voice_pool();

// A loaded voice, shared by all who speak with it. Thread-safe.
class SpeechEngine {
 public:
  struct Options {
    ModelOptions model;
    Quality quality = Quality::kBalanced;
    std::shared_ptr<Allocator> allocator;
    std::shared_ptr<Profiler> profiler;
    // A model that it holds already stays on the device and at the quality that it has.
    std::shared_ptr<VoicePool> pool;
  };

  // A runner, with what was in force when it was lent.
  struct Loan {
    std::shared_ptr<const Model> model;
    std::unique_ptr<Runner> runner;
    Quality quality = Quality::kBalanced;
  };

  // Throws if the model does not have the inputs and output of the voice's family.
  SpeechEngine(Voice voice, Options options);

  // An engine for another voice, with this one's options and pool.
  std::shared_ptr<SpeechEngine> with_voice(Voice voice) const;

  const Voice& voice() const { return voice_; }
  const std::shared_ptr<PhonemeHelper>& helper() const { return helper_; }
  const std::shared_ptr<CountingAllocator>& allocator() const;
  Profiler* profiler() const { return options_.profiler.get(); }
  SpeechMeter& meter() { return meter_; }

  std::shared_ptr<const Model> model() const;
  Quality quality() const;

  // These may compile the model again. They affect all engines that share it, but not what has
  // been lent already.
  void set_quality(Quality quality);
  void set_device(const std::string& device);

  using Extensions = std::shared_ptr<const VoiceExtensions>;

  // What is attached now. A text keeps those that it began with.
  Extensions extensions() const;

  // Replaces them with what `edit` makes of them, once the models that they call for have compiled.
  // If that throws, nothing changes. `edit` runs again if another thread's change comes first.
  void change_extensions(const std::function<Extensions(const VoiceExtensions&)>& edit);

  // The engine for this voice as some of `extensions` make it. Null if they leave it as it is.
  std::shared_ptr<SpeechEngine> extended(const Extensions& extensions,
                                         const VoiceExtensions::Active& active);

  // The engine for this voice with a model that takes an Utterance's stretches, if its graph lets
  // it. It is compiled at the first call, and shares this one's weights.
  std::shared_ptr<SpeechEngine> stretchable();

  // A few runners are kept between loans, since their memory is warm.
  Loan lend();
  void take_back(Loan loan);

 private:
  struct Variant {
    VoiceExtensions::Active active;
    std::shared_ptr<SpeechEngine> engine;
  };

  SpeechEngine(Voice voice, Options options, std::shared_ptr<SharedModel> shared);

  std::shared_ptr<SpeechEngine> variant_for(const VoiceExtensions& extensions,
                                            const VoiceExtensions::Active& active) const;

  const Voice voice_;
  const Options options_;
  const std::shared_ptr<PhonemeHelper> helper_;
  const std::shared_ptr<SharedModel> shared_;
  SpeechMeter meter_;

  mutable std::mutex mutex_;
  Extensions extensions_;
  std::vector<Variant> variants_;  // of those
  std::shared_ptr<SpeechEngine> stretchable_;
};

}  // namespace linnet
