// The one tiled kernel behind matrix products and convolutions:
// result[batch][row][column] = the sum over the depth of left[batch][row] * right[batch][column].
#pragma once

#include "backends/gpu/lower/packed_weights.h"
#include "backends/gpu/lower/writer.h"

namespace linnet::gpu {

// Code that reads the left factor. It may use `batch`.
struct LeftCode {
  std::string row_setup;   // once for each row$i
  std::string step_setup;  // once for each position$u of the depth, a multiple of 4
  std::string quad;        // for $i and $u; zeros past the depth
};

struct Product {
  std::string name;
  Dim batches = 1;
  Dim rows;
  Dim columns;
  Dim depth;
  int64_t taps = 1;

  std::function<LeftCode(Writer&)> left;

  // The right factor is constant weights, or else a tensor [batch..., depth, columns].
  std::shared_ptr<WeightSource> weights;
  Format format = Format::kF32;
  Strided right;

  // Code that sets `at` and `count` for store_quad_code(), from `batch`, `row` and `column`. By
  // default, the output is the result.
  std::function<std::string(Writer&)> locate;
  bool has_whole_quads = false;
  bool has_few_columns = false;  // no quad has more than two
  std::optional<Strided> bias;
};

Plan lower_product(const Node& node, const Target& target, const Product& product);

}  // namespace linnet::gpu
