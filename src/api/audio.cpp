// The files, resampling, spectra and plots of linnet/audio.h.
#include "linnet/audio.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <optional>

#include "api/arguments.h"
#include "api/guard.h"
#include "api/handles.h"
#include "api/sole_use.h"
#include "api/spectra.h"
#include "api/tensors.h"
#include "audio/audio_reader.h"
#include "audio/audio_writer.h"
#include "audio/pcm.h"
#include "audio/plot.h"
#include "audio/resampler.h"

namespace linnet::api {
namespace {

// The internal enums list their values in the order of the public ones.
template <typename Enum>
Enum enum_from(int value, Enum last, std::string_view name) {
  if (value < 0 || value > static_cast<int>(last)) {
    fail(ErrorCode::kInvalidArgument, "{} is {}, which is none of its constants", name, value);
  }
  return static_cast<Enum>(value);
}

std::span<const float> samples_argument(const float* samples, size_t count) {
  return array_argument(samples, count, "samples");
}

// Moves the elements into a tensor, whose size along `open_axis` is what the others leave.
template <typename T>
linnet_tensor* tensor_of(std::vector<T> values, std::vector<int64_t> sizes, size_t open_axis) {
  const DType dtype = std::is_same_v<T, std::byte> ? DType::kU8 : DType::kF32;
  auto left = static_cast<int64_t>(values.size() * sizeof(T) / size_of(dtype));
  sizes.insert(sizes.begin() + static_cast<ptrdiff_t>(open_axis), 1);
  for (const int64_t size : sizes) left /= size;
  sizes[open_axis] = left;
  const Shape shape(sizes);
  if (values.empty()) return new_tensor_handle(Tensor(dtype, shape));
  const auto owner = std::make_shared<std::vector<T>>(std::move(values));
  return new_tensor_handle(Tensor({dtype, shape, owner->data()}, owner));
}

linnet_tensor* sound_tensor(std::vector<float> samples, int channels = 1) {
  return tensor_of(std::move(samples), {channels}, 0);
}

linnet_tensor* matrix_tensor(std::vector<float> values, int rows) {
  return tensor_of(std::move(values), {rows}, 1);
}

// Float32 of [rows, frames], or of [rows, frames, 2], after any axes of size 1.
Tensor frames_argument(const linnet_tensor* handle, std::string_view name, int rows,
                       bool is_complex = false) {
  Tensor tensor = dense_tensor(handle, name);
  const Shape& shape = tensor.shape;
  const int first = static_cast<int>(shape.rank()) - (is_complex ? 3 : 2);
  bool fits = tensor.dtype == DType::kF32 && first >= 0 && shape[first] == rows &&
              (!is_complex || shape[first + 2] == 2);
  for (int axis = 0; axis < first; ++axis) fits = fits && shape[axis] == 1;
  if (!fits) {
    fail(ErrorCode::kInvalidArgument, "{} is {}, but must be float32[{}, frames{}]", name,
         tensor.describe(), rows, is_complex ? ", 2" : "");
  }
  return tensor;
}

template <typename Reader>
void read_with(Reader reader, const linnet_audio_read_options* options, int32_t* sample_rate,
               linnet_tensor** sound) {
  if (sound != nullptr) *sound = nullptr;
  int32_t& rate = result_argument(sample_rate, "sample_rate");
  linnet_tensor*& result = result_argument(sound, "sound");
  const auto given = read_options(options, LINNET_AUDIO_READ_OPTIONS_INIT);
  Sound decoded = reader(ReadOptions{given.sample_rate, given.mono, given.allow_truncated});
  result = sound_tensor(std::move(decoded.samples), decoded.channels);
  rate = decoded.sample_rate;
}

AudioEncoding encoding_of(const linnet_audio_write_options* options, int sample_rate, int channels,
                          std::string_view path = {}) {
  const auto given = read_options(options, LINNET_AUDIO_WRITE_OPTIONS_INIT);
  check_between("format", given.format, LINNET_AUDIO_FORMAT_AUTO, LINNET_AUDIO_FORMAT_MP3);
  check_between("bitrate", static_cast<double>(given.bitrate), 0, INT32_MAX);
  return {.format = given.format == LINNET_AUDIO_FORMAT_AUTO
                        ? audio_format_of(path)
                        : static_cast<AudioFormat>(given.format - LINNET_AUDIO_FORMAT_WAV),
          .sample_rate = sample_rate,
          .channels = channels,
          .sample_type = enum_from(given.sample_type, SampleType::kFloat, "sample_type"),
          .bitrate = static_cast<int>(given.bitrate)};
}

class WriterObject {
 public:
  using Handle = linnet_audio_writer;
  static constexpr std::string_view kKind = "audio writer";

