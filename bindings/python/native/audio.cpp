#include "linnet/audio.h"

#include "arrays.h"
#include "parts.h"
#include "values.h"

namespace linnet::python {
namespace {

// ---- Files and devices. Sound is [frames, channels].

int32_t channels_of(const Samples& sound) { return static_cast<int32_t>(sound.shape(1)); }

// The sound and its rate. `source` is a path, or with `in_memory`, a file's bytes.
nb::tuple read_audio(const nb::bytes& source, bool in_memory, const nb::dict& given) {
  Options options(given);
  linnet_audio_read_options settings = LINNET_AUDIO_READ_OPTIONS_INIT;
  options.read("sample_rate", settings.sample_rate);
  options.read("mono", settings.mono);
  const char* data = in_memory ? source.c_str() : text_of(source, "the path");
  const size_t size = source.size();
  int32_t rate = 0;
  const nb::object sound = array_from([&](linnet_tensor** result) {
    return in_memory ? linnet_audio_decode(data, size, &settings, &rate, result)
                     : linnet_audio_read(data, &settings, &rate, result);
  });
  return nb::make_tuple(sound, rate);
}

// To the option `path`; without one, it gives the bytes.
nb::object write_audio(const Samples& sound, int32_t rate, const nb::dict& given) {
  Options options(given);
  linnet_audio_write_options settings = LINNET_AUDIO_WRITE_OPTIONS_INIT;
  const char* path = nullptr;
  options.read("path", path);
  options.choose("format", settings.format, {"wav", "raw", "flac", "opus", "mp3"},
                 LINNET_AUDIO_FORMAT_WAV);
  options.choose("sample_type", settings.sample_type, {"pcm16", "pcm24", "float"});
  options.read("bitrate", settings.bitrate);
  const int32_t channels = channels_of(sound);
  if (path == nullptr) {
    return array_from([&](linnet_tensor** bytes) {
      return linnet_audio_encode(sound.data(), sound.size(), rate, channels, &settings, bytes);
    });
  }
  call([&] {
    return linnet_audio_write(path, sound.data(), sound.size(), rate, channels, &settings);
  });
  return nb::none();
}

nb::object resample(const Samples& sound, int32_t from_rate, int32_t to_rate) {
  return array_from([&](linnet_tensor** result) {
    return linnet_audio_resample(sound.data(), sound.size(), from_rate, to_rate, channels_of(sound),
                                 result);
  });
}

class Player {
 public:
  // A short buffer keeps each wait short, and so lets Ctrl-C through.
  Player(int32_t rate, int32_t channels, const nb::dict& given) {
    Options options(given);
    linnet_sound_options settings = LINNET_SOUND_OPTIONS_INIT;
    settings.buffer_seconds = 0.25;
    options.read("device", settings.device);
    call([&] { return linnet_player_create(rate, channels, &settings, handle_.out()); });
  }

  void write(const Samples& sound) const {
    linnet_player* player = handle_.get();
    call([&] { return linnet_player_write(player, sound.data(), sound.size()); });
  }

  void drain() const {
    linnet_player* player = handle_.get();
    call([&] { return linnet_player_drain(player); });
  }

  void close() { handle_ = {}; }

 private:
  Handle<linnet_player, linnet_player_destroy> handle_;
};

// ---- Spectra

linnet_stft_options read_stft(Options& options) {
  linnet_stft_options settings = LINNET_STFT_OPTIONS_INIT;
  options.read("n_fft", settings.size);
  options.read("hop_length", settings.hop);
  options.read("win_length", settings.window_size);
  options.choose("window", settings.window, {"hann", "hamming", "blackman", "rectangular"});
  options.read("padding", settings.padding);
  options.choose("pad_mode", settings.pad_mode, {"constant", "reflect", "edge"});
  options.read("normalized", settings.normalized);
  return settings;
}

class Stft {
 public:
  explicit Stft(const nb::dict& given) {
    Options options(given);
    const linnet_stft_options settings = read_stft(options);
    options.finish();
    call([&] { return linnet_stft_create(&settings, handle_.out()); });
  }

