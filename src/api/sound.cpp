// The sound devices of linnet/audio.h.
#include "api/arguments.h"
#include "api/guard.h"
#include "api/handles.h"
#include "audio/pcm.h"
#include "audio/sound_stream.h"
#include "linnet/audio.h"
#include "runtime/scheduler.h"

namespace linnet::api {
namespace {

struct DevicesObject {
  using Handle = linnet_sound_devices;
  static constexpr std::string_view kKind = "list of sound devices";

  std::vector<SoundDevice> devices = list_sound_devices();
};

struct PlayerObject : Player {
  using Handle = linnet_player;
  static constexpr std::string_view kKind = "player";
  using Player::Player;
};

struct RecorderObject : Recorder {
  using Handle = linnet_recorder;
  static constexpr std::string_view kKind = "recorder";
  using Recorder::Recorder;
};

struct SoundStreamObject : SoundStream {
  using Handle = linnet_sound_stream;
  static constexpr std::string_view kKind = "sound stream";
  using SoundStream::SoundStream;
};

SoundOptions sound_options_of(const linnet_sound_options* options, int sample_rate, int channels) {
  const auto given = read_options(options, LINNET_SOUND_OPTIONS_INIT);
  return {.sample_rate = sample_rate,
          .channels = channels,
          .device = given.device != nullptr ? given.device : "",
          .latency = given.latency_seconds,
          .buffer = given.buffer_seconds};
}

void check_not_cleared(bool completed) {
  if (!completed) fail_with(LINNET_CANCELLED, "the player was cleared");
}

linnet_sound_statistics statistics_of(int64_t glitches, double queued_seconds) {
  return {.glitches = static_cast<uint64_t>(glitches), .queued_seconds = queued_seconds};
}

}  // namespace
}  // namespace linnet::api

using namespace linnet;       // NOLINT(google-build-using-namespace)
using namespace linnet::api;  // NOLINT(google-build-using-namespace)

linnet_status linnet_sound_devices_list(linnet_sound_devices** devices) {
  return guarded(__func__, [&] {
    linnet_sound_devices*& result = result_argument(devices, "devices");
    result = publish(std::make_shared<DevicesObject>());
  });
}

linnet_status linnet_sound_devices_destroy(linnet_sound_devices* devices) {
  return guarded(__func__, [&] { retire<DevicesObject>(devices); });
}

linnet_status linnet_sound_devices_count(const linnet_sound_devices* devices, size_t* count) {
  return guarded(__func__, [&] {
    size_t& result = result_argument(count, "count");
    result = lookup<DevicesObject>(devices, "devices")->devices.size();
  });
}

linnet_status linnet_sound_devices_get(const linnet_sound_devices* devices, size_t index,
                                       linnet_sound_device* device) {
  return guarded(__func__, [&] {
    const StructResult result(device, "device");
    const auto list = lookup<DevicesObject>(devices, "devices");
    check_index(index, list->devices.size(), "sound devices");
    const SoundDevice& found = list->devices[index];
    result.set({.id = found.id.c_str(),
                .description = found.description.c_str(),
                .direction = static_cast<linnet_sound_direction>(found.direction),
                .is_default = found.is_default});
  });
}

linnet_status linnet_player_create(int32_t sample_rate, int32_t channels,
                                   const linnet_sound_options* options, linnet_player** player) {
  return guarded(__func__, [&] {
    linnet_player*& result = result_argument(player, "player");
    result =
        publish(std::make_shared<PlayerObject>(sound_options_of(options, sample_rate, channels)));
  });
}

linnet_status linnet_player_destroy(linnet_player* player) {
  return guarded(__func__, [&] {
    if (const auto object = retire<PlayerObject>(player)) object->stop();
  });
}

linnet_status linnet_player_write(linnet_player* player, const float* samples, size_t count) {
  return guarded(__func__, [&] {
    const linnet::Job::Pause pause;
    check_not_cleared(
        lookup<PlayerObject>(player)->write(array_argument(samples, count, "samples")));
  });
}

linnet_status linnet_player_write_pcm16(linnet_player* player, const int16_t* samples,
                                        size_t count) {
  return guarded(__func__, [&] {
    const linnet::Job::Pause pause;
    check_not_cleared(
        lookup<PlayerObject>(player)->write(array_argument(samples, count, "samples")));
  });
}

linnet_status linnet_player_drain(linnet_player* player) {
  return guarded(__func__, [&] {
    const linnet::Job::Pause pause;
    check_not_cleared(lookup<PlayerObject>(player)->drain());
  });
}

