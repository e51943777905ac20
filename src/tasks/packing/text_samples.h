// Texts and recordings, as the inputs of a model that reads them.
#pragma once

#include <span>

#include "tasks/packing/samples.h"

namespace linnet::packing {

std::vector<std::string> usual_texts();

// None for a model that reads no text. Whisper gets them with a made-up sound.
Samples samples_of_texts(const Package& package, const Model& model,
                         std::span<const std::string> texts);

// For Whisper: the first window of each, with what the model itself hears in it.
Samples samples_of_recordings(const Package& package, std::span<const std::filesystem::path> files);

}  // namespace linnet::packing
