#pragma once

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

namespace linnet {

class Profiler;

inline constexpr const char* kDefaultVoice = "en_US-ljspeech-medium";

// A loaded voice, shared by all who speak with it. Thread-safe.
class SpeechEngine {
 public:
  struct Options {
    ModelOptions model;
    Quality quality = Quality::kBalanced;
    std::shared_ptr<Allocator> allocator;
    std::shared_ptr<Profiler> profiler;
  };

  // A runner, with what was in force when it was lent.
  struct Loan {
    std::shared_ptr<const Model> model;
    std::unique_ptr<Runner> runner;
    Quality quality = Quality::kBalanced;
  };

  // Throws if the model does not have the inputs and output of a Piper voice.
  SpeechEngine(Voice voice, Options options);

  const Voice& voice() const { return voice_; }
  const std::shared_ptr<PhonemeHelper>& helper() const { return helper_; }
  const std::shared_ptr<CountingAllocator>& allocator() const { return allocator_; }
  Profiler* profiler() const { return profiler_.get(); }
  SpeechMeter& meter() { return meter_; }

  std::shared_ptr<const Model> model() const;
  Quality quality() const;

  // These may compile the model again. They do not affect what has been lent already.
  void set_quality(Quality quality);
  void set_device(const std::string& device);

  // A few runners are kept between loans, since their memory is warm.
  Loan lend();
  void take_back(Loan loan);

 private:
  struct Choice {
    std::string device;
    Quality quality = Quality::kBalanced;

    bool operator==(const Choice&) const = default;
  };

  void change(const std::function<void(Choice&)>& edit);

  const Voice voice_;
  std::shared_ptr<PhonemeHelper> helper_;
  std::shared_ptr<CountingAllocator> allocator_;
  std::shared_ptr<Profiler> profiler_;
  const ModelOptions model_options_;
  SpeechMeter meter_;

  mutable std::mutex mutex_;
  Choice choice_;
  std::shared_ptr<const Model> model_;
  std::vector<Loan> idle_;  // always with room for more, so that taking one back cannot fail
};

}  // namespace linnet
