#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <string_view>
#include <thread>
#include <vector>

#include "tasks/speech/narrator.h"
#include "tasks/speech/text_queue.h"

namespace linnet {

struct SpeechEvent {
  enum class Kind : uint8_t {
    kAudio,
    kEnd,        // of a text that was flushed
    kCancelled,  // all that came before is out of date
    kFailed,     // nothing more comes until cancel()
    kNone,       // from read(): the time ran out
    kStopped,    // from read(): nothing more will come
    kTiming,     // before the audio that it starts in, if the options ask for it
  };

  Kind kind = Kind::kAudio;
  std::vector<float> samples;
  int64_t position = 0;  // of the first of them, in their text
  std::exception_ptr failure;
  Timing timing;
};

// Speaks text as it arrives. One thread of its own computes, at most a buffer's length ahead of the
// consumer, so the next sentence is prepared while this one plays. Another calls the listener, if
// there is one. Thread-safe, and no call but read(), wait() and close() waits for either.
class SpeechStream {
 public:
  struct Options {
    SpeechOptions speech;
    Chunking chunking;
    double buffer_seconds = 5;
    Priority priority = Priority::kRealtime;
    TimingKinds timings;
    VoiceResolver voices;  // called on the stream's thread
    std::shared_ptr<const Lexicon> lexicon;
  };

  // What it throws fails the stream, but for Cancelled, which cancels it.
  using Listener = std::function<void(const SpeechEvent&)>;

  // Without a listener, events are read(). It lives until close().
  static std::shared_ptr<SpeechStream> open(std::shared_ptr<SpeechEngine> engine,
                                            const Options& options, Listener listener);

  // Whether this thread is one of any stream's. Such a thread must not wait for a stream, since
  // that stream may be waiting for it.
  static bool is_own_thread();

  // These throw a failure until cancel() clears it, and refuse after stop().
  void write(std::string_view text);
  void write_phonemes(std::string_view phonemes);
  void write_passages(std::vector<Passage> passages);  // whole sentences, as from SSML
  void flush();
  void stop();  // flushes any open text, and takes no more

  // Drops all text and audio. The computation stops at its next checkpoint, and kCancelled follows.
  void cancel();

  // Throws a failure whose event has been read.
  SpeechEvent read(Clock::time_point limit);

  // Until all that can be spoken has been consumed. False if the time runs out.
  bool wait(Clock::time_point limit);

  // Cancels, and ends the threads. It waits for them, unless it is called on a stream's thread.
  void close();

  bool has_listener() const { return has_listener_; }
  int sample_rate() const { return engine_->voice().config.sample_rate; }
  SpeechStatistics statistics() { return narrator_.meter().total(); }
  TextOptions text_options() const;  // for a text that would begin now
  const std::shared_ptr<SpeechEngine>& engine() const { return engine_; }

 private:
  using Lock = std::unique_lock<std::mutex>;

  SpeechStream(std::shared_ptr<SpeechEngine> engine, const Options& options, bool has_listener);

  void end_text(bool stops);
  void edit_text(const std::function<void()>& edit);

  // These need the lock.
  void drop_all();
  void check_usable() const;
  bool is_drained() const;
  bool has_room() const;
  void add_event(SpeechEvent event);
  SpeechEvent take_event();

  void produce();
  void begin_text();
  void give_up(const std::exception_ptr& failure);

  void speak(const TextQueue::Entry& entry);
  void add_audio(std::span<const float> samples);
  void add_timing(const Timing& timing);
  void deliver(const Listener& listener);

  const std::shared_ptr<SpeechEngine> engine_;
  const Options options_;
  const bool has_listener_;
  std::thread producer_;
  std::thread deliverer_;

  // The producer's.
  Narrator narrator_;
  bool is_in_text_ = false;
  int64_t position_ = 0;      // in the current text
  bool is_starting_ = true;   // so a listener is not yet waiting on us
  Clock::time_point dry_at_;  // when a listener will have heard all the audio so far

  std::mutex mutex_;
  std::condition_variable changed_;
  TextQueue text_;
  std::deque<SpeechEvent> events_;
  int64_t buffered_ = 0;  // samples in `events_`, and one for each of them
  std::exception_ptr failure_;
  uint64_t drops_ = 0;         // how often all was dropped
  bool must_restart_ = false;  // the producer has yet to notice the latest drop
  bool owes_cancelled_ = false;
  bool is_producing_ = false;
  bool is_delivering_ = false;
  bool is_stopped_ = false;
  bool is_closed_ = false;
};

}  // namespace linnet