  WriterObject(std::string_view path, const AudioEncoding& encoding)
      : file_(std::in_place, path), writer_(ByteSink::of(*file_), encoding) {}
  WriterObject(ByteSink sink, const AudioEncoding& encoding) : writer_(std::move(sink), encoding) {}

  template <typename Sample>
  void write(std::span<const Sample> samples) {
    const SoleUse use(is_busy_, kBusy);
    writer_.write(samples);
  }

  void finish() {
    const SoleUse use(is_busy_, kBusy);
    writer_.finish();
    if (file_) file_->commit();
  }

 private:
  static constexpr std::string_view kBusy = "the audio writer is in use by another call";

  std::atomic<bool> is_busy_ = false;
  std::optional<OutputFile> file_;
  AudioWriter writer_;
};

struct ResamplerObject {
  using Handle = linnet_resampler;
  static constexpr std::string_view kKind = "resampler";

  ResamplerObject(int from_rate, int to_rate, int channel_count)
      : resampler(from_rate, to_rate, channel_count), channels(channel_count) {}

  std::mutex mutex;
  Resampler resampler;
  int channels;
};

struct StftObject : Stft {
  using Handle = linnet_stft;
  static constexpr std::string_view kKind = "STFT";
  using Stft::Stft;
};

struct MelObject : MelSpectrogram {
  using Handle = linnet_mel;
  static constexpr std::string_view kKind = "mel filterbank";
  using MelSpectrogram::MelSpectrogram;
};

struct PlotObject {
  using Handle = linnet_audio_plot;
  static constexpr std::string_view kKind = "audio plot";

  explicit PlotObject(int sample_rate) : plot(sample_rate) {}

  std::vector<std::byte> png() {
    const std::lock_guard lock(mutex);
    return plot.png();
  }

  std::mutex mutex;
  AudioPlot plot;
};

StftOptions stft_options_of(const linnet_stft_options* options, std::string_view name) {
  const auto given = read_options(options, LINNET_STFT_OPTIONS_INIT, name);
  StftOptions result = {.size = given.size,
                        .hop = given.hop,
                        .window_size = given.window_size,
                        .window = enum_from(given.window, Window::kRectangular, "window"),
                        .pad_mode = enum_from(given.pad_mode, PadMode::kEdge, "pad_mode"),
                        .normalized = given.normalized};
  if (given.padding != LINNET_PADDING_CENTER) result.padding = given.padding;
  if (given.custom_window != nullptr) {
    const int count = given.window_size != 0 ? given.window_size : given.size;
    check_between("the size of the window", count, 1, std::min(given.size, StftOptions::kMaxSize));
    result.custom_window.assign(given.custom_window, given.custom_window + count);
  }
  return result;
}

MelOptions mel_options_of(const linnet_mel_options* options, int sample_rate) {
  const auto given = read_options(options, LINNET_MEL_OPTIONS_INIT);
  return {.sample_rate = sample_rate,
          .bands = given.bands,
          .low_hz = given.low_hz,
          .high_hz = given.high_hz,
          .scale = enum_from(given.scale, MelScale::kHtk, "scale"),
          .norm = enum_from(given.norm, MelNorm::kNone, "norm"),
          .power = given.power,
          .log = enum_from(given.log, MelLog::kDecibels, "log"),
          .log_floor = given.log_floor,
          .log_range = given.log_range};
}

}  // namespace

std::shared_ptr<const MelSpectrogram> mel_of(const linnet_mel* handle) {
  return lookup<MelObject>(handle, "mel");
}

GriffinLimOptions griffin_lim_options(const linnet_griffin_lim_options* options) {
  const auto given = read_options(options, LINNET_GRIFFIN_LIM_OPTIONS_INIT);
  return {.iterations = given.iterations,
          .momentum = given.momentum,
          .random_phase = !given.zero_phase,
          .seed = given.seed};
}

}  // namespace linnet::api

