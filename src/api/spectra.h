// What linnet/audio.h's spectra stand for, for the rest of the C API.
#pragma once

#include <memory>

#include "audio/mel.h"
#include "linnet/audio.h"

namespace linnet::api {

std::shared_ptr<const MelSpectrogram> mel_of(const linnet_mel* handle);
GriffinLimOptions griffin_lim_options(const linnet_griffin_lim_options* options);

}  // namespace linnet::api
