// ALSA, for machines with no sound server.
#include <alsa/asoundlib.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "audio/sound_port.h"
#include "base/error.h"
#include "base/library_function.h"

namespace linnet {
namespace {

struct Alsa {
  SharedLibrary library{{"libasound.so.2", "libasound.so"}, "libasound2"};
  LINNET_LIBRARY_FUNCTION(snd_device_name_free_hint);
  LINNET_LIBRARY_FUNCTION(snd_device_name_get_hint);
  LINNET_LIBRARY_FUNCTION(snd_device_name_hint);
  LINNET_LIBRARY_FUNCTION(snd_lib_error_set_local);
  LINNET_LIBRARY_FUNCTION(snd_pcm_avail);
  LINNET_LIBRARY_FUNCTION(snd_pcm_close);
  LINNET_LIBRARY_FUNCTION(snd_pcm_delay);
  LINNET_LIBRARY_FUNCTION(snd_pcm_drop);
  LINNET_LIBRARY_FUNCTION(snd_pcm_get_params);
  LINNET_LIBRARY_FUNCTION(snd_pcm_open);
  LINNET_LIBRARY_FUNCTION(snd_pcm_prepare);
  LINNET_LIBRARY_FUNCTION(snd_pcm_readi);
  LINNET_LIBRARY_FUNCTION(snd_pcm_set_params);
  LINNET_LIBRARY_FUNCTION(snd_pcm_start);
  LINNET_LIBRARY_FUNCTION(snd_pcm_sw_params);
  LINNET_LIBRARY_FUNCTION(snd_pcm_sw_params_current);
  LINNET_LIBRARY_FUNCTION(snd_pcm_sw_params_free);
  LINNET_LIBRARY_FUNCTION(snd_pcm_sw_params_get_boundary);
  LINNET_LIBRARY_FUNCTION(snd_pcm_sw_params_malloc);
  LINNET_LIBRARY_FUNCTION(snd_pcm_sw_params_set_silence_size);
  LINNET_LIBRARY_FUNCTION(snd_pcm_sw_params_set_start_threshold);
  LINNET_LIBRARY_FUNCTION(snd_pcm_writei);
  LINNET_LIBRARY_FUNCTION(snd_strerror);
};

const Alsa& api() {
  static const Alsa functions;
  return functions;
}

// While it lives, ALSA prints nothing for this thread.
class Quiet {
 public:
  Quiet() = default;
  ~Quiet() { api().snd_lib_error_set_local(outer_); }
  Quiet(const Quiet&) = delete;
  Quiet& operator=(const Quiet&) = delete;

 private:
  snd_local_error_handler_t outer_ = api().snd_lib_error_set_local(
      [](const char*, int, const char*, int, const char*, va_list) {});
};

void close_quietly(snd_pcm_t* pcm) {
  const Quiet quiet;
  api().snd_pcm_close(pcm);
}

class AlsaPort : public SoundPort {
 public:
  AlsaPort(const std::string& name, SoundDirection direction, const SoundOptions& options)
      : plays_(direction == SoundDirection::kPlayback), channels_(options.channels) {
    const Quiet quiet;
    snd_pcm_t* pcm = nullptr;
    int status = api().snd_pcm_open(&pcm, name.empty() ? "default" : name.c_str(),
                                    plays_ ? SND_PCM_STREAM_PLAYBACK : SND_PCM_STREAM_CAPTURE,
                                    SND_PCM_NONBLOCK);
    if (status < 0 && name.empty()) {
      fail(ErrorCode::kHardware,
           "there is no sound device: no PulseAudio or PipeWire server is running, and ALSA's "
           "default cannot be opened ({})",
           api().snd_strerror(status));
    }
    pcm_.reset(pcm);
    if (status >= 0) status = configure(options);
    if (status < 0) {
      fail(ErrorCode::kHardware,
           "cannot open the sound device alsa:{} ({}); `linnet devices --sound` lists them",
           name.empty() ? "default" : name, api().snd_strerror(status));
    }
    silence_.resize(period_ * channels_);
  }

  size_t available() override {
    const Quiet quiet;
    return std::min<size_t>(frames_of(api().snd_pcm_avail(pcm_.get())), capacity_) * channels_;
  }

  bool take_glitch() override { return std::exchange(glitch_, false); }

  size_t read(std::span<float> samples) override {
    const Quiet quiet;
    const size_t frames = samples.size() / channels_;
    return frames_of(api().snd_pcm_readi(pcm_.get(), samples.data(), frames)) * channels_;
  }

  size_t write(std::span<const float> samples) override {
    silence_owed_ = 2 * period_;
    return write_some(samples);
  }

  size_t unplayed() override {
    const Quiet quiet;
    snd_pcm_sframes_t frames = 0;
    if (!started_ || api().snd_pcm_delay(pcm_.get(), &frames) < 0) return 0;
    return std::max<snd_pcm_sframes_t>(frames, 0) * channels_;
  }

  // Plugins that resample or mix pass on only whole periods, so silence pushes the end through.
  bool finish() override {
    const size_t room = available();
    if (!started_) return true;
    if (silence_owed_ > 0) {
      const size_t count = std::min({room, silence_owed_ * channels_, silence_.size()});
      silence_owed_ -= write_some(std::span(silence_).first(count)) / channels_;
      return false;
    }
    // A plugin's delay is an estimate, so let half of the silence play.
    if (std::max<size_t>(unplayed(), capacity_ * channels_ - room) > period_ * channels_)
      return false;
    discard();
    return true;
  }