using namespace linnet;       // NOLINT(google-build-using-namespace)
using namespace linnet::api;  // NOLINT(google-build-using-namespace)

linnet_status linnet_audio_read(const char* path, const linnet_audio_read_options* options,
                                int32_t* sample_rate, linnet_tensor** sound) {
  const auto reader = [&](const ReadOptions& how) {
    return read_audio(text_argument(path, "path"), how);
  };
  return guarded(__func__, [&] { read_with(reader, options, sample_rate, sound); });
}

linnet_status linnet_audio_decode(const void* data, size_t bytes,
                                  const linnet_audio_read_options* options, int32_t* sample_rate,
                                  linnet_tensor** sound) {
  const auto reader = [&](const ReadOptions& how) {
    return decode_audio(array_argument(static_cast<const std::byte*>(data), bytes, "data"),
                        "the audio in memory", how);
  };
  return guarded(__func__, [&] { read_with(reader, options, sample_rate, sound); });
}

linnet_status linnet_audio_write(const char* path, const float* samples, size_t count,
                                 int32_t sample_rate, int32_t channels,
                                 const linnet_audio_write_options* options) {
  return guarded(__func__, [&] {
    const std::string_view name = text_argument(path, "path");
    WriterObject writer(name, encoding_of(options, sample_rate, channels, name));
    writer.write(samples_argument(samples, count));
    writer.finish();
  });
}

linnet_status linnet_audio_encode(const float* samples, size_t count, int32_t sample_rate,
                                  int32_t channels, const linnet_audio_write_options* options,
                                  linnet_tensor** bytes) {
  return guarded(__func__, [&] {
    linnet_tensor*& result = result_argument(bytes, "bytes");
    std::vector<std::byte> memory;
    AudioWriter writer(ByteSink::of(memory), encoding_of(options, sample_rate, channels));
    writer.write(samples_argument(samples, count));
    writer.finish();
    result = tensor_of(std::move(memory), {}, 0);
  });
}

linnet_status linnet_audio_writer_create(const char* path, int32_t sample_rate, int32_t channels,
                                         const linnet_audio_write_options* options,
                                         linnet_audio_writer** writer) {
  return guarded(__func__, [&] {
    linnet_audio_writer*& result = result_argument(writer, "writer");
    const std::string_view name = text_argument(path, "path");
    result = publish(
        std::make_shared<WriterObject>(name, encoding_of(options, sample_rate, channels, name)));
  });
}

linnet_status linnet_audio_writer_create_stream(int32_t sample_rate, int32_t channels,
                                                const linnet_audio_write_options* options,
                                                linnet_bytes_callback callback, void* user,
                                                linnet_release_callback release,
                                                linnet_audio_writer** writer) {
  return guarded(__func__, [&] {
    linnet_audio_writer*& result = result_argument(writer, "writer");
    required(callback, "callback");
    const auto data = std::make_shared<UserData>(user);
    const auto append = [callback, data](std::span<const std::byte> bytes) {
      call_back("the writer's callback", callback, bytes.data(), bytes.size(), data->get());
    };
    result = publish(std::make_shared<WriterObject>(ByteSink{.append = append},
                                                    encoding_of(options, sample_rate, channels)));
    data->adopt(release);
  });
}

linnet_status linnet_audio_writer_write(linnet_audio_writer* writer, const float* samples,
                                        size_t count) {
  return guarded(__func__,
                 [&] { lookup<WriterObject>(writer)->write(samples_argument(samples, count)); });
}

