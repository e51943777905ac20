// PulseAudio's client library, which PipeWire serves too. Its event loop runs on the caller's
// thread, so there is no other thread and no lock, and every wait has a limit.
#include <pulse/pulseaudio.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <functional>

#include "audio/sound_port.h"
#include "base/error.h"
#include "base/library_function.h"

namespace linnet {
namespace {

struct Pulse {
  SharedLibrary library{{"libpulse.so.0", "libpulse.so"}, "libpulse0"};
  LINNET_LIBRARY_FUNCTION(pa_channel_map_init_extend);
  LINNET_LIBRARY_FUNCTION(pa_context_connect);
  LINNET_LIBRARY_FUNCTION(pa_context_disconnect);
  LINNET_LIBRARY_FUNCTION(pa_context_errno);
  LINNET_LIBRARY_FUNCTION(pa_context_get_server_info);
  LINNET_LIBRARY_FUNCTION(pa_context_get_sink_info_list);
  LINNET_LIBRARY_FUNCTION(pa_context_get_source_info_list);
  LINNET_LIBRARY_FUNCTION(pa_context_get_state);
  LINNET_LIBRARY_FUNCTION(pa_context_new);
  LINNET_LIBRARY_FUNCTION(pa_context_unref);
  LINNET_LIBRARY_FUNCTION(pa_mainloop_dispatch);
  LINNET_LIBRARY_FUNCTION(pa_mainloop_free);
  LINNET_LIBRARY_FUNCTION(pa_mainloop_get_api);
  LINNET_LIBRARY_FUNCTION(pa_mainloop_new);
  LINNET_LIBRARY_FUNCTION(pa_mainloop_poll);
  LINNET_LIBRARY_FUNCTION(pa_mainloop_prepare);
  LINNET_LIBRARY_FUNCTION(pa_operation_cancel);
  LINNET_LIBRARY_FUNCTION(pa_operation_get_state);
  LINNET_LIBRARY_FUNCTION(pa_operation_unref);
  LINNET_LIBRARY_FUNCTION(pa_rtclock_now);
  LINNET_LIBRARY_FUNCTION(pa_stream_connect_playback);
  LINNET_LIBRARY_FUNCTION(pa_stream_connect_record);
  LINNET_LIBRARY_FUNCTION(pa_stream_drain);
  LINNET_LIBRARY_FUNCTION(pa_stream_drop);
  LINNET_LIBRARY_FUNCTION(pa_stream_flush);
  LINNET_LIBRARY_FUNCTION(pa_stream_get_buffer_attr);
  LINNET_LIBRARY_FUNCTION(pa_stream_get_state);
  LINNET_LIBRARY_FUNCTION(pa_stream_new);
  LINNET_LIBRARY_FUNCTION(pa_stream_peek);
  LINNET_LIBRARY_FUNCTION(pa_stream_set_underflow_callback);
  LINNET_LIBRARY_FUNCTION(pa_stream_unref);
  LINNET_LIBRARY_FUNCTION(pa_stream_writable_size);
  LINNET_LIBRARY_FUNCTION(pa_stream_write);
  LINNET_LIBRARY_FUNCTION(pa_strerror);
};

// It prints complaints of its own, for example about a read-only home folder. Only functions that
// it does not publish can stop that, so they may be missing.
void silence(const SharedLibrary& library) {
  if (std::getenv("PULSE_LOG") != nullptr) return;
  try {
    const auto parse = library.find<void*(const char*)>("pa_log_parse_target");
    const auto set = library.find<int(void*)>("pa_log_set_target");
    const auto release = library.find<void(void*)>("pa_log_target_free");
    const std::unique_ptr<void, void (*)(void*)> nowhere(parse("null"), release);
    if (nowhere) set(nowhere.get());
  } catch (const Error&) {
    return;
  }
}

const std::optional<Pulse>& installed() {
  static const std::optional<Pulse> functions = []() -> std::optional<Pulse> {
    try {
      Pulse found;
      silence(found.library);
      return found;
    } catch (const Error&) {
      return std::nullopt;
    }
  }();
  return functions;
}

const Pulse& api() { return *installed(); }

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

void forget(pa_operation* operation) {
  api().pa_operation_cancel(operation);
  api().pa_operation_unref(operation);
}

bool is_running(const Owned<pa_operation>& operation) {
  return api().pa_operation_get_state(operation.get()) == PA_OPERATION_RUNNING;
}

class Connection {
 public:
  // Null if there is no server.
  static std::unique_ptr<Connection> open() {
    if (!installed()) return nullptr;
    auto self = std::make_unique<Connection>();
    const auto state = [&] { return api().pa_context_get_state(self->context()); };
    if (api().pa_context_connect(self->context(), nullptr, PA_CONTEXT_NOFLAGS, nullptr) < 0) {
      return nullptr;
    }
    self->run_until([&] { return state() == PA_CONTEXT_READY || !PA_CONTEXT_IS_GOOD(state()); });
    return state() == PA_CONTEXT_READY ? std::move(self) : nullptr;
  }

