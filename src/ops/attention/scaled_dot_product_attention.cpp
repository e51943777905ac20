// The form that every kind of attention takes: softmax(scale * Q K^T + mask) V, for each head.
//
//   inputs  Q [batch, heads, queries, depth]
//           K [batch, key heads, keys, depth]; each serves heads / key heads neighbouring heads
//           V [batch, key heads, keys, width]
//           optionally a mask of the same type, which broadcasts to [batch, heads, queries, keys]
//   output  [batch, queries, heads, width], since the heads are nearly always joined next
//
// With `window` = [low, high], query i sees only the keys from i + low up to, but not including,
// i + high. A query that sees no key, or whose scores are all minus infinity, gives NaN as Softmax
// does, or zeros with `zero_masked_rows`. A mask of -1e30 or less replaces its score.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/strided.h"
#include "ops/common/elements.h"
#include "ops/common/operator.h"
#include "ops/common/products.h"

namespace linnet::ops {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kHidingMask = -1e30;

void infer(ShapeRule& rule) {
  const DType dtype = common_type(rule, Types::kFloats);
  for (size_t input = 0; input < 3; ++input) {
    if (rule.input(input).rank() != 4) {
      fail(ErrorCode::kModel, "queries, keys and values must have rank 4, not {}",
           rule.input(input).rank());
    }
  }
  const Dims& queries = rule.input(0).shape;
  const Dims& keys = rule.input(1).shape;
  const Dims& values = rule.input(2).shape;
  rule.require_equal(queries[0], keys[0], "the queries and the keys differ in their batch size");
  rule.require_equal(queries[3], keys[3], "the queries and the keys differ in their head size");
  for (size_t axis = 0; axis < 3; ++axis) {
    rule.require_equal(keys[axis], values[axis], "the keys and the values differ in their shape");
  }
  if (queries[1] != keys[1]) {
    rule.require_at_least(keys[1], 1, "there are no key heads");
    rule.require_equal(queries[1], floor_div(queries[1], keys[1]) * keys[1],
                       "the query heads are not a multiple of the key heads");
  }
  if (rule.has_input(3)) {
    require_broadcasts_to(rule, rule.input(3).shape, {queries[0], queries[1], queries[2], keys[2]},
                          "the mask");
  }
  if (rule.attributes().has("window")) {
    check_count(rule.attributes().dims("window").size(), 2, "window");
  }
  rule.set_output(0, dtype, {queries[0], queries[2], queries[1], values[3]});
}

// Turns scores into weights that sum to 1. False, leaving them, if all are minus infinity.
bool to_weights(std::span<double> scores) {
  double peak = -kInfinity;
  for (const double score : scores) peak = larger(peak, score);
  if (peak == -kInfinity) return false;
  double sum = 0;
  for (double& score : scores) {
    score = std::exp(score - peak);
    sum += score;
  }
  for (double& score : scores) score /= sum;
  return true;
}

Range visible_keys(std::span<const int64_t> window, int64_t query, int64_t queries, int64_t keys) {
  if (window.empty()) return {0, keys};
  const auto position = [&](int64_t offset) {
    return std::clamp(query + std::clamp(offset, -queries, keys), int64_t{0}, keys);
  };
  return Range{0, keys}.intersect({position(window[0]), position(window[1])});
}

void run(const Call& call) {
  const Shape& shape = call.output().shape;
  const int64_t heads = shape[2];
  const int64_t width = shape[3];
  const int64_t key_heads = call.input(1).shape[1];
  const int64_t length = call.input(1).shape[2];
  const int64_t depth = call.input(1).shape[3];
  const double scale = call.attributes.real("scale", 1);
  const double unseen = call.attributes.integer("zero_masked_rows", 0) != 0 ? 0 : std::nan("");
  const auto window =
      call.attributes.has("window") ? call.integers("window") : std::vector<int64_t>();

  const double* queries = load<double>(call, call.input(0)).data();
  const double* keys = load<double>(call, call.input(1)).data();
  const double* values = load<double>(call, call.input(2)).data();
  const double* mask = call.has_input(3) ? load<double>(call, call.input(3)).data() : nullptr;
  const Shape mask_strides = broadcast_strides(call.has_input(3) ? call.input(3).shape : Shape(),
                                               {shape[0], heads, shape[1], length});
  const std::span<double> all_scores = call.scratch.take<double>(length);
  const std::span<double> result = call.scratch.make<double>(shape.elements());

  for (int64_t row = 0; row < shape.elements(0, 3); ++row) {
    const Shape index = unravel(row * width, shape);
    const int64_t batch = index[0];
    const int64_t head = index[2];
    const double* query = queries + ((batch * heads + head) * shape[1] + index[1]) * depth;
    const Range seen = visible_keys(window, index[1], shape[1], length);
    const int64_t first = (batch * key_heads + head / (heads / key_heads)) * length + seen.begin;
    const std::span<double> scores = all_scores.first(seen.size());
    for (int64_t i = 0; i < seen.size(); ++i) {
      scores[i] = scale * std::inner_product(query, query + depth, keys + (first + i) * depth, 0.0);
      if (mask != nullptr) {
        const double bias = mask[offset_of({batch, head, index[1], seen.begin + i}, mask_strides)];
        scores[i] = bias <= kHidingMask ? bias : scores[i] + bias;
      }
    }
    const std::span<double> sums = result.subspan(row * width, width);
    if (length == 0 || to_weights(scores)) {
      add_products(scores, values + first * width, sums);
    } else {
      std::ranges::fill(sums, unseen);
    }
  }
  store(result, call.output());
}

Access access(const Node& /*node*/, size_t input, size_t axis) {
  if (input > 2) return Access::whole();
  if (axis == 0) return Access::same(0);
  if (input == 0 && axis != 3) return Access::same(axis == 1 ? 2 : 1);
  return input == 2 && axis == 3 ? Access::same(3) : Access::whole();
}

}  // namespace

void define_scaled_dot_product_attention(OpSet& ops) {
  using enum Preservation;
  ops.add({
      .name = "ScaledDotProductAttention",
      .internal = true,
      .inputs = {3, 4},
      .attributes = {{"scale"}, {.name = "window", .symbolic = true}, {"zero_masked_rows"}},
      .profile =
          {
              .computation_structures = {Structure::kContraction, Structure::kRescaledStreaming,
                                         Structure::kSummaryState, Structure::kWeightedAggregation},
              .preservation_classes = {kOrder, kRepresentation, kSummaryState, kRescaling,
                                       kRematerialization},
              .access = access,
              .possible_primitives = {"packed_gemm", "max_reduction", "streaming_state_update",
                                      "shared_memory_staging"},
              .pipeline = {"scores", "mask", "running max", "shifted exp", "weighted sum",
                           "normalize"},
              .summary = "Averages values, weighted by how well their keys match each query.",
          },
      .infer = infer,
      .run = run,
  });
}

}  // namespace linnet::ops
