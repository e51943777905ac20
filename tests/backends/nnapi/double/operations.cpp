// The rules of the four operations, and their formulas as plain loops.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "double.h"

namespace nnapi_double {
namespace {

// An operation's scalars, at the positions that the documentation gives.
struct Scalars {
  explicit Scalars(const Model& model) {
    const Operation& operation = *model.operation;
    const auto read = [&](size_t position, int32_t fallback) {
      if (position >= operation.inputs.size()) return fallback;
      const Operand& operand = model.operands[operation.inputs[position]];
      require(operand.is_constant, kBadData, "the double takes only constant scalars");
      if (operand.type == kBool) return int32_t{operand.copy[0]};
      int32_t value = 0;
      std::memcpy(&value, operand.copy.data(), sizeof value);
      return value;
    };
    if (operation.type == kFullyConnected) {
      activation = read(3, 0);
      return;
    }
    left = read(3, 0);
    right = read(4, 0);
    top = read(5, 0);
    bottom = read(6, 0);
    stride_x = read(7, 0);
    stride_y = read(8, 0);
    if (operation.type != kConv2d) count = read(9, 0);
    const size_t next = operation.type == kConv2d ? 9 : 10;
    activation = read(next, 0);
    is_channels_first = read(next + 1, 0) != 0;
    dilation_x = read(next + 2, 1);
    dilation_y = read(next + 3, 1);
  }

  int64_t left = 0;
  int64_t right = 0;
  int64_t top = 0;
  int64_t bottom = 0;
  int64_t stride_x = 1;
  int64_t stride_y = 1;
  int64_t dilation_x = 1;
  int64_t dilation_y = 1;
  int64_t count = 1;  // the depthwise multiplier, or the number of groups
  int32_t activation = 0;
  bool is_channels_first = false;
};

const Sizes& shape_of(const Model& model, size_t input) {
  return model.operands[model.operation->inputs[input]].dimensions;
}

const Sizes& output_shape(const Model& model) {
  return model.operands[model.operation->output].dimensions;
}

uint32_t output_length(int64_t input, int64_t taps, int64_t stride, int64_t dilation,
                       int64_t before, int64_t after) {
  require(stride > 0 && dilation > 0, kBadData, "strides and dilations must be positive");
  const int64_t extent = (taps - 1) * dilation + 1;
  require(before >= 0 && after >= 0 && before < extent && after < extent, kBadData,
          "padding must be less than the filter, and not negative");
  require(input + before + after >= extent, kBadData, "the filter is larger than the input");
  return static_cast<uint32_t>((input + before + after - extent) / stride + 1);
}

Sizes fully_connected_shape(const Model& model) {
  const Operand& input = model.operands[model.operation->inputs[0]];
  const Sizes& weights = shape_of(model, 1);
  require(input.dimensions.size() >= 2 && input.dimensions.size() <= 4 && weights.size() == 2,
          kBadData, "an operand has the wrong rank");
  require(input.elements() % weights[1] == 0, kBadData, "the input does not fit the weights");
  return {static_cast<uint32_t>(input.elements() / weights[1]), weights[0]};
}

Sizes convolution_shape(const Model& model, const Scalars& scalars) {
  const Sizes& input = shape_of(model, 0);
  const Sizes& filter = shape_of(model, 1);
  require(input.size() == 4 && filter.size() == 4, kBadData, "an operand has the wrong rank");
  require(!scalars.is_channels_first, kBadData, "the double takes only the channels last");
  require(scalars.count > 0, kBadData, "the multiplier or the number of groups must be positive");
  const bool is_depthwise = model.operation->type == kDepthwiseConv2d;
  require(is_depthwise ? filter[0] == 1 && filter[3] == input[3] * scalars.count
                       : filter[0] % scalars.count == 0 && input[3] == filter[3] * scalars.count,
          kBadData, "the input does not fit the weights");
  return {input[0],
          output_length(input[1], filter[1], scalars.stride_y, scalars.dilation_y, scalars.top,
                        scalars.bottom),
          output_length(input[2], filter[2], scalars.stride_x, scalars.dilation_x, scalars.left,
                        scalars.right),
          filter[is_depthwise ? 3 : 0]};
}

// Several sums side by side, which the compiler can put in vectors.
float dot(const float* a, const float* b, int64_t count) {
  constexpr int64_t kLanes = 16;
  std::array<float, kLanes> sums{};
  int64_t done = 0;
  for (; done + kLanes <= count; done += kLanes) {
    for (int64_t lane = 0; lane < kLanes; ++lane) sums[lane] += a[done + lane] * b[done + lane];
  }
  float total = 0;
  for (; done < count; ++done) total += a[done] * b[done];
  if (count < kLanes) return total;
  for (const float sum : sums) total += sum;
  return total;
}

// Adds one tap's share to one pixel of the output. `weights` are at that tap, for channel 0.
void add_tap(const Model& model, int64_t count, const float* pixel, const float* weights,
             float* sums) {
  const Sizes& filter = shape_of(model, 1);
  const int64_t channels = output_shape(model)[3];
  if (model.operation->type == kDepthwiseConv2d) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      sums[channel] += pixel[channel / count] * weights[channel];
    }
    return;
  }
  const int64_t depth = filter[3];
  const int64_t size = depth * filter[1] * filter[2];
  const int64_t group_size = channels / count;
  for (int64_t group = 0; group < count; ++group) {
    for (int64_t channel = group * group_size; channel < (group + 1) * group_size; ++channel) {
      sums[channel] += dot(pixel + group * depth, weights + channel * size, depth);
    }
  }
}

