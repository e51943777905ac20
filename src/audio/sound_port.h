// What a sound system provides, for sound_stream.cpp.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "audio/sound_device.h"

namespace linnet {

// How long a device or a server may stay silent. Bluetooth takes seconds to wake.
constexpr int kSoundTimeoutSeconds = 5;

// An open device, for one thread at a time. Counts are of interleaved samples, in whole frames.
// Nothing here waits for the sound, and all of it throws once the device has gone.
class SoundPort {
 public:
  virtual ~SoundPort() = default;

  // How much can be written or read now.
  virtual size_t available() = 0;
  // Whether the device has run dry, or over, since this was last asked.
  virtual bool take_glitch() = 0;

  // Up to available(). Returns how much it gave.
  virtual size_t read(std::span<float> samples) = 0;

  // Up to available(). Returns how much it took. The sound starts at once, however little.
  virtual size_t write(std::span<const float> samples) = 0;
  // About how much has been written and not yet played.
  virtual size_t unplayed() = 0;
  // Whether all has been heard. Ask until it has.
  virtual bool finish() = 0;
  virtual void discard() = 0;
};

// An empty name is the default device. These two give nothing if there is no server, or no library.
std::optional<std::vector<SoundDevice>> list_pulse_devices();
std::unique_ptr<SoundPort> open_pulse(const std::string& name, SoundDirection direction,
                                      const SoundOptions& options);

std::vector<SoundDevice> list_alsa_devices();
std::unique_ptr<SoundPort> open_alsa(const std::string& name, SoundDirection direction,
                                     const SoundOptions& options);

}  // namespace linnet
