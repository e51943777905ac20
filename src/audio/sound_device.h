// Sound devices, through PulseAudio or PipeWire where a server answers, and otherwise through ALSA.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace linnet {

enum class SoundDirection : uint8_t { kPlayback, kCapture };

struct SoundDevice {
  std::string id;  // "pulse:NAME" or "alsa:NAME"
  std::string description;
  SoundDirection direction = SoundDirection::kPlayback;
  bool is_default = false;
};

// Empty on a machine with no sound.
std::vector<SoundDevice> list_sound_devices();

struct SoundOptions {
  int sample_rate = 0;  // the system converts to the device's
  int channels = 1;
  std::string device;    // an id; empty for the default
  double latency = 0.1;  // seconds that the device buffers. Sound starts and stops sooner than this
  double buffer = 2;     // seconds that a Player or Recorder holds besides
};

}  // namespace linnet
