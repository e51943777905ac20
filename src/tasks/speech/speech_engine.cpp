#include "tasks/speech/speech_engine.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/error.h"
#include "runtime/scheduler.h"

namespace linnet {
namespace {

constexpr size_t kMaxIdleRunners = 4;

bool has_input(const Model& model, std::string_view name) {
  return std::ranges::find(model.inputs(), name, &Port::name) != model.inputs().end();
}

void check_interface(const Voice& voice, const Model& model) {
  const std::string name = voice.model.string();
  for (const char* input : {"input", "input_lengths", "scales"}) {
    if (!has_input(model, input)) {
      fail(ErrorCode::kModel, "{} is not a Piper voice, as it has no input '{}'", name, input);
    }
  }
  if (model.outputs().empty() || model.outputs().front().dtype != DType::kF32 ||
      model.outputs().front().container != Container::kNone) {
    fail(ErrorCode::kModel, "{} is not a Piper voice, as its output is not float32 audio", name);
  }
  if (voice.config.speakers > 1 && !has_input(model, "sid")) {
    fail(ErrorCode::kModel,
         "{} has one speaker but its config lists {}; use the config that came with the model",
         name, voice.config.speakers);
  }
}

}  // namespace

// In this order, the helper gets ready while the model loads.
SpeechEngine::SpeechEngine(Voice voice, Options options)
    : voice_(std::move(voice)),
      helper_(std::make_shared<PhonemeHelper>(voice_.config)),
      allocator_(std::make_shared<CountingAllocator>(std::move(options.allocator))),
      profiler_(std::move(options.profiler)),
      model_options_(std::move(options.model)),
      quality_(options.quality) {
  idle_.reserve(kMaxIdleRunners);  // so that taking one back cannot fail
  reload([this](ModelOptions& changed) { changed.exact = quality_ == Quality::kHigh; });
}

// Loading logs and allocates through an application's callbacks, so it holds no lock.
void SpeechEngine::reload(const std::function<void(ModelOptions&)>& change) {
  std::unique_lock lock(mutex_);
  ModelOptions options = model_options_;
  change(options);
  if (model_ != nullptr && options.exact == model_options_.exact &&
      options.device == model_options_.device) {
    return;
  }
  lock.unlock();
  const AllocatorScope scope(allocator_);
  std::shared_ptr<const Model> model = voice_.load_model(options);
  check_interface(voice_, *model);

  lock.lock();
  model_options_ = options;
  std::swap(model_, model);
  std::vector<Loan> outdated;
  std::ranges::move(idle_, std::back_inserter(outdated));
  idle_.clear();
  lock.unlock();
}

void SpeechEngine::set_quality(Quality quality) {
  reload([&](ModelOptions& changed) { changed.exact = quality == Quality::kHigh; });
  const std::lock_guard lock(mutex_);
  quality_ = quality;
}

void SpeechEngine::set_device(const std::string& device) {
  reload([&](ModelOptions& changed) { changed.device = device; });
}

std::shared_ptr<const Model> SpeechEngine::model() const {
  const std::lock_guard lock(mutex_);
  return model_;
}

Quality SpeechEngine::quality() const {
  const std::lock_guard lock(mutex_);
  return quality_;
}

SpeechEngine::Loan SpeechEngine::lend() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) return {model_, std::make_unique<Runner>(model_), quality_};
  Loan loan = std::move(idle_.back());
  idle_.pop_back();
  loan.quality = quality_;
  return loan;
}

void SpeechEngine::take_back(Loan loan) {
  loan.runner->set_trace(nullptr);
  loan.runner->job().resume();
  const std::lock_guard lock(mutex_);
  if (loan.model == model_ && idle_.size() < kMaxIdleRunners) idle_.push_back(std::move(loan));
}

}  // namespace linnet
