// A network's outputs as floats, and as probabilities.
#pragma once

#include <span>

#include "base/tensor.h"

namespace linnet {

// The same elements if they are float32 already, and else a copy.
Tensor as_floats(const TensorView& output);

// Whether all lie from 0 to 1. Of many, a few thousand are looked at.
bool are_fractions(std::span<const float> values);

// Whether one row of a file's output has been through a softmax or a sigmoid.
bool are_probabilities(std::span<const float> row);

void softmax(std::span<float> row);
float sigmoid(float logit);

}  // namespace linnet
