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

// Which output holds them: that one, or one that the model's exporter added.
std::optional<size_t> durations_output(const Model& model);

// The sample at which each id starts, and lastly `samples`, which the durations share out.
std::vector<int64_t> starts_of(const TensorView& durations, int64_t samples);

}  // namespace linnet
