// Any convolution of a signal or an image, restated as a forward one that NNAPI has. A signal is an
// image of height 1. A transposed convolution has a channel for each phase of its strides, since
// all outputs of one phase use the same taps. Where NNAPI cannot dilate, zeros go between the taps.
#pragma once

#include <array>

#include "backends/nnapi/layer.h"

namespace linnet::nnapi {

struct FilterAxis {
  // As the node has them.
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  Dim padding;  // at the beginning

  // As NNAPI does.
  int64_t taps = 1;
  int64_t step = 1;
  int64_t spacing = 1;
  int64_t phases = 1;

  int64_t inputs_for(int64_t positions) const {
    return (positions - 1) * step + (taps - 1) * spacing + 1;
  }
};

class Filter {
 public:
  Filter(const Node& node, int64_t level);

  bool is_transposed() const { return is_transposed_; }
  const FilterAxis& axis(size_t index) const { return axes_[index]; }  // batch, height, width
  int64_t groups() const { return groups_; }
  int64_t group_outputs() const { return group_outputs_; }
  bool is_dilated_by_zeros() const;

  Form form(FuseCode activation, bool is_relaxed) const;

  // For so many positions along each axis. The output's channels are [group][phase][phase][output].
  Operands shapes_for(const std::array<int64_t, 3>& positions) const;

  // From the node's weights, and its bias, which may be null.
  void pack(const float* weights, const float* bias, const Operands& target) const;

 private:
  OperationCode code() const;
  int64_t phases() const { return axes_[1].phases * axes_[2].phases; }
  void pack_tap(const float* weights, int64_t y, int64_t x, const TensorView& target) const;

  bool is_transposed_;
  int64_t groups_;
  int64_t group_inputs_ = 0;
  int64_t group_outputs_ = 0;
  std::array<FilterAxis, 3> axes_;
};

}  // namespace linnet::nnapi
