#include "tasks/speech/speech_stream.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/log.h"

namespace linnet {
namespace {

using Kind = SpeechEvent::Kind;

// A gap is worse than a later start, so a stream that is playing and has less than this in hand
// goes before one that has not begun.
constexpr std::chrono::milliseconds kStartAllowance(250);

bool& is_stream_thread() {
  thread_local bool is_one = false;
  return is_one;
}

}  // namespace

SpeechStream::SpeechStream(std::shared_ptr<SpeechEngine> engine, const Options& options,
                           bool has_listener)
    : engine_(std::move(engine)),
      options_(options),
      has_listener_(has_listener),
      narrator_(engine_, {options.speech, options.chunking, options.timings, options.voices}),
      text_(text_options()) {}

TextOptions SpeechStream::text_options() const {
  TextOptions options = text_options_for(*engine_, options_.speech, options_.lexicon);
  options.cuts_clauses = narrator_.quality() == Quality::kFast;  // as when the stream opened
  return options;
}

std::shared_ptr<SpeechStream> SpeechStream::open(std::shared_ptr<SpeechEngine> engine,
                                                 const Options& options, Listener listener) {
  std::shared_ptr<SpeechStream> stream(
      new SpeechStream(std::move(engine), options, listener != nullptr));
  try {
    stream->producer_ = std::thread([stream] { stream->produce(); });
    if (listener) {
      stream->deliverer_ =
          std::thread([stream, listener = std::move(listener)] { stream->deliver(listener); });
    }
  } catch (...) {
    stream->close();
    throw;
  }
  return stream;
}

bool SpeechStream::is_own_thread() { return is_stream_thread(); }

void SpeechStream::check_usable() const {
  if (is_closed_) fail(ErrorCode::kInvalidArgument, "the stream has been destroyed");
  if (failure_) std::rethrow_exception(failure_);
}

void SpeechStream::edit_text(const std::function<void()>& edit) {
  const Lock lock(mutex_);
  check_usable();
  if (is_stopped_) fail(ErrorCode::kInvalidArgument, "the stream has been stopped");
  if (!text_.is_open()) text_.set_options(text_options());
  edit();
  changed_.notify_all();
}

void SpeechStream::write(std::string_view text) {
  edit_text([&] { text_.write(text); });
}

void SpeechStream::write_phonemes(std::string_view phonemes) {
  edit_text([&] { text_.write_phonemes(phonemes); });
}

void SpeechStream::write_passages(std::vector<Passage> passages) {
  edit_text([&] { text_.write_passages(std::move(passages)); });
}

void SpeechStream::flush() { end_text(/*stops=*/false); }

void SpeechStream::stop() { end_text(/*stops=*/true); }

// A language model that reaches its limit may well stop inside a character.
void SpeechStream::end_text(bool stops) {
  bool is_whole = true;
  edit_text([&] {
    if (!stops || text_.is_open()) is_whole = text_.end_text();
    is_stopped_ = stops;
  });
  if (!is_whole) warn(kCutCharacter);
}

void SpeechStream::drop_all() {
  text_.clear();
  events_.clear();
  buffered_ = 0;
  ++drops_;
  must_restart_ = true;
  narrator_.cancel();
  changed_.notify_all();
}

void SpeechStream::cancel() {
  const Lock lock(mutex_);
  drop_all();
  failure_ = nullptr;
  owes_cancelled_ = true;
}

void SpeechStream::close() {
  {
    const Lock lock(mutex_);
    if (std::exchange(is_closed_, true)) return;
    drop_all();
  }
  const Job::Pause pause;
  for (std::thread* thread : {&producer_, &deliverer_}) {
    if (!thread->joinable()) continue;
    if (is_own_thread()) {
      thread->detach();
    } else {
      thread->join();
    }
  }
}

// A sentence that only awaits the pause after it still counts as work.
bool SpeechStream::is_drained() const {
  return text_.empty() && text_.pause_at() == Clock::time_point::max() && events_.empty() &&
         !must_restart_ && !is_producing_ && !is_delivering_;
}

bool SpeechStream::wait(Clock::time_point limit) {
  Lock lock(mutex_);
  if (!wait_out_of_turn(changed_, lock, limit, [this] { return is_drained() || is_closed_; }))
    return false;
  check_usable();
  return true;
}

SpeechEvent SpeechStream::take_event() {
  SpeechEvent event = std::move(events_.front());
  events_.pop_front();
  buffered_ -= std::ssize(event.samples) + 1;
  changed_.notify_all();
  return event;
}

SpeechEvent SpeechStream::read(Clock::time_point limit) {
  Lock lock(mutex_);
  const auto is_decided = [this] {
    return !events_.empty() || is_closed_ || failure_ || (is_stopped_ && is_drained());
  };
  if (!wait_out_of_turn(changed_, lock, limit, is_decided)) return {Kind::kNone};
  if (!events_.empty()) return take_event();
  check_usable();
  return {Kind::kStopped};
}

void SpeechStream::deliver(const Listener& listener) {
  is_stream_thread() = true;
  Lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return !events_.empty() || is_closed_; });
    if (is_closed_) return;
    const SpeechEvent event = take_event();
    const uint64_t drops = drops_;
    is_delivering_ = true;
    lock.unlock();
    std::exception_ptr failure;
    bool cancels = false;
    try {
      listener(event);
    } catch (const Cancelled&) {
      cancels = event.kind == Kind::kAudio || event.kind == Kind::kTiming;
    } catch (...) {
      failure = std::current_exception();
      if (!failure) throw;  // pthread_exit, as Python does at exit
    }
    lock.lock();
    is_delivering_ = false;
    changed_.notify_all();
    // An answer to what has been dropped since must not drop what came after.
    if (drops != drops_ || (!cancels && !failure)) continue;
    if (event.kind == Kind::kFailed) continue;  // the first failure is the one to report
    drop_all();
    failure_ = failure;
    owes_cancelled_ = cancels;
  }
}

