// Playback and capture. Each object has an audio thread, on which this code takes no lock and
// allocates nothing. A device that is absent, vanishes or stalls for five seconds gives an Error
// with kHardware, from the constructor or from every later call that would wait.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "audio/sound_device.h"

namespace linnet {

class SoundThread;

// Calls a function on the audio thread, with interleaved samples to fill (zeroed) or to use.
class SoundStream {
 public:
  // Returning false ends the stream, once those samples have been played.
  using Callback = std::function<bool(std::span<float> samples)>;

  SoundStream(SoundDirection direction, const SoundOptions& options, Callback callback);
  ~SoundStream();  // stops

  void start();  // once

  // Ends the stream at once. No call starts after this, and on any other thread than the
  // callback's, none is still running.
  void stop();
  // Waits while the stream runs. Not for a callback.
  void wait();
  bool running() const;      // throws if the device has failed
  int64_t glitches() const;  // times that the callback was too late

 private:
  std::shared_ptr<SoundThread> thread_;
};

// Plays what is written to it. Any thread may call any function. Destroying it cuts the sound off.
class Player {
 public:
  explicit Player(const SoundOptions& options);
  ~Player();

  // Queues whole frames, waiting while the buffer is full. False if clear() cut it short.
  bool write(std::span<const float> samples);
  bool write(std::span<const int16_t> samples);

  // Waits until all has been played. False if clear() cut it short.
  bool drain();

  // Drops all that is queued, in the device too, and does not wait. Later writes play as usual.
  void clear();

  // Closes the device. Writes and drains return false from now on.
  void stop();

  // Times that the sound ran out and then went on, with no drain() or clear() between.
  int64_t underruns() const;
  // How long the sound will last with no more writes, to within about half of the latency.
  double queued_seconds() const;

 private:
  class Queue;
  std::shared_ptr<Queue> queue_;
};

// Records from the moment that it is made. Any thread may call any function.
class Recorder {
 public:
  explicit Recorder(const SoundOptions& options);
  ~Recorder();

  // Waits until `samples` is full, and returns its size; or less, once stopped.
  size_t read(std::span<float> samples);

  // Ends the recording. What it holds can still be read.
  void stop();

  // Times that sound was lost because it was not read soon enough.
  int64_t overruns() const;
  double queued_seconds() const;  // what read() would give without waiting

 private:
  class Queue;
  std::shared_ptr<Queue> queue_;
};

}  // namespace linnet
