#include "tasks/speech/speech_engine.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/os/file.h"
#include "formats/lefx/overlay.h"
#include "runtime/scheduler.h"
#include "tasks/speech/durations.h"

namespace linnet {
namespace {

constexpr size_t kMaxIdleRunners = 4;

// Equal for all paths to one model. Absent for a voice that is not one ONNX file.
std::optional<std::string> identity_of(const Voice& voice) {
  const auto status = voice.source == nullptr ? os::status_of(voice.model) : std::nullopt;
  if (!status) return std::nullopt;
  return fmt::format("{} {} {} {}", status->device, status->inode, status->size,
                     status->modified_ns / 1'000'000'000);
}

// Objects by key, for as long as another holds them.
template <typename T>
class WeakMap {
 public:
  // `make` runs outside the lock, so two threads may both call it. They get the same object.
  std::shared_ptr<T> find_or(const std::string& key,
                             const std::function<std::shared_ptr<T>()>& make) {
    if (std::shared_ptr<T> found = find_or_put(key, nullptr)) return found;
    return find_or_put(key, make());
  }

 private:
  std::shared_ptr<T> find_or_put(const std::string& key, const std::shared_ptr<T>& made) {
    const std::lock_guard lock(mutex_);
    std::erase_if(entries_, [](const auto& old) { return old.second.expired(); });
    std::weak_ptr<T>& entry = entries_[key];
    if (std::shared_ptr<T> found = entry.lock()) return found;
    entry = made;
    return made;
  }

  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<T>> entries_;
};

SpeechEngine::Options with_pool(SpeechEngine::Options options) {
  if (options.pool == nullptr) options.pool = make_voice_pool();
  return options;
}

}  // namespace

// A voice's compiled model and its idle runners. Thread-safe.
class SharedModel {
 public:
  using Loan = SpeechEngine::Loan;

  struct Choice {
    std::string device;
    Quality quality = Quality::kBalanced;

    bool operator==(const Choice&) const = default;
  };

  SharedModel(const Voice& voice, const SpeechEngine::Options& options)
      : voice_{.model = voice.model, .source = voice.source},
        options_(options.model),
        allocator_(std::make_shared<CountingAllocator>(options.allocator)),
        choice_{options_.device, options.quality} {
    // Compiling again must not depend on the file still being where it was.
    voice_.source = voice.open_source();
    change([](Choice&) {});
  }

  // Of a voice that is made from `base`, whose memory and choices it shares.
  SharedModel(const Voice& voice, const std::shared_ptr<SharedModel>& base)
      : voice_{.model = voice.model, .source = voice.source},
        options_(base->options_),
        allocator_(base->allocator_),
        base_(base),
        choice_(base->choice()) {
    change([](Choice&) {});
  }

  const std::shared_ptr<CountingAllocator>& allocator() const { return allocator_; }

  const std::shared_ptr<const ModelSource>& source() const { return voice_.source; }

  std::shared_ptr<const Model> model() const {
    const std::lock_guard lock(mutex_);
    return model_;
  }

  Choice choice() const {
    const std::lock_guard lock(mutex_);
    return choice_;
  }

  void change(const std::function<void(Choice&)>& edit);
  Loan lend();
  void take_back(Loan loan);

 private:
  Voice voice_;  // without its config
  const ModelOptions options_;
  const std::shared_ptr<CountingAllocator> allocator_;
  const std::shared_ptr<SharedModel> base_;  // may be null