  Connection() {
    if (!loop_) fail(ErrorCode::kHardware, "cannot reach the sound server: too many open files");
    context_.reset(api().pa_context_new(api().pa_mainloop_get_api(loop_.get()), "Linnet"));
    if (!context_) throw std::bad_alloc();
  }
  ~Connection() { api().pa_context_disconnect(context()); }

  pa_context* context() const { return context_.get(); }

  void run_pending() {
    while (run_once(0) > 0) {
    }
  }

  void run_until(const std::function<bool()>& done) {
    // Counting slices keeps the time that this process spends suspended out of the limit.
    constexpr pa_usec_t kSlice = 50'000;
    for (pa_usec_t waited = 0; !done();) {
      if (waited > kSoundTimeoutSeconds * PA_USEC_PER_SEC) {
        fail(ErrorCode::kHardware, "the sound server does not answer; restart it");
      }
      const pa_usec_t start = api().pa_rtclock_now();
      run_once(kSlice);
      waited += std::min(api().pa_rtclock_now() - start, 2 * kSlice);
    }
  }

  void complete(pa_operation* started) {
    check(started != nullptr);
    const Owned<pa_operation> operation(started, forget);
    run_until([&] { return !is_running(operation); });
    check(api().pa_context_get_state(context()) == PA_CONTEXT_READY);
  }

  const char* problem() const { return api().pa_strerror(api().pa_context_errno(context())); }

  void check(bool succeeded) const {
    if (!succeeded) fail(ErrorCode::kHardware, "the sound device has gone ({})", problem());
  }

 private:
  // Returns the number of events.
  int run_once(int microseconds) {
    const bool polled = api().pa_mainloop_prepare(loop_.get(), microseconds) >= 0 &&
                        api().pa_mainloop_poll(loop_.get()) >= 0;
    check(polled);
    return api().pa_mainloop_dispatch(loop_.get());
  }

  Owned<pa_mainloop> loop_{api().pa_mainloop_new(), api().pa_mainloop_free};
  Owned<pa_context> context_{nullptr, api().pa_context_unref};
};

class PulsePort : public SoundPort {
 public:
  PulsePort(std::unique_ptr<Connection> server, const std::string& name, SoundDirection direction,
            const SoundOptions& options)
      : server_(std::move(server)), plays_(direction == SoundDirection::kPlayback) {
    if (connect(name, options)) {
      server_->run_until([&] { return state() != PA_STREAM_CREATING; });
    }
    if (!stream_ || state() != PA_STREAM_READY) {
      fail(ErrorCode::kHardware, "cannot open the {} ({}); `linnet devices --sound` lists them",
           name.empty() ? "default sound device" : "sound device pulse:" + name,
           server_->problem());
    }
    api().pa_stream_set_underflow_callback(
        stream_.get(), [](pa_stream*, void* flag) { *static_cast<bool*>(flag) = true; }, &glitch_);
  }

  size_t available() override {
    server_->run_pending();
    server_->check(state() == PA_STREAM_READY);
    if (plays_) return api().pa_stream_writable_size(stream_.get()) / sizeof(float);
    while (unread_.empty() && peek()) {
    }
    return unread_.size() / sizeof(float);
  }

  bool take_glitch() override { return std::exchange(glitch_, false); }

  size_t read(std::span<float> samples) override {
    std::memcpy(samples.data(), unread_.data(), samples.size_bytes());
    unread_ = unread_.subspan(samples.size_bytes());
    if (unread_.empty()) api().pa_stream_drop(stream_.get());
    return samples.size();
  }

  size_t write(std::span<const float> samples) override {
    draining_.reset();
    server_->check(api().pa_stream_write(stream_.get(), samples.data(), samples.size_bytes(),
                                         nullptr, 0, PA_SEEK_RELATIVE) == 0);
    return samples.size();
  }

  size_t unplayed() override {
    const size_t whole = api().pa_stream_get_buffer_attr(stream_.get())->tlength;
    return (whole - std::min(api().pa_stream_writable_size(stream_.get()), whole)) / sizeof(float);
  }

  bool finish() override {
    if (!draining_) draining_.reset(api().pa_stream_drain(stream_.get(), nullptr, nullptr));
    server_->check(draining_ != nullptr);
    available();
    if (is_running(draining_)) return false;
    discard();  // PipeWire has read past the end, and would skip as much of the next sound
    return true;
  }