  void discard() override {
    const Quiet quiet;
    api().snd_pcm_drop(pcm_.get());
    check(restart());
  }

 private:
  int configure(const SoundOptions& options) {
    int status = api().snd_pcm_set_params(
        pcm_.get(), SND_PCM_FORMAT_FLOAT, SND_PCM_ACCESS_RW_INTERLEAVED, options.channels,
        options.sample_rate, /*soft_resample=*/1, static_cast<unsigned>(options.latency * 1e6));
    if (status >= 0) status = api().snd_pcm_get_params(pcm_.get(), &capacity_, &period_);
    if (status >= 0 && plays_) status = start_early_and_end_quietly();
    return status >= 0 ? restart() : status;
  }

  // Left alone, a device waits for a full buffer, and repeats old samples when it runs dry.
  int start_early_and_end_quietly() {
    snd_pcm_sw_params_t* settings = nullptr;
    if (api().snd_pcm_sw_params_malloc(&settings) < 0) return -ENOMEM;
    snd_pcm_uframes_t everything = 0;
    api().snd_pcm_sw_params_current(pcm_.get(), settings);
    api().snd_pcm_sw_params_get_boundary(settings, &everything);
    api().snd_pcm_sw_params_set_start_threshold(pcm_.get(), settings, 1);
    api().snd_pcm_sw_params_set_silence_size(pcm_.get(), settings, everything);
    const int status = api().snd_pcm_sw_params(pcm_.get(), settings);
    api().snd_pcm_sw_params_free(settings);
    return status;
  }

  int restart() {
    started_ = false;
    const int status = api().snd_pcm_prepare(pcm_.get());
    return status < 0 || plays_ ? status : api().snd_pcm_start(pcm_.get());
  }

  size_t write_some(std::span<const float> samples) {
    if (samples.empty()) return 0;
    const Quiet quiet;
    const size_t frames =
        frames_of(api().snd_pcm_writei(pcm_.get(), samples.data(), samples.size() / channels_));
    started_ = started_ || frames > 0;
    return frames * channels_;
  }

  // Recovers from what passes: running dry or over, and the machine's sleep.
  size_t frames_of(snd_pcm_sframes_t result) {
    if (result == -EPIPE || result == -ESTRPIPE) {
      glitch_ = true;
      check(restart());
    } else if (result != -EAGAIN && result != -EINTR) {
      check(result);
    }
    return std::max<snd_pcm_sframes_t>(result, 0);
  }

  static void check(snd_pcm_sframes_t status) {
    if (status >= 0) return;
    fail(ErrorCode::kHardware, "the sound device has gone ({})",
         api().snd_strerror(static_cast<int>(status)));
  }

  bool plays_;
  size_t channels_;
  std::unique_ptr<snd_pcm_t, void (*)(snd_pcm_t*)> pcm_{nullptr, close_quietly};
  snd_pcm_uframes_t capacity_ = 0;
  snd_pcm_uframes_t period_ = 0;
  std::vector<float> silence_;  // a period of it
  size_t silence_owed_ = 0;     // frames
  bool started_ = false;
  bool glitch_ = false;
};

std::string hint_field(const void* hint, const char* field) {
  const std::unique_ptr<char, void (*)(void*)> text(api().snd_device_name_get_hint(hint, field),
                                                    std::free);
  return text ? text.get() : "";
}

// The others take only the hardware's own formats, or are not devices.
bool converts_formats(std::string_view name) {
  return name == "default" || name.starts_with("default:") || name.starts_with("sysdefault") ||
         name.starts_with("plughw:");
}

}  // namespace

std::vector<SoundDevice> list_alsa_devices() {
  try {
    api();
  } catch (const Error&) {
    return {};
  }
  const Quiet quiet;
  void** hints = nullptr;
  if (api().snd_device_name_hint(-1, "pcm", &hints) < 0) return {};
  const std::unique_ptr<void*, int (*)(void**)> owner(hints, api().snd_device_name_free_hint);
  std::vector<SoundDevice> devices;
  for (; *hints != nullptr; ++hints) {
    const std::string name = hint_field(*hints, "NAME");
    if (!converts_formats(name)) continue;
    std::string description = hint_field(*hints, "DESC");
    std::ranges::replace(description, '\n', ' ');
    const std::string only = hint_field(*hints, "IOID");
    for (const SoundDirection direction : {SoundDirection::kPlayback, SoundDirection::kCapture}) {
      if (only == (direction == SoundDirection::kPlayback ? "Input" : "Output")) continue;
      devices.push_back({"alsa:" + name, description, direction, name == "default"});
    }
  }
  return devices;
}

std::unique_ptr<SoundPort> open_alsa(const std::string& name, SoundDirection direction,
                                     const SoundOptions& options) {
  try {
    api();
  } catch (const Error& error) {
    fail(ErrorCode::kHardware, "there is no sound device: {}", error.what());
  }
  return std::make_unique<AlsaPort>(name, direction, options);
}

}  // namespace linnet
