// How long a voice's model gives to each id.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "base/tensor.h"

namespace linnet {

class Model;
class ModelSource;

// The same model, with its durations as a last output if its graph shows where they are.
std::shared_ptr<const ModelSource> with_durations(std::shared_ptr<const ModelSource> source);

// The input that with_stretches() adds: float32 [ids].
inline constexpr const char* kStretchInput = "linnet.stretches";

// The same model, with a last input that multiplies each id's duration before it is rounded, if its
// graph shows where that is.
std::shared_ptr<const ModelSource> with_stretches(std::shared_ptr<const ModelSource> source);
bool takes_stretches(const Model& model);

// Which output holds the durations: that of with_durations(), or one that the model's exporter
// added.
std::optional<size_t> durations_output(const Model& model);

// The sample at which each id starts, and lastly `samples`, which the durations share out.
std::vector<int64_t> starts_of(const TensorView& durations, int64_t samples);

}  // namespace linnet
