// How a layer's inputs go together, and so how one weight can make up for another's rounding.
#pragma once

#include <array>
#include <vector>

#include "base/range.h"
#include "base/tensor.h"

namespace linnet {
struct Node;
}

namespace linnet::packing {

using Lanes = std::array<float, 16>;  // one for each column of a panel

// Steps of depth make up for each other only within a band. That bounds the time and the memory,
// and asks for fewer samples than the whole covariance would.
struct Compensation {
  static constexpr int64_t kBand = 256;

  using Errors = std::array<Lanes, kBand>;  // of a band's steps: each weight less what it became

  // What to add to the weights of `step`, for the errors of those before it in its band.
  Lanes shortfall(int64_t step, const Errors& errors) const;

  // Both are empty if nothing is known of the inputs.
  std::vector<float> shares;  // [step][kBand]
  std::vector<float>
      costs;  // [step]: of a squared error there, once later steps have made up for it
};

// Sums the products of the inputs that a layer's steps of depth meet together.
class InputMoments {
 public:
  // Whether the node is a matrix product, or a convolution of one group.
  static bool suits(const Node& node);

  // Copies what it needs of the node.
  InputMoments(const Node& node, int64_t depth);

  // `input` is the node's first, in one run. At most `most_rows` of its positions are used.
  void add(const TensorView& input, int64_t most_rows);

  Compensation finish() &&;

 private:
  struct Axis {
    int64_t taps = 1;
    int64_t stride = 1;
    int64_t dilation = 1;
  };

  void gather_window(const TensorView& input, int64_t position, int64_t phase, float* row) const;
  void add_products(const std::vector<float>& rows, int64_t count);

  int64_t depth_;
  std::vector<Axis> axes_;  // none for a matrix product
  bool is_transposed_ = false;
  double rows_ = 0;
  std::vector<float> sums_;  // [step][kBand]
};

}  // namespace linnet::packing