  void discard() override {
    draining_.reset();
    server_->complete(api().pa_stream_flush(stream_.get(), nullptr, nullptr));
  }

 private:
  pa_stream_state_t state() const { return api().pa_stream_get_state(stream_.get()); }

  bool connect(const std::string& name, const SoundOptions& options) {
    const pa_sample_spec format = {PA_SAMPLE_FLOAT32NE, static_cast<uint32_t>(options.sample_rate),
                                   static_cast<uint8_t>(options.channels)};
    pa_channel_map map;
    api().pa_channel_map_init_extend(&map, format.channels, PA_CHANNEL_MAP_WAVEEX);
    stream_.reset(
        api().pa_stream_new(server_->context(), plays_ ? "Playback" : "Capture", &format, &map));
    if (!stream_) return false;

    constexpr uint32_t kServersChoice = UINT32_MAX;
    const uint32_t frame = sizeof(float) * options.channels;
    const auto frames = static_cast<uint32_t>(std::ceil(options.latency * options.sample_rate));
    const pa_buffer_attr buffer = {.maxlength = kServersChoice,
                                   .tlength = frames * frame,
                                   .prebuf = frame,
                                   .minreq = kServersChoice,
                                   .fragsize = (frames + 3) / 4 * frame};
    // Sound that was meant for one device must not move to another when that is unplugged.
    const auto flags = static_cast<pa_stream_flags_t>(PA_STREAM_ADJUST_LATENCY |
                                                      (name.empty() ? 0 : PA_STREAM_DONT_MOVE));
    const char* device = name.empty() ? nullptr : name.c_str();
    if (!plays_) return api().pa_stream_connect_record(stream_.get(), device, &buffer, flags) == 0;
    return api().pa_stream_connect_playback(stream_.get(), device, &buffer, flags, nullptr,
                                            nullptr) == 0;
  }

  // False if nothing has been recorded.
  bool peek() {
    const void* data = nullptr;
    size_t size = 0;
    server_->check(api().pa_stream_peek(stream_.get(), &data, &size) == 0);
    if (data != nullptr) {
      unread_ = {static_cast<const std::byte*>(data), size};
    } else if (size > 0) {  // a hole
      glitch_ = true;
      api().pa_stream_drop(stream_.get());
    }
    return size > 0;
  }

  std::unique_ptr<Connection> server_;
  bool plays_;
  bool glitch_ = false;
  Owned<pa_stream> stream_{nullptr, api().pa_stream_unref};
  Owned<pa_operation> draining_{nullptr, forget};
  std::span<const std::byte> unread_;  // of the fragment last peeked at
};

struct Listing {
  std::string default_sink, default_source;
  std::vector<SoundDevice> devices;

  static void note_defaults(pa_context*, const pa_server_info* info, void* self) noexcept {
    Listing& listing = *static_cast<Listing*>(self);
    if (info == nullptr) return;
    if (info->default_sink_name != nullptr) listing.default_sink = info->default_sink_name;
    if (info->default_source_name != nullptr) listing.default_source = info->default_source_name;
  }

  template <typename Info>
  static void add(pa_context*, const Info* info, int, void* self) noexcept {
    constexpr bool kPlays = std::is_same_v<Info, pa_sink_info>;
    Listing& listing = *static_cast<Listing*>(self);
    if (info == nullptr) return;
    listing.devices.push_back(
        {.id = std::string("pulse:") + info->name,
         .description = info->description != nullptr ? info->description : info->name,
         .direction = kPlays ? SoundDirection::kPlayback : SoundDirection::kCapture,
         .is_default = info->name == (kPlays ? listing.default_sink : listing.default_source)});
  }
};

}  // namespace

std::optional<std::vector<SoundDevice>> list_pulse_devices() {
  const std::unique_ptr<Connection> server = Connection::open();
  if (!server) return std::nullopt;
  Listing listing;
  pa_context* context = server->context();
  server->complete(api().pa_context_get_server_info(context, Listing::note_defaults, &listing));
  server->complete(api().pa_context_get_sink_info_list(context, Listing::add, &listing));
  server->complete(api().pa_context_get_source_info_list(context, Listing::add, &listing));
  return std::move(listing.devices);
}

std::unique_ptr<SoundPort> open_pulse(const std::string& name, SoundDirection direction,
                                      const SoundOptions& options) {
  std::unique_ptr<Connection> server = Connection::open();
  if (!server) return nullptr;
  return std::make_unique<PulsePort>(std::move(server), name, direction, options);
}

}  // namespace linnet