  mutable std::mutex mutex_;
  Choice choice_;
  std::shared_ptr<const Model> model_;
  std::vector<Loan> idle_;  // always with room for more, so that taking one back cannot fail
};

// Loading logs and allocates through an application's callbacks, so it holds no lock. If another
// change comes first meanwhile, this one is made again on top of that.
void SharedModel::change(const std::function<void(Choice&)>& edit) {
  while (true) {
    std::unique_lock lock(mutex_);
    const Choice before = choice_;
    std::shared_ptr<const Model> model = model_;
    lock.unlock();
    Choice after = before;
    edit(after);
    const bool is_plain = after.quality == Quality::kHigh;
    if (!model || after.device != before.device || is_plain != (before.quality == Quality::kHigh)) {
      ModelOptions options = options_;
      options.device = after.device;
      options.plain_sums = is_plain;
      if (base_ != nullptr) options.shares_with = base_->model();
      const AllocatorScope scope(allocator_);
      model = voice_.load_model(options);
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

SpeechEngine::Loan SharedModel::lend() {
  if (base_ != nullptr && base_->choice() != choice()) {
    change([this](Choice& choice) { choice = base_->choice(); });
  }
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) return {model_, std::make_unique<Runner>(model_), choice_.quality};
  Loan loan = std::move(idle_.back());
  idle_.pop_back();
  loan.quality = choice_.quality;
  return loan;
}

void SharedModel::take_back(Loan loan) {
  loan.runner->set_trace(nullptr);
  loan.runner->job().resume();
  const std::lock_guard lock(mutex_);
  if (loan.model == model_ && idle_.size() < kMaxIdleRunners) idle_.push_back(std::move(loan));
}

class VoicePool {
 public:
  std::shared_ptr<PhonemeHelper> helper_for(const VoiceConfig& config) {
    return helpers_.find_or(config.espeak_voice,
                            [&] { return std::make_shared<PhonemeHelper>(config); });
  }

  std::shared_ptr<SharedModel> model_for(const Voice& voice, const SpeechEngine::Options& options) {
    const auto load = [&] { return std::make_shared<SharedModel>(voice, options); };
    const std::optional<std::string> identity = identity_of(voice);
    return identity ? models_.find_or(*identity, load) : load();
  }

  // The model holds all whose addresses are in its key.
  std::shared_ptr<SharedModel> model_for(const Voice& voice, const VoiceExtensions::Active& active,
                                         const std::shared_ptr<SharedModel>& base) {
    const std::vector<lefx::Attached> layers = lefx::changing_model(active);
    if (layers.empty()) return base;
    std::string key = fmt::format("{}", fmt::ptr(base.get()));
    for (const lefx::Attached& layer : layers) {
      key += fmt::format(" + {} * {}", fmt::ptr(layer.extension.get()), layer.blend);
    }
    // Even one without weights decides whose changes count, by standing between two that have some.
    for (const lefx::Attached& attached : active) {
      for (const lefx::Dependency& needed : attached.extension->manifest().dependencies) {
        key += fmt::format("\n{} on {}", attached.extension->name(), needed.name);
      }
    }
    return models_.find_or(key, [&] { return std::make_shared<SharedModel>(voice, base); });
  }

  std::shared_ptr<SharedModel> stretchable_model_for(const Voice& voice,
                                                     const std::shared_ptr<SharedModel>& base) {
    return models_.find_or(fmt::format("{} stretchable", fmt::ptr(base.get())),
                           [&] { return std::make_shared<SharedModel>(voice, base); });
  }

 private:
  WeakMap<PhonemeHelper> helpers_;
  WeakMap<SharedModel> models_;
};

std::shared_ptr<VoicePool> make_voice_pool() { return std::make_shared<VoicePool>(); }

SpeechEngine::SpeechEngine(Voice voice, Options options)
    : SpeechEngine(std::move(voice), std::move(options), nullptr) {}

// In this order, the helper gets ready while the model loads.
SpeechEngine::SpeechEngine(Voice voice, Options options, std::shared_ptr<SharedModel> shared)
    : voice_(std::move(voice)),
      options_(with_pool(std::move(options))),
      helper_(options_.pool->helper_for(voice_.config)),
      shared_(shared != nullptr ? std::move(shared) : options_.pool->model_for(voice_, options_)),
      extensions_(VoiceExtensions::none(voice_)) {
  voice_.config.family->check(voice_, *model());
}

std::shared_ptr<SpeechEngine> SpeechEngine::with_voice(Voice voice) const {
  const SharedModel::Choice choice = shared_->choice();
  Options options = options_;
  options.model.device = choice.device;
  options.quality = choice.quality;
  return std::make_shared<SpeechEngine>(std::move(voice), std::move(options));
}

const std::shared_ptr<CountingAllocator>& SpeechEngine::allocator() const {
  return shared_->allocator();
}

std::shared_ptr<const Model> SpeechEngine::model() const { return shared_->model(); }

Quality SpeechEngine::quality() const { return shared_->choice().quality; }

void SpeechEngine::set_quality(Quality quality) {
  shared_->change([&](SharedModel::Choice& choice) { choice.quality = quality; });
}

void SpeechEngine::set_device(const std::string& device) {
  shared_->change([&](SharedModel::Choice& choice) { choice.device = device; });
}

SpeechEngine::Extensions SpeechEngine::extensions() const {
  const std::lock_guard lock(mutex_);
  return extensions_;
}

std::shared_ptr<SpeechEngine> SpeechEngine::variant_for(
    const VoiceExtensions& extensions, const VoiceExtensions::Active& active) const {
  Voice voice = extensions.voice_for(active);
  if (const auto& base = extensions.attachments().base()) lefx::warn_of_unblended(*base, active);
  std::shared_ptr<SharedModel> shared = options_.pool->model_for(voice, active, shared_);
  return std::shared_ptr<SpeechEngine>(
      new SpeechEngine(std::move(voice), options_, std::move(shared)));
}

// As in SharedModel::change, no lock is held while loading.
void SpeechEngine::change_extensions(
    const std::function<Extensions(const VoiceExtensions&)>& edit) {
  while (true) {
    const Extensions before = extensions();
    Extensions after = edit(*before);
    std::vector<Variant> variants;
    for (const Occasion& occasion : after->likely_occasions()) {
      const VoiceExtensions::Active active = after->active(occasion);
      if (!VoiceExtensions::changes_voice(active)) continue;
      if (std::ranges::count(variants, active, &Variant::active) > 0) continue;
      variants.push_back({active, variant_for(*after, active)});
    }
    const std::lock_guard lock(mutex_);
    if (extensions_ != before) continue;
    std::swap(extensions_, after);
    std::swap(variants_, variants);
    return;
  }
}

std::shared_ptr<SpeechEngine> SpeechEngine::extended(const Extensions& extensions,
                                                     const VoiceExtensions::Active& active) {
  if (!VoiceExtensions::changes_voice(active)) return nullptr;
  std::unique_lock lock(mutex_);
  const auto known = std::ranges::find(variants_, active, &Variant::active);
  if (known != variants_.end()) return known->engine;
  lock.unlock();
  std::shared_ptr<SpeechEngine> engine = variant_for(*extensions, active);
  lock.lock();
  if (extensions == extensions_) variants_.push_back({active, engine});
  return engine;
}

std::shared_ptr<SpeechEngine> SpeechEngine::stretchable() {
  std::unique_lock lock(mutex_);
  if (stretchable_ != nullptr) return stretchable_;
  lock.unlock();
  Voice voice = voice_;
  voice.source = with_stretches(shared_->source());
  std::shared_ptr<SharedModel> shared = options_.pool->stretchable_model_for(voice, shared_);
  const std::shared_ptr<SpeechEngine> engine(
      new SpeechEngine(std::move(voice), options_, std::move(shared)));
  lock.lock();
  if (stretchable_ == nullptr) stretchable_ = engine;
  return stretchable_;
}

SpeechEngine::Loan SpeechEngine::lend() { return shared_->lend(); }

void SpeechEngine::take_back(Loan loan) { shared_->take_back(std::move(loan)); }

}  // namespace linnet