linnet_status linnet_audio_writer_write_pcm16(linnet_audio_writer* writer, const int16_t* samples,
                                              size_t count) {
  return guarded(__func__, [&] {
    lookup<WriterObject>(writer)->write(array_argument(samples, count, "samples"));
  });
}

linnet_status linnet_audio_writer_finish(linnet_audio_writer* writer) {
  return guarded(__func__, [&] { lookup<WriterObject>(writer)->finish(); });
}

linnet_status linnet_audio_writer_destroy(linnet_audio_writer* writer) {
  return guarded(__func__, [&] { retire<WriterObject>(writer); });
}

linnet_status linnet_audio_resample(const float* samples, size_t count, int32_t from_rate,
                                    int32_t to_rate, int32_t channels, linnet_tensor** sound) {
  return guarded(__func__, [&] {
    linnet_tensor*& result = result_argument(sound, "sound");
    result = sound_tensor(resample(samples_argument(samples, count), from_rate, to_rate, channels),
                          channels);
  });
}

linnet_status linnet_resampler_create(int32_t from_rate, int32_t to_rate, int32_t channels,
                                      linnet_resampler** resampler) {
  return guarded(__func__, [&] {
    linnet_resampler*& result = result_argument(resampler, "resampler");
    result = publish(std::make_shared<ResamplerObject>(from_rate, to_rate, channels));
  });
}

linnet_status linnet_resampler_process(linnet_resampler* resampler, const float* samples,
                                       size_t count, linnet_tensor** sound) {
  return guarded(__func__, [&] {
    linnet_tensor*& result = result_argument(sound, "sound");
    const auto object = lookup<ResamplerObject>(resampler);
    const std::lock_guard lock(object->mutex);
    std::vector<float> output;
    object->resampler.process(samples_argument(samples, count), output);
    result = sound_tensor(std::move(output), object->channels);
  });
}

linnet_status linnet_resampler_finish(linnet_resampler* resampler, linnet_tensor** sound) {
  return guarded(__func__, [&] {
    linnet_tensor*& result = result_argument(sound, "sound");
    const auto object = lookup<ResamplerObject>(resampler);
    const std::lock_guard lock(object->mutex);
    std::vector<float> output;
    object->resampler.finish(output);
    result = sound_tensor(std::move(output), object->channels);
  });
}

linnet_status linnet_resampler_destroy(linnet_resampler* resampler) {
  return guarded(__func__, [&] { retire<ResamplerObject>(resampler); });
}

linnet_status linnet_stft_create(const linnet_stft_options* options, linnet_stft** stft) {
  return guarded(__func__, [&] {
    linnet_stft*& result = result_argument(stft, "stft");
    result = publish(std::make_shared<StftObject>(stft_options_of(options, "options")));
  });
}

linnet_status linnet_stft_destroy(linnet_stft* stft) {
  return guarded(__func__, [&] { retire<StftObject>(stft); });
}

linnet_status linnet_stft_forward(const linnet_stft* stft, const float* samples, size_t count,
                                  linnet_tensor** spectrum) {
  return guarded(__func__, [&] {
    linnet_tensor*& result = result_argument(spectrum, "spectrum");
    const auto object = lookup<StftObject>(stft);
    result = tensor_of(object->forward(samples_argument(samples, count)), {object->bins(), 2}, 1);
  });
}

linnet_status linnet_stft_magnitudes(const linnet_stft* stft, const float* samples, size_t count,
                                     double power, linnet_tensor** magnitudes) {
  return guarded(__func__, [&] {
    linnet_tensor*& result = result_argument(magnitudes, "magnitudes");
    const auto object = lookup<StftObject>(stft);
    result =
        matrix_tensor(object->magnitudes(samples_argument(samples, count), power), object->bins());
  });
}

linnet_status linnet_stft_inverse(const linnet_stft* stft, const linnet_tensor* spectrum,
                                  size_t length, linnet_tensor** sound) {
  return guarded(__func__, [&] {
    linnet_tensor*& result = result_argument(sound, "sound");
    const auto object = lookup<StftObject>(stft);
    const Tensor input = frames_argument(spectrum, "spectrum", object->bins(), true);
    const std::span values(input.as<const std::complex<float>>(), input.elements() / 2);
    std::optional<int64_t> wanted;
    if (length != 0) wanted = std::min<uint64_t>(length, INT64_MAX);
    result = sound_tensor(object->inverse(values, wanted));
  });
}