void SpeechStream::produce() {
  is_stream_thread() = true;

  Lock lock(mutex_);
  while (!is_closed_) {
    try {
      if (must_restart_) {
        must_restart_ = false;
        narrator_.resume();
        dry_at_ = {};
        begin_text();
        if (std::exchange(owes_cancelled_, false)) add_event({Kind::kCancelled});
      } else if (!text_.empty() && has_room()) {
        const TextQueue::Entry entry = text_.take();
        is_producing_ = true;
        lock.unlock();
        speak(entry);
        lock.lock();
      } else if (Clock::now() >= text_.pause_at()) {
        text_.pause();
      } else {
        const Clock::time_point limit = text_.pause_at();
        wait_on(changed_, lock, limit, [&] {
          return must_restart_ || text_.pause_at() != limit || (!text_.empty() && has_room());
        });
      }
    } catch (...) {
      if (!lock.owns_lock()) lock.lock();
      if (!must_restart_) give_up(std::current_exception());
    }
    is_producing_ = false;
    changed_.notify_all();
  }
}

// The audio before the failure is still good.
void SpeechStream::give_up(const std::exception_ptr& failure) {
  text_.clear();
  failure_ = failure;
  try {
    add_event({.kind = Kind::kFailed, .failure = failure});
  } catch (const std::bad_alloc&) {
    return;  // the next call tells of it
  }
}

void SpeechStream::add_event(SpeechEvent event) {
  const int64_t weight = std::ssize(event.samples) + 1;
  events_.push_back(std::move(event));
  buffered_ += weight;
  changed_.notify_all();
}

void SpeechStream::begin_text() {
  is_in_text_ = false;
  position_ = 0;
}

void SpeechStream::speak(const TextQueue::Entry& entry) {
  if (!std::exchange(is_in_text_, true)) narrator_.begin_text();
  narrator_.set_ready(entry.ready);
  // A listener who has been waiting for the text is not being let down by us.
  if (position_ == 0 || entry.ready + kStartAllowance > dry_at_) is_starting_ = true;
  narrator_.set_urgency({options_.priority, std::max(dry_at_, entry.ready + kStartAllowance)});
  const Narrator::Listener listener = {
      .audio = [this](std::span<const float> samples) { add_audio(samples); },
      .timing = [this](const Timing& timing) { add_timing(timing); }};
  if (entry.passage) {
    narrator_.speak(*entry.passage, listener);
    return;
  }
  narrator_.end_text(listener);
  if (position_ == 0) warn(kNothingToSpeak);
  const Lock lock(mutex_);
  if (!must_restart_) add_event({.kind = Kind::kEnd, .position = position_});
  begin_text();
}

void SpeechStream::add_timing(const Timing& timing) {
  const Lock lock(mutex_);
  if (must_restart_) throw Cancelled();
  add_event({.kind = Kind::kTiming, .position = position_, .timing = timing});
}

// The listener is taken to play each chunk as soon as it can.
void SpeechStream::add_audio(std::span<const float> samples) {
  const Clock::time_point now = Clock::now();
  if (!std::exchange(is_starting_, false) && now > dry_at_) {
    narrator_.meter().add({.underruns = 1});
  }
  const auto duration = [this](int64_t count) {
    const std::chrono::duration<double> seconds(static_cast<double>(count) / sample_rate());
    return std::chrono::duration_cast<Clock::duration>(seconds);
  };
  dry_at_ = std::max(dry_at_, now) + duration(std::ssize(samples));

  Lock lock(mutex_);
  if (must_restart_) throw Cancelled();
  add_event({Kind::kAudio, {samples.begin(), samples.end()}, position_});
  position_ += std::ssize(samples);
  if (!has_room()) {
    changed_.wait(lock, [this] { return has_room() || must_restart_; });
    if (must_restart_) throw Cancelled();
    // A consumer that is slower than real time has this much still to come.
    dry_at_ = std::max(dry_at_,
                       Clock::now() + duration(std::max<int64_t>(buffered_, std::ssize(samples))));
  }
  narrator_.set_urgency({options_.priority, dry_at_});
}

bool SpeechStream::has_room() const {
  return static_cast<double>(buffered_) <= options_.buffer_seconds * sample_rate();
}

}  // namespace linnet