linnet_status linnet_player_clear(linnet_player* player) {
  return guarded(__func__, [&] { lookup<PlayerObject>(player)->clear(); });
}

linnet_status linnet_player_get_statistics(const linnet_player* player,
                                           linnet_sound_statistics* statistics) {
  return guarded(__func__, [&] {
    const StructResult result(statistics, "statistics");
    const auto object = lookup<PlayerObject>(player);
    result.set(statistics_of(object->underruns(), object->queued_seconds()));
  });
}

linnet_status linnet_recorder_create(int32_t sample_rate, int32_t channels,
                                     const linnet_sound_options* options,
                                     linnet_recorder** recorder) {
  return guarded(__func__, [&] {
    linnet_recorder*& result = result_argument(recorder, "recorder");
    result =
        publish(std::make_shared<RecorderObject>(sound_options_of(options, sample_rate, channels)));
  });
}

linnet_status linnet_recorder_destroy(linnet_recorder* recorder) {
  return guarded(__func__, [&] {
    if (const auto object = retire<RecorderObject>(recorder)) object->stop();
  });
}

linnet_status linnet_recorder_read(linnet_recorder* recorder, float* samples, size_t count,
                                   size_t* count_read) {
  return guarded(__func__, [&] {
    size_t& result = result_argument(count_read, "count_read");
    const linnet::Job::Pause pause;
    result = lookup<RecorderObject>(recorder)->read(array_argument(samples, count, "samples"));
  });
}

linnet_status linnet_recorder_stop(linnet_recorder* recorder) {
  return guarded(__func__, [&] { lookup<RecorderObject>(recorder)->stop(); });
}

linnet_status linnet_recorder_get_statistics(const linnet_recorder* recorder,
                                             linnet_sound_statistics* statistics) {
  return guarded(__func__, [&] {
    const StructResult result(statistics, "statistics");
    const auto object = lookup<RecorderObject>(recorder);
    result.set(statistics_of(object->overruns(), object->queued_seconds()));
  });
}

linnet_status linnet_sound_stream_create(linnet_sound_direction direction, int32_t sample_rate,
                                         int32_t channels, const linnet_sound_options* options,
                                         linnet_sound_callback callback, void* user,
                                         linnet_release_callback release,
                                         linnet_sound_stream** stream) {
  return guarded(__func__, [&] {
    linnet_sound_stream*& result = result_argument(stream, "stream");
    check_between("direction", direction, LINNET_SOUND_PLAYBACK, LINNET_SOUND_CAPTURE);
    required(callback, "callback");
    const auto data = std::make_shared<UserData>(user);
    const auto call = [callback, data](std::span<float> samples) {
      const linnet_status status = callback(samples.data(), samples.size(), data->get());
      if (status != LINNET_OK && status != LINNET_CANCELLED) {
        check_callback(status, "the sound callback");
      }
      return status == LINNET_OK;
    };
    result = publish(std::make_shared<SoundStreamObject>(
        static_cast<SoundDirection>(direction), sound_options_of(options, sample_rate, channels),
        call));
    data->adopt(release);
  });
}

linnet_status linnet_sound_stream_destroy(linnet_sound_stream* stream) {
  return guarded(__func__, [&] {
    if (const auto object = retire<SoundStreamObject>(stream)) object->stop();
  });
}

linnet_status linnet_sound_stream_start(linnet_sound_stream* stream) {
  return guarded(__func__, [&] { lookup<SoundStreamObject>(stream)->start(); });
}

linnet_status linnet_sound_stream_stop(linnet_sound_stream* stream) {
  return guarded(__func__, [&] { lookup<SoundStreamObject>(stream)->stop(); });
}

linnet_status linnet_sound_stream_wait(linnet_sound_stream* stream) {
  return guarded(__func__, [&] {
    const linnet::Job::Pause pause;
    lookup<SoundStreamObject>(stream)->wait();
  });
}

linnet_status linnet_sound_stream_is_running(const linnet_sound_stream* stream, bool* is_running) {
  return guarded(__func__, [&] {
    bool& result = result_argument(is_running, "is_running");
    result = lookup<SoundStreamObject>(stream)->running();
  });
}

linnet_status linnet_sound_stream_get_statistics(const linnet_sound_stream* stream,
                                                 linnet_sound_statistics* statistics) {
  return guarded(__func__, [&] {
    const StructResult result(statistics, "statistics");
    result.set(statistics_of(lookup<SoundStreamObject>(stream)->glitches(), 0));
  });
}