  nb::object forward(const Samples& signal) const {
    return apply(linnet_stft_forward, signal.data(), signal.size());
  }

  nb::object magnitudes(const Samples& signal, double power) const {
    return apply(linnet_stft_magnitudes, signal.data(), signal.size(), power);
  }

  nb::object inverse(nb::handle given, size_t length) const {
    const Borrowed spectrum(given, LINNET_DTYPE_F32, "the argument", "spectrum");
    return apply(linnet_stft_inverse, spectrum.get(), length);
  }

  nb::object griffin_lim(nb::handle given, const nb::dict& given_options) const {
    const Borrowed magnitudes(given, LINNET_DTYPE_F32, "the argument", "magnitudes");
    Options options(given_options);
    linnet_griffin_lim_options settings = LINNET_GRIFFIN_LIM_OPTIONS_INIT;
    options.read("iterations", settings.iterations);
    options.read("momentum", settings.momentum);
    options.read("seed", settings.seed);
    return apply(linnet_stft_griffin_lim, magnitudes.get(), &settings);
  }

 private:
  template <typename Function, typename... Args>
  nb::object apply(Function function, Args... args) const {
    const linnet_stft* stft = handle_.get();
    return array_from([&](linnet_tensor** result) { return function(stft, args..., result); });
  }

  Handle<linnet_stft, linnet_stft_destroy> handle_;
};

class Mel {
 public:
  Mel(int32_t rate, const nb::dict& given) {
    Options options(given);
    const linnet_stft_options frames = read_stft(options);
    linnet_mel_options settings = LINNET_MEL_OPTIONS_INIT;
    options.read("n_mels", settings.bands);
    options.read("fmin", settings.low_hz);
    options.read("fmax", settings.high_hz);
    options.choose("scale", settings.scale, {"slaney", "htk"});
    options.choose("norm", settings.norm, {"slaney", "none"});
    options.read("power", settings.power);
    options.choose("log", settings.log, {"none", "natural", "log10", "db"});
    options.read("log_floor", settings.log_floor);
    options.read("log_range", settings.log_range);
    options.finish();
    call([&] { return linnet_mel_create(rate, &frames, &settings, handle_.out()); });
  }

  nb::object filters() const { return apply(linnet_mel_filterbank); }

  nb::object forward(const Samples& signal) const {
    return apply(linnet_mel_forward, signal.data(), signal.size());
  }

  nb::object inverse(nb::handle given) const {
    const Borrowed spectrogram(given, LINNET_DTYPE_F32, "the argument", "spectrogram");
    return apply(linnet_mel_inverse, spectrogram.get());
  }

 private:
  template <typename Function, typename... Args>
  nb::object apply(Function function, Args... args) const {
    const linnet_mel* mel = handle_.get();
    return array_from([&](linnet_tensor** result) { return function(mel, args..., result); });
  }

  Handle<linnet_mel, linnet_mel_destroy> handle_;
};

}  // namespace

void add_audio(nb::module_& module) {
  module.def("read_audio", read_audio);
  module.def("write_audio", write_audio);
  module.def("resample", resample);
  nb::class_<Player>(module, "Player")
      .def(nb::init<int32_t, int32_t, const nb::dict&>())
      .def("write", &Player::write)
      .def("drain", &Player::drain)
      .def("close", &Player::close);
  nb::class_<Stft>(module, "Stft")
      .def(nb::init<const nb::dict&>())
      .def("forward", &Stft::forward)
      .def("magnitudes", &Stft::magnitudes)
      .def("inverse", &Stft::inverse)
      .def("griffin_lim", &Stft::griffin_lim);
  nb::class_<Mel>(module, "Mel")
      .def(nb::init<int32_t, const nb::dict&>())
      .def("filters", &Mel::filters)
      .def("forward", &Mel::forward)
      .def("inverse", &Mel::inverse);
}

}  // namespace linnet::python
