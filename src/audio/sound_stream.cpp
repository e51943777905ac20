#include "audio/sound_stream.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <exception>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>

#include "audio/pcm.h"
#include "audio/sample_ring.h"
#include "audio/sound_port.h"
#include "base/error.h"
#include "base/os/system.h"
#include "base/os/waiting.h"

namespace linnet {
namespace {

// Only Linux builds alsa.cpp and pulse.cpp.
constexpr bool kHasDrivers = os::kSystem == os::System::kLinux;

thread_local bool on_audio_thread = false;

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

size_t samples_in(double seconds, const SoundOptions& options) {
  return static_cast<size_t>(std::ceil(seconds * options.sample_rate)) * options.channels;
}

std::unique_ptr<SoundPort> open_port(SoundDirection direction, const SoundOptions& options) {
  check_rate_and_channels(options.sample_rate, options.channels);
  check_between("the number of a device's channels", options.channels, 1, 32);
  check_between("the latency in seconds", options.latency, 0.005, 2);
  check_between("the buffer in seconds", options.buffer, 0.005, 600);
  if constexpr (kHasDrivers) {
    const std::string& id = options.device;
    const std::string name = id.substr(id.find(':') + 1);
    if (id.starts_with("alsa:")) return open_alsa(name, direction, options);
    if (!id.empty() && !id.starts_with("pulse:")) {
      fail(ErrorCode::kInvalidArgument,
           "'{}' is not the id of a sound device; `linnet devices --sound` lists them", id);
    }
    if (std::unique_ptr<SoundPort> port = open_pulse(name, direction, options)) return port;
    if (id.empty()) return open_alsa(name, direction, options);
    fail(ErrorCode::kHardware,
         "cannot open the sound device {}: no PulseAudio or PipeWire server is running", id);
  } else {
    fail(ErrorCode::kHardware,
         "Linnet has no sound devices on {}; play and record through the system's own API",
         os::system_name());
  }
}

os::Alarm make_alarm() {
  try {
    return {};
  } catch (const std::system_error& error) {
    fail(ErrorCode::kRuntime, "cannot start the sound: {}", error.code().message());
  }
}

}  // namespace

// Serves a port by a timer, and lets other threads wait for the results. The thread shares in the
// ownership, so that a callback may destroy its own stream.
class SoundThread : public std::enable_shared_from_this<SoundThread> {
 public:
  SoundThread(SoundDirection direction, const SoundOptions& options)
      : options_(options),
        port_(open_port(direction, options)),
        block_(samples_in(options.latency, options)) {}
  virtual ~SoundThread() {
    if (thread_.joinable()) thread_.detach();  // it is this thread, or is just ending
  }

  void start() {
    if (stopping_ || started_.exchange(true)) {
      fail(ErrorCode::kInvalidArgument, "a sound stream runs only once; make another");
    }
    const std::lock_guard lock(joining_);
    try {
      thread_ = std::thread([self = shared_from_this()] { self->run(); });
    } catch (...) {
      end(std::current_exception());
      throw;
    }
  }

  void stop() {
    stopping_ = true;
    wake();
    if (on_audio_thread) return;
    const std::lock_guard lock(joining_);
    if (thread_.joinable()) thread_.join();
  }

  // Throws if the device has failed.
  bool running() const {
    if (!ended_) return started_;
    if (failure_) std::rethrow_exception(failure_);
    return false;
  }

  // False if the thread ends first.
  template <typename Condition>
  bool wait_until(Condition condition) const {
    while (true) {
      const uint32_t seen = changes_;
      if (condition()) return true;
      if (!running()) return condition();
      changes_.wait(seen);
    }
  }

  int64_t glitches() const { return glitches_; }

 protected:
  enum class Step : uint8_t {
    kMoved,
    kWaiting,  // for the device
    kIdle,     // until wake()
    kDone,
  };

  virtual Step step() = 0;

  void wake() const { alarm_.ring(); }

  void announce() {
    ++changes_;
    changes_.notify_all();
  }

  // As much of the block as the port has, or has room for.
  std::span<float> next_block() {
    const size_t count = std::min(port_->available(), block_.size());
    return std::span(block_).first(count - count % options_.channels);
  }

  std::span<float> record() {
    const std::span<float> block = next_block();
    if (port_->take_glitch()) ++glitches_;
    return block.empty() ? block : block.first(port_->read(block));
  }

  // Returns how many samples the port took.
  size_t play(std::span<float> samples) {
    if (port_->take_glitch() && sounding_) ++glitches_;
    saturate(samples);
    const size_t count = port_->write(samples);
    sounding_ = sounding_ || count > 0;
    return count;
  }

  double seconds_of(uint64_t samples) const {
    return static_cast<double>(samples) / options_.channels / options_.sample_rate;
  }

