// Audio files, resampling, spectra, plots and sound devices. See linnet/audio.h.
#ifndef LINNET_CPP_AUDIO_HPP
#define LINNET_CPP_AUDIO_HPP

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "linnet/audio.h"
#include "linnet/cpp/base.hpp"
#include "linnet/cpp/tensor.hpp"

namespace linnet {
inline namespace v1 {

// An argument that borrows samples: {pointer, count}, a container of floats, or a dense tensor.
struct SampleView {
  SampleView(const float* samples, size_t size) : data(samples), count(size) {}
  // NOLINTBEGIN(google-explicit-constructor)
  SampleView(const Tensor& tensor) : SampleView(tensor.data<const float>(), tensor.size()) {
    const Shape shape = tensor.shape();
    if (shape.size() == 2 && shape[0] > 1) channels = shape[1];  // [1, n] may be mono
  }
  template <typename Container, typename = decltype(std::declval<const Container&>().data())>
  SampleView(const Container& samples) : SampleView(samples.data(), samples.size()) {}
  // NOLINTEND(google-explicit-constructor)

  // The samples, for a call that takes them as that many channels. Throws if they have another.
  const float* data_for(int32_t wanted) const {
    if (channels == 0 || channels == wanted) return data;
    throw Error(LINNET_ERROR_INVALID_ARGUMENT, "the sound has " + std::to_string(channels) +
                                                   " channels, but this call takes " +
                                                   std::to_string(wanted));
  }

  const float* data;
  size_t count;
  int64_t channels = 0;  // known only for a tensor of [frames, channels]
};

struct Sound {
  int32_t sample_rate = 0;
  Tensor samples;  // [frames, channels]

  int32_t channels() const { return static_cast<int32_t>(samples.shape()[1]); }
};

inline Sound read_audio(const std::string& path,
                        const linnet_audio_read_options& options = LINNET_AUDIO_READ_OPTIONS_INIT) {
  Sound sound;
  sound.samples = Tensor::made_by(linnet_audio_read, path.c_str(), &options, &sound.sample_rate);
  return sound;
}

inline Sound decode_audio(
    const void* data, size_t bytes,
    const linnet_audio_read_options& options = LINNET_AUDIO_READ_OPTIONS_INIT) {
  Sound sound;
  sound.samples = Tensor::made_by(linnet_audio_decode, data, bytes, &options, &sound.sample_rate);
  return sound;
}

inline void write_audio(
    const std::string& path, SampleView samples, int32_t sample_rate, int32_t channels = 1,
    const linnet_audio_write_options& options = LINNET_AUDIO_WRITE_OPTIONS_INIT) {
  check(linnet_audio_write(path.c_str(), samples.data_for(channels), samples.count, sample_rate,
                           channels, &options));
}

inline std::vector<uint8_t> encode_audio(
    SampleView samples, int32_t sample_rate, int32_t channels = 1,
    const linnet_audio_write_options& options = LINNET_AUDIO_WRITE_OPTIONS_INIT) {
  return Tensor::made_by(linnet_audio_encode, samples.data_for(channels), samples.count,
                         sample_rate, channels, &options)
      .to_vector<uint8_t>();
}

class AudioWriter : public Handle<linnet_audio_writer, linnet_audio_writer_destroy> {
 public:
  using Handle::Handle;
  using Sink = std::function<void(std::string_view bytes)>;

  static AudioWriter to_file(
      const std::string& path, int32_t sample_rate, int32_t channels = 1,
      const linnet_audio_write_options& options = LINNET_AUDIO_WRITE_OPTIONS_INIT) {
    return AudioWriter(detail::result_of<linnet_audio_writer*>(
        linnet_audio_writer_create, path.c_str(), sample_rate, channels, &options));
  }

  // If `sink` throws, so does the call that gave it the bytes.
  static AudioWriter to_stream(
      Sink sink, int32_t sample_rate, int32_t channels = 1,
      const linnet_audio_write_options& options = LINNET_AUDIO_WRITE_OPTIONS_INIT) {
    const linnet_bytes_callback call = [](const void* data, size_t bytes, void* user) {
      return detail::shielded(
          [&] { (*static_cast<Sink*>(user))({static_cast<const char*>(data), bytes}); });
    };
    auto user = std::make_unique<Sink>(std::move(sink));
    AudioWriter writer(detail::result_of<linnet_audio_writer*>(
        linnet_audio_writer_create_stream, sample_rate, channels, &options, *user ? call : nullptr,
        user.get(), detail::delete_user<Sink>));
    std::ignore = user.release();
    return writer;
  }

  void write(SampleView samples) {
    check(linnet_audio_writer_write(get(), samples.data, samples.count));
  }
  void write_pcm16(const int16_t* samples, size_t count) {
    check(linnet_audio_writer_write_pcm16(get(), samples, count));
  }
  void finish() { check(linnet_audio_writer_finish(get())); }
};

inline Tensor resample(SampleView samples, int32_t from_rate, int32_t to_rate,
                       int32_t channels = 1) {
  return Tensor::made_by(linnet_audio_resample, samples.data_for(channels), samples.count,
                         from_rate, to_rate, channels);
}

class Resampler : public Handle<linnet_resampler, linnet_resampler_destroy> {
 public:
  using Handle::Handle;
  Resampler(int32_t from_rate, int32_t to_rate, int32_t channels = 1)
      : Handle(detail::result_of<linnet_resampler*>(linnet_resampler_create, from_rate, to_rate,
                                                    channels)) {}

  Tensor process(SampleView samples) {
    return Tensor::made_by(linnet_resampler_process, get(), samples.data, samples.count);
  }
  Tensor finish() { return Tensor::made_by(linnet_resampler_finish, get()); }
};

class Stft : public Handle<linnet_stft, linnet_stft_destroy> {
 public:
  using Handle::Handle;
  explicit Stft(const linnet_stft_options& options = LINNET_STFT_OPTIONS_INIT)
      : Handle(detail::result_of<linnet_stft*>(linnet_stft_create, &options)) {}

  Tensor forward(SampleView samples) const {
    return Tensor::made_by(linnet_stft_forward, get(), samples.data_for(1), samples.count);
  }
  Tensor magnitudes(SampleView samples, double power = 1) const {
    return Tensor::made_by(linnet_stft_magnitudes, get(), samples.data_for(1), samples.count,
                           power);
  }
  Tensor inverse(const Tensor& spectrum, size_t length = 0) const {
    return Tensor::made_by(linnet_stft_inverse, get(), spectrum.get(), length);
  }
  Tensor griffin_lim(const Tensor& magnitudes, const linnet_griffin_lim_options& options =
                                                   LINNET_GRIFFIN_LIM_OPTIONS_INIT) const {
    return Tensor::made_by(linnet_stft_griffin_lim, get(), magnitudes.get(), &options);
  }
};

class Mel : public Handle<linnet_mel, linnet_mel_destroy> {
 public:
  using Handle::Handle;
  explicit Mel(int32_t sample_rate, const linnet_stft_options& stft = LINNET_STFT_OPTIONS_INIT,
               const linnet_mel_options& options = LINNET_MEL_OPTIONS_INIT)
      : Handle(detail::result_of<linnet_mel*>(linnet_mel_create, sample_rate, &stft, &options)) {}

  Tensor filterbank() const { return Tensor::made_by(linnet_mel_filterbank, get()); }
  Tensor forward(SampleView samples) const {
    return Tensor::made_by(linnet_mel_forward, get(), samples.data_for(1), samples.count);
  }
  Tensor inverse(const Tensor& spectrogram) const {
    return Tensor::made_by(linnet_mel_inverse, get(), spectrogram.get());
  }
};

class AudioPlot : public Handle<linnet_audio_plot, linnet_audio_plot_destroy> {
 public:
  using Handle::Handle;
  explicit AudioPlot(int32_t sample_rate)
      : Handle(detail::result_of<linnet_audio_plot*>(linnet_audio_plot_create, sample_rate)) {}

  void add(SampleView samples) {
    check(linnet_audio_plot_add(get(), samples.data_for(1), samples.count));
  }
  void write(const std::string& path) const { check(linnet_audio_plot_write(get(), path.c_str())); }
  std::vector<uint8_t> encode() const {
    return Tensor::made_by(linnet_audio_plot_encode, get()).to_vector<uint8_t>();
  }
};

struct SoundDevice {
  std::string id;
  std::string description;
  linnet_sound_direction direction = LINNET_SOUND_PLAYBACK;
  bool is_default = false;
};

inline std::vector<SoundDevice> sound_devices() {
  const Handle<linnet_sound_devices, linnet_sound_devices_destroy> list(
      detail::result_of<linnet_sound_devices*>(linnet_sound_devices_list));
  std::vector<SoundDevice> devices(
      detail::result_of<size_t>(linnet_sound_devices_count, list.get()));
  for (size_t i = 0; i < devices.size(); ++i) {
    const auto one =
        detail::struct_of<linnet_sound_device>(linnet_sound_devices_get, list.get(), i);
    devices[i] = {one.id, one.description, one.direction, one.is_default};
  }
  return devices;
}

class Player : public Handle<linnet_player, linnet_player_destroy> {
 public:
  using Handle::Handle;
  explicit Player(int32_t sample_rate, int32_t channels = 1,
                  const linnet_sound_options& options = LINNET_SOUND_OPTIONS_INIT)
      : Handle(detail::result_of<linnet_player*>(linnet_player_create, sample_rate, channels,
                                                 &options)) {}

  // These return false if clear() cut them short.
  bool write(SampleView samples) {
    return completed(linnet_player_write(get(), samples.data, samples.count));
  }
  bool write_pcm16(const int16_t* samples, size_t count) {
    return completed(linnet_player_write_pcm16(get(), samples, count));
  }
  bool drain() { return completed(linnet_player_drain(get())); }

  void clear() { check(linnet_player_clear(get())); }
  linnet_sound_statistics statistics() const {
    return detail::struct_of<linnet_sound_statistics>(linnet_player_get_statistics, get());
  }

 private:
  static bool completed(linnet_status status) {
    if (status != LINNET_CANCELLED) check(status);
    return status == LINNET_OK;
  }
};

class Recorder : public Handle<linnet_recorder, linnet_recorder_destroy> {
 public:
  using Handle::Handle;
  explicit Recorder(int32_t sample_rate, int32_t channels = 1,
                    const linnet_sound_options& options = LINNET_SOUND_OPTIONS_INIT)
      : Handle(detail::result_of<linnet_recorder*>(linnet_recorder_create, sample_rate, channels,
                                                   &options)) {}

  size_t read(float* samples, size_t count) {
    return detail::result_of<size_t>(linnet_recorder_read, get(), samples, count);
  }
  std::vector<float> read(size_t count) {
    std::vector<float> samples(count);
    samples.resize(read(samples.data(), count));
    return samples;
  }
  void stop() { check(linnet_recorder_stop(get())); }
  linnet_sound_statistics statistics() const {
    return detail::struct_of<linnet_sound_statistics>(linnet_recorder_get_statistics, get());
  }
};

class SoundStream : public Handle<linnet_sound_stream, linnet_sound_stream_destroy> {
 public:
  using Handle::Handle;
  // Returns whether to go on. If it throws, the stream ends and wait() throws.
  using Callback = std::function<bool(float* samples, size_t count)>;

  SoundStream(linnet_sound_direction direction, int32_t sample_rate, int32_t channels,
              Callback callback, const linnet_sound_options& options = LINNET_SOUND_OPTIONS_INIT) {
    const linnet_sound_callback call = [](float* samples, size_t count, void* user) {
      bool more = true;
      const linnet_status status =
          detail::shielded([&] { more = (*static_cast<Callback*>(user))(samples, count); });
      return more ? status : LINNET_CANCELLED;
    };
    auto user = std::make_unique<Callback>(std::move(callback));
    reset(detail::result_of<linnet_sound_stream*>(
        linnet_sound_stream_create, direction, sample_rate, channels, &options,
        *user ? call : nullptr, user.get(), detail::delete_user<Callback>));
    std::ignore = user.release();
  }

  void start() { check(linnet_sound_stream_start(get())); }
  void stop() { check(linnet_sound_stream_stop(get())); }
  void wait() { check(linnet_sound_stream_wait(get())); }
  bool is_running() const { return detail::result_of<bool>(linnet_sound_stream_is_running, get()); }
  linnet_sound_statistics statistics() const {
    return detail::struct_of<linnet_sound_statistics>(linnet_sound_stream_get_statistics, get());
  }
};

}  // namespace v1
}  // namespace linnet

#endif  // LINNET_CPP_AUDIO_HPP