void convolve(const Model& model, const Scalars& scalars, const float* input, const float* weights,
              float* sums) {
  const Sizes& from = shape_of(model, 0);
  const Sizes& filter = shape_of(model, 1);
  const Sizes& to = output_shape(model);
  for (int64_t pixel = 0; pixel < int64_t{to[0]} * to[1] * to[2]; ++pixel) {
    const int64_t image = pixel / to[2] / to[1];
    const int64_t top = pixel / to[2] % to[1] * scalars.stride_y - scalars.top;
    const int64_t left = pixel % to[2] * scalars.stride_x - scalars.left;
    for (int64_t tap = 0; tap < int64_t{filter[1]} * filter[2]; ++tap) {
      const int64_t y = top + tap / filter[2] * scalars.dilation_y;
      const int64_t x = left + tap % filter[2] * scalars.dilation_x;
      if (y < 0 || y >= from[1] || x < 0 || x >= from[2]) continue;
      add_tap(model, scalars.count, input + ((image * from[1] + y) * from[2] + x) * from[3],
              weights + tap * filter[3], sums + pixel * to[3]);
    }
  }
}

// To the 11 significant bits of float16.
std::vector<float> rounded(const float* elements, size_t count) {
  std::vector<float> result(count);
  for (size_t index = 0; index < count; ++index) {
    int exponent = 0;
    const float fraction = std::frexp(elements[index], &exponent);
    result[index] = std::ldexp(std::round(fraction * 2048) / 2048, exponent);
  }
  return result;
}

float activate(float sum, int32_t activation) {
  if (activation == 1) return std::max(sum, 0.0F);
  if (activation == 2) return std::clamp(sum, -1.0F, 1.0F);
  return activation == 3 ? std::clamp(sum, 0.0F, 6.0F) : sum;
}

}  // namespace

std::string name_of(const Operation& operation) {
  if (operation.type == kConv2d) return "CONV_2D";
  if (operation.type == kDepthwiseConv2d) return "DEPTHWISE_CONV_2D";
  return operation.type == kGroupedConv2d ? "GROUPED_CONV_2D" : "FULLY_CONNECTED";
}

int64_t check_signature(const Model& model, const Operation& operation) {
  struct Signature {
    int32_t type;
    size_t integers;  // after the three tensors
    std::vector<int32_t> then;
    int64_t level;
  };
  const std::vector<Signature> signatures = {
      {kFullyConnected, 1, {}, 27},
      {kConv2d, 7, {}, 27},
      {kConv2d, 7, {kBool}, 29},
      {kConv2d, 7, {kBool, kInt32, kInt32}, 29},
      {kDepthwiseConv2d, 8, {}, 27},
      {kDepthwiseConv2d, 8, {kBool}, 29},
      {kDepthwiseConv2d, 8, {kBool, kInt32, kInt32}, 29},
      {kGroupedConv2d, 8, {kBool}, 29},
  };
  std::vector<int32_t> given;
  for (const uint32_t input : operation.inputs) given.push_back(model.operands[input].type);
  const auto found = std::ranges::find_if(signatures, [&](const Signature& signature) {
    std::vector<int32_t> wanted(3, kTensorFloat32);
    wanted.resize(3 + signature.integers, kInt32);
    for (const int32_t type : signature.then) wanted.push_back(type);
    return signature.type == operation.type && wanted == given;
  });
  require(found != signatures.end() && model.operands[operation.output].type == kTensorFloat32,
          kBadData, "no operation has operands of these types");
  return found->level;
}

void check_shapes(const Model& model) {
  const Scalars scalars(model);
  require(scalars.activation >= 0 && scalars.activation <= 3, kBadData,
          "there is no such FuseCode");
  const Sizes output = model.operation->type == kFullyConnected ? fully_connected_shape(model)
                                                                : convolution_shape(model, scalars);
  require(shape_of(model, 2) == Sizes{output.back()}, kBadData, "the bias has the wrong shape");
  require(output_shape(model) == output, kBadData, "the output has the wrong shape");
}

size_t compute(const Model& model, const std::vector<const float*>& tensors, float* output) {
  const auto elements_of = [&](size_t input) {
    return model.operands[model.operation->inputs[input]].elements();
  };
  std::array<const float*, 2> factors = {tensors[0], tensors[1]};
  std::array<std::vector<float>, 2> halves;
  for (size_t input = 0; model.is_relaxed && input < 2; ++input) {
    halves[input] = rounded(factors[input], elements_of(input));
    factors[input] = halves[input].data();
  }

  const Scalars scalars(model);
  const size_t count = model.operands[model.operation->output].elements();
  const size_t channels = elements_of(2);
  const size_t depth = elements_of(1) / channels;
  for (size_t index = 0; index < count; ++index) output[index] = tensors[2][index % channels];
  if (model.operation->type == kFullyConnected) {
    for (size_t index = 0; index < count; ++index) {
      output[index] += dot(factors[0] + index / channels * depth,
                           factors[1] + index % channels * depth, static_cast<int64_t>(depth));
    }
  } else {
    convolve(model, scalars, factors[0], factors[1], output);
  }
  for (size_t index = 0; index < count; ++index) {
    output[index] = activate(output[index], scalars.activation);
  }
  return count * depth;
}

}  // namespace nnapi_double