  const SoundOptions options_;
  std::unique_ptr<SoundPort> port_;
  std::atomic<int64_t> glitches_ = 0;
  bool sounding_ = false;  // whether running dry now would be a fault

 private:
  void run() {
    on_audio_thread = true;
    try {
      serve();
      end(nullptr);
    } catch (...) {
      end(std::current_exception());
    }
  }

  void end(std::exception_ptr failure) {
    failure_ = std::move(failure);
    port_.reset();
    ended_ = true;
    announce();
  }

  void serve() {
    constexpr int kIdleMilliseconds = 250;  // only to notice that the device has gone
    const int tick = std::clamp(static_cast<int>(options_.latency * 1000 / 8), 1, 10);
    // Only whole ticks count, so that a suspended process does not blame the device.
    const double patience = (kSoundTimeoutSeconds + options_.latency) * 1000 / tick;
    for (int ticks_waited = 0; !stopping_;) {
      const Step result = step();
      if (result == Step::kDone) return;
      if (result != Step::kWaiting) ticks_waited = 0;
      if (result == Step::kMoved) {
        announce();
      } else if (alarm_.sleep(result == Step::kIdle ? kIdleMilliseconds : tick) &&
                 ++ticks_waited > patience) {
        fail(ErrorCode::kHardware, "the sound device has been stalled for {} seconds",
             kSoundTimeoutSeconds);
      }
    }
  }

  std::vector<float> block_;
  os::Alarm alarm_ = make_alarm();
  std::atomic<uint32_t> changes_ = 0;  // at this size, waiting on it is a bare futex
  std::atomic<bool> started_ = false;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> ended_ = false;
  std::exception_ptr failure_;  // final once ended
  std::mutex joining_;
  std::thread thread_;
};

namespace {

class CallbackThread : public SoundThread {
 public:
  CallbackThread(SoundDirection direction, const SoundOptions& options,
                 SoundStream::Callback callback)
      : SoundThread(direction, options), direction_(direction), callback_(std::move(callback)) {}

 private:
  Step step() override {
    if (direction_ == SoundDirection::kPlayback) return step_playback();
    const std::span<float> samples = record();
    if (samples.empty()) return Step::kWaiting;
    return callback_(samples) ? Step::kMoved : Step::kDone;
  }

  Step step_playback() {
    if (unsent_.empty() && !more_) return port_->finish() ? Step::kDone : Step::kWaiting;
    const std::span<float> block = next_block();
    if (block.empty()) return Step::kWaiting;
    if (unsent_.empty()) {
      std::ranges::fill(block, 0.0F);
      more_ = callback_(block);
      unsent_ = block;
    }
    const size_t count = play(unsent_.first(std::min(unsent_.size(), block.size())));
    unsent_ = unsent_.subspan(count);
    return count > 0 ? Step::kMoved : Step::kWaiting;
  }

  SoundDirection direction_;
  SoundStream::Callback callback_;
  std::span<float> unsent_;
  bool more_ = true;
};

}  // namespace

class Player::Queue : public SoundThread {
 public:
  explicit Queue(const SoundOptions& options)
      : SoundThread(SoundDirection::kPlayback, options),
        ring_(samples_in(options.buffer, options)) {}

  bool write(std::span<const float> samples) {
    check_whole_frames(samples.size(), options_.channels);
    const uint64_t clears = clears_;
    const std::lock_guard turn(turn_);
    while (running() && !samples.empty()) {
      wait_until([&] { return ring_.room() > 0 || clears_ != clears; });
      const std::lock_guard lock(end_of_ring_);
      if (clears_ != clears) return false;
      samples = samples.subspan(ring_.push(samples));
      wake();
    }
    return samples.empty();
  }

  bool drain() {
    const uint64_t clears = clears_;
    const std::lock_guard turn(turn_);
    const uint64_t end = ring_.end();
    drain_to_ = end;
    wake();
    return running() && wait_until([&] { return heard_to_ >= end || clears_ != clears; }) &&
           clears_ == clears;
  }

  void clear() {
    const std::lock_guard lock(end_of_ring_);
    ++clears_;
    clear_to_ = ring_.end();
    wake();
    announce();
  }

  double queued_seconds() const {
    const uint64_t clear_to = clear_to_;
    const uint64_t begin = std::max(ring_.begin(), clear_to);
    const double in_device = cleared_to_ < clear_to ? 0 : dry_at_ - seconds_now();
    return seconds_of(ring_.end() - begin) + std::max(in_device, 0.0);
  }

