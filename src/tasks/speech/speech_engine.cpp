#include "tasks/speech/speech_engine.h"

#include <algorithm>

#include <utility>

#include "base/error.h"
#include "formats/onnx/import.h"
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

// Compiling again must not depend on the file still being where it was.
Voice with_open_source(Voice voice) {
  if (voice.source == nullptr) voice.source = OnnxSource::from_file(voice.model);
  return voice;
}

}  // namespace

// In this order, the helper gets ready while the model loads.
SpeechEngine::SpeechEngine(Voice voice, Options options)
    : voice_(with_open_source(std::move(voice))),
      helper_(std::make_shared<PhonemeHelper>(voice_.config)),
      allocator_(std::make_shared<CountingAllocator>(std::move(options.allocator))),
      profiler_(std::move(options.profiler)),
      model_options_(std::move(options.model)),
      choice_{model_options_.device, options.quality} {
  set_quality(options.quality);
}

// Loading logs and allocates through an application's callbacks, so it holds no lock. If another
// change comes first meanwhile, this one is made again on top of that.
void SpeechEngine::change(const std::function<void(Choice&)>& edit) {
  while (true) {
    std::unique_lock lock(mutex_);
    const Choice before = choice_;
    std::shared_ptr<const Model> model = model_;
    lock.unlock();
    Choice after = before;
    edit(after);
    const bool is_plain = after.quality == Quality::kHigh;
    if (!model || after.device != before.device || is_plain != (before.quality == Quality::kHigh)) {
      ModelOptions options = model_options_;
      options.device = after.device;
      options.plain_sums = is_plain;
      const AllocatorScope scope(allocator_);
      model = voice_.load_model(options);
      check_interface(voice_, *model);
    }

    std::vector<Loan> outdated;  // like the old model, freed after the lock
    outdated.reserve(kMaxIdleRunners);
    const std::lock_guard relock(mutex_);
    if (choice_ != before) continue;
    choice_ = std::move(after);
    if (model != model_) std::swap(idle_, outdated);
    std::swap(model_, model);
    return;
  }
}

void SpeechEngine::set_quality(Quality quality) {
  change([&](Choice& choice) { choice.quality = quality; });
}

void SpeechEngine::set_device(const std::string& device) {
  change([&](Choice& choice) { choice.device = device; });
}

std::shared_ptr<const Model> SpeechEngine::model() const {
  const std::lock_guard lock(mutex_);
  return model_;
}

Quality SpeechEngine::quality() const {
  const std::lock_guard lock(mutex_);
  return choice_.quality;
}

SpeechEngine::Loan SpeechEngine::lend() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) return {model_, std::make_unique<Runner>(model_), choice_.quality};
  Loan loan = std::move(idle_.back());
  idle_.pop_back();
  loan.quality = choice_.quality;
  return loan;
}

void SpeechEngine::take_back(Loan loan) {
  loan.runner->set_trace(nullptr);
  loan.runner->job().resume();
  const std::lock_guard lock(mutex_);
  if (loan.model == model_ && idle_.size() < kMaxIdleRunners) idle_.push_back(std::move(loan));
}

}  // namespace linnet