linnet_status linnet_stft_griffin_lim(const linnet_stft* stft, const linnet_tensor* magnitudes,
                                      const linnet_griffin_lim_options* options,
                                      linnet_tensor** sound) {
  return guarded(__func__, [&] {
    linnet_tensor*& result = result_argument(sound, "sound");
    const auto object = lookup<StftObject>(stft);
    const Tensor input = frames_argument(magnitudes, "magnitudes", object->bins());
    result = sound_tensor(object->griffin_lim(input.span<float>(), griffin_lim_options(options)));
  });
}

linnet_status linnet_mel_create(int32_t sample_rate, const linnet_stft_options* stft_options,
                                const linnet_mel_options* options, linnet_mel** mel) {
  return guarded(__func__, [&] {
    linnet_mel*& result = result_argument(mel, "mel");
    result = publish(std::make_shared<MelObject>(stft_options_of(stft_options, "stft_options"),
                                                 mel_options_of(options, sample_rate)));
  });
}

linnet_status linnet_mel_destroy(linnet_mel* mel) {
  return guarded(__func__, [&] { retire<MelObject>(mel); });
}

linnet_status linnet_mel_filterbank(const linnet_mel* mel, linnet_tensor** filterbank) {
  return guarded(__func__, [&] {
    linnet_tensor*& result = result_argument(filterbank, "filterbank");
    const auto object = mel_of(mel);
    result = matrix_tensor(object->filterbank(), object->bands());
  });
}

linnet_status linnet_mel_forward(const linnet_mel* mel, const float* samples, size_t count,
                                 linnet_tensor** spectrogram) {
  return guarded(__func__, [&] {
    linnet_tensor*& result = result_argument(spectrogram, "spectrogram");
    const auto object = mel_of(mel);
    result = matrix_tensor(object->forward(samples_argument(samples, count)), object->bands());
  });
}

linnet_status linnet_mel_inverse(const linnet_mel* mel, const linnet_tensor* spectrogram,
                                 linnet_tensor** magnitudes) {
  return guarded(__func__, [&] {
    linnet_tensor*& result = result_argument(magnitudes, "magnitudes");
    const auto object = mel_of(mel);
    const Tensor input = frames_argument(spectrogram, "spectrogram", object->bands());
    result = matrix_tensor(object->to_magnitudes(input.span<float>()), object->stft().bins());
  });
}

linnet_status linnet_audio_plot_create(int32_t sample_rate, linnet_audio_plot** plot) {
  return guarded(__func__, [&] {
    linnet_audio_plot*& result = result_argument(plot, "plot");
    result = publish(std::make_shared<PlotObject>(sample_rate));
  });
}

linnet_status linnet_audio_plot_destroy(linnet_audio_plot* plot) {
  return guarded(__func__, [&] { retire<PlotObject>(plot); });
}

linnet_status linnet_audio_plot_add(linnet_audio_plot* plot, const float* samples, size_t count) {
  return guarded(__func__, [&] {
    const auto object = lookup<PlotObject>(plot);
    const std::lock_guard lock(object->mutex);
    object->plot.add(samples_argument(samples, count));
  });
}

linnet_status linnet_audio_plot_write(const linnet_audio_plot* plot, const char* path) {
  return guarded(__func__, [&] {
    const std::vector<std::byte> png = lookup<PlotObject>(plot)->png();
    OutputFile file(text_argument(path, "path"));
    file.write(png);
    file.commit();
  });
}

linnet_status linnet_audio_plot_encode(const linnet_audio_plot* plot, linnet_tensor** bytes) {
  return guarded(__func__, [&] {
    linnet_tensor*& result = result_argument(bytes, "bytes");
    result = tensor_of(lookup<PlotObject>(plot)->png(), {}, 0);
  });
}