 private:
  Step step() override {
    // In this order, what was written after a clear() cannot reach the port before it is obeyed.
    const uint64_t end = ring_.end();
    if (const uint64_t clear_to = clear_to_; clear_to > cleared_to_) {
      ring_.drop_before(clear_to);
      port_->discard();
      fall_silent();
      cleared_to_ = clear_to;
      return Step::kMoved;
    }
    const std::span<float> block = next_block();
    const uint64_t begin = ring_.begin();
    if (begin == end) {
      if (drain_to_ <= heard_to_ || drain_to_ > end) return Step::kIdle;
      if (!port_->finish()) return Step::kWaiting;
      fall_silent();
      return Step::kMoved;
    }
    if (block.empty()) return Step::kWaiting;
    const std::span<float> samples = block.first(std::min<uint64_t>(block.size(), end - begin));
    ring_.peek(samples);
    const size_t count = play(samples);
    dry_at_ = seconds_now() + seconds_of(port_->unplayed());
    ring_.drop_before(begin + count);
    return count > 0 ? Step::kMoved : Step::kWaiting;
  }

  void fall_silent() {
    sounding_ = false;
    dry_at_ = 0;
    heard_to_ = ring_.begin();
  }

  SampleRing ring_;
  // The audio thread takes neither of these.
  std::mutex turn_;         // held through a write or a drain
  std::mutex end_of_ring_;  // held for a moment, so that no push straddles a clear
  std::atomic<uint64_t> clears_ = 0;
  // Positions in the ring: what is asked of the audio thread, and what it has done.
  std::atomic<uint64_t> clear_to_ = 0, cleared_to_ = 0;
  std::atomic<uint64_t> drain_to_ = 0, heard_to_ = 0;
  std::atomic<double> dry_at_ = 0;  // when the device will have played what it holds
};

class Recorder::Queue : public SoundThread {
 public:
  explicit Queue(const SoundOptions& options)
      : SoundThread(SoundDirection::kCapture, options),
        ring_(samples_in(options.buffer, options)) {}

  size_t read(std::span<float> samples) {
    check_whole_frames(samples.size(), options_.channels);
    const std::lock_guard turn(turn_);
    size_t filled = 0;
    while (filled < samples.size() && wait_until([&] { return ring_.size() > 0; })) {
      const size_t count = std::min(ring_.size(), samples.size() - filled);
      ring_.peek(samples.subspan(filled, count));
      ring_.drop_before(ring_.begin() + count);
      filled += count;
    }
    return filled;
  }

  double queued_seconds() const { return seconds_of(ring_.size()); }

 private:
  Step step() override {
    const std::span<float> samples = record();
    if (samples.empty()) return Step::kWaiting;
    const bool lost = ring_.push(samples) < samples.size();
    if (lost && !losing_) ++glitches_;
    losing_ = lost;
    return Step::kMoved;
  }

  SampleRing ring_;
  std::mutex turn_;  // between readers
  bool losing_ = false;
};

std::vector<SoundDevice> list_sound_devices() {
  if constexpr (kHasDrivers) {
    std::optional<std::vector<SoundDevice>> served = list_pulse_devices();
    return served ? std::move(*served) : list_alsa_devices();
  } else {
    return {};
  }
}

SoundStream::SoundStream(SoundDirection direction, const SoundOptions& options, Callback callback)
    : thread_(std::make_shared<CallbackThread>(direction, options, std::move(callback))) {}
SoundStream::~SoundStream() { stop(); }
void SoundStream::start() { thread_->start(); }
void SoundStream::stop() { thread_->stop(); }
bool SoundStream::running() const { return thread_->running(); }
int64_t SoundStream::glitches() const { return thread_->glitches(); }

void SoundStream::wait() {
  if (on_audio_thread) {
    fail(ErrorCode::kInvalidArgument, "a sound callback cannot wait for a stream to end");
  }
  thread_->wait_until([] { return false; });
}

Player::Player(const SoundOptions& options) : queue_(std::make_shared<Queue>(options)) {
  queue_->start();
}
Player::~Player() { stop(); }
void Player::stop() { queue_->stop(); }
bool Player::write(std::span<const float> samples) { return queue_->write(samples); }
bool Player::write(std::span<const int16_t> samples) { return write(from_pcm16(samples)); }
bool Player::drain() { return queue_->drain(); }
void Player::clear() { queue_->clear(); }
int64_t Player::underruns() const { return queue_->glitches(); }
double Player::queued_seconds() const { return queue_->queued_seconds(); }

Recorder::Recorder(const SoundOptions& options) : queue_(std::make_shared<Queue>(options)) {
  queue_->start();
}
Recorder::~Recorder() { stop(); }
size_t Recorder::read(std::span<float> samples) { return queue_->read(samples); }
void Recorder::stop() { queue_->stop(); }
int64_t Recorder::overruns() const { return queue_->glitches(); }
double Recorder::queued_seconds() const { return queue_->queued_seconds(); }

}  // namespace linnet
