// What the objects that take extensions share.
#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "formats/lefx/overlay.h"
#include "linnet/language.h"
#include "linnet/model.h"

namespace linnet::api {

// A model, other than a voice, whose extensions may change while it is in use. Thread-safe.
class Extensible {
 public:
  using Edit = std::function<lefx::Attachments(const lefx::Attachments&)>;

  virtual ~Extensible() = default;

  virtual lefx::Attachments attachments() const = 0;

  // As SpeechEngine::change_extensions.
  virtual void change(const Edit& edit) = 0;
};

template <typename Loaded>
class Extended : public Extensible {
 public:
  using Pointer = std::shared_ptr<const Loaded>;
  using Loader = std::function<Pointer(std::shared_ptr<const lef::Provider>)>;

  Extended(Pointer base, lefx::Attachments none, Loader load)
      : base_(std::move(base)),
        load_(std::move(load)),
        state_(std::make_shared<State>(State{std::move(none), base_})) {}

  Pointer current() const { return state()->loaded; }
  lefx::Attachments attachments() const override { return state()->attachments; }

  void change(const Edit& edit) override {
    while (true) {
      const std::shared_ptr<const State> before = state();
      auto after = std::make_shared<State>(State{edit(before->attachments), base_});
      if (auto parts = lefx::overlay_without_speech(after->attachments)) {
        after->loaded = load_(std::move(parts));
      }
      const std::lock_guard lock(mutex_);
      if (state_ != before) continue;
      state_ = std::move(after);
      return;
    }
  }

 private:
  struct State {
    lefx::Attachments attachments;
    Pointer loaded;
  };

  std::shared_ptr<const State> state() const {
    const std::lock_guard lock(mutex_);
    return state_;
  }

  const Pointer base_;
  const Loader load_;
  mutable std::mutex mutex_;
  std::shared_ptr<const State> state_;
};

std::shared_ptr<Extensible> extensible_of(const linnet_model* model);
std::shared_ptr<Extensible> extensible_of(const linnet_language_model* model);

}  // namespace linnet::api
