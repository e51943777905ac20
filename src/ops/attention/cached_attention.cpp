// A decoder layer's causal attention over its cache, as one step: it turns the queries and keys by
// their positions, writes the keys and values into the cache, and attends to all up to each query.
//
//   inputs  Q [1, length, heads * depth]
//           K and V [1, length, key heads * depth]; if they are left out, they follow Q in its rows
//           the cache [slots, key heads, capacity, depth], in float32, or float16 that saturates
//           optionally cosines and sines [length, depth / 2], for pairs of one element from each
//           half
//   output  [1, length, heads * depth]
//
// The keys go to the cache's `slot` and the values to the next, after the `past` positions. The
// cache is a graph's input that outlasts the run, and no other node may touch those slots. Only
// the session's own runs may change the past, since a GPU keeps a copy. A query sees `window`
// positions at most, its own the last.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/common/elements.h"
#include "ops/common/operator.h"
#include "ops/common/products.h"

namespace linnet::ops {
namespace {

enum Input : uint8_t { kQueries, kKeys, kValues, kCache, kCosines, kSines };

void require_floats(ShapeRule& rule, size_t input, const Dims& shape) {
  if (!rule.has_input(input) || rule.input(input).dtype != DType::kF32 ||
      rule.input(input).rank() != shape.size()) {
    fail(ErrorCode::kModel, "input {} must be float32 of rank {}", input, shape.size());
  }
  for (size_t axis = 0; axis < shape.size(); ++axis)
    rule.require_equal(rule.input(input).shape[axis], shape[axis],
                       "an input does not fit the cache");
}

void infer(ShapeRule& rule) {
  check_rank_at_least(rule.input(kQueries), 3, "the queries");
  const Value& cache = rule.input(kCache);
  if (cache.rank() != 4 || (cache.dtype != DType::kF32 && cache.dtype != DType::kF16)) {
    fail(ErrorCode::kModel, "the cache must be float32 or float16, of rank 4");
  }
  const Dim& length = rule.input(kQueries).shape[1];
  const Dim& depth = cache.shape[3];
  const Dim key_width = cache.shape[1] * depth;
  const Dim packed = rule.has_input(kKeys) ? Dim(0) : key_width * 2;
  rule.require_at_least(key_width, 1, "the cache has no heads");
  const Dim width = floor_div(rule.input(kQueries).shape[2] - packed, key_width) * key_width;
  require_floats(rule, kQueries, {1, length, width + packed});
  if (rule.has_input(kKeys) || rule.has_input(kValues)) {
    for (const Input input : {kKeys, kValues}) require_floats(rule, input, {1, length, key_width});
  }
  if (rule.has_input(kCosines) || rule.has_input(kSines)) {
    rule.require_equal(floor_div(depth, 2) * 2, depth, "heads are turned in pairs");
    for (const Input input : {kCosines, kSines})
      require_floats(rule, input, {length, floor_div(depth, 2)});
  }
  const Dims& past = rule.attributes().dims("past");
  check_count(past.size(), 1, "past");
  rule.require_at_least(past[0], 0, "the past is negative");
  rule.require_at_least(cache.shape[2], past[0] + length, "the cache is too short");
  rule.require_at_least(rule.attributes().integer("slot"), 0, "the slot is negative");
  rule.require_at_least(cache.shape[0], rule.attributes().integer("slot") + 2,
                        "the cache has too few slots");
  rule.require_at_least(rule.attributes().integer("window", 1), 1, "the window is empty");
  rule.set_output(0, DType::kF32, {1, length, width});
}

class Run {
 public:
  explicit Run(const Call& call)
      : call_(call),
        cache_(call.input(kCache)),
        depth_(cache_.shape[3]),
        key_heads_(cache_.shape[1]),
        heads_(call.output().shape[2] / depth_),
        past_(call.integers("past")[0]) {}

  void run() const {
    const int64_t length = call_.output().shape[1];
    for (int64_t position = 0; position < length; ++position) {
      for (int64_t head = 0; head < key_heads_; ++head) {
        for (const Input input : {kKeys, kValues}) write(input, position, head);
      }
    }
    const std::span<double> result = call_.scratch.make<double>(call_.output().elements());
    for (int64_t head = 0; head < heads_; ++head) {
      const std::vector<double> keys = recall(kKeys, head, past_ + length);
      const std::vector<double> values = recall(kValues, head, past_ + length);
      for (int64_t position = 0; position < length; ++position) {
        attend(read(kQueries, position, head), past_ + position + 1, keys.data(), values.data(),
               result.subspan((position * heads_ + head) * depth_, depth_));
      }
    }
    store(result, call_.output());
  }

 private:
  // One head of an input, turned unless it is a value.
  std::vector<double> read(Input input, int64_t position, int64_t head) const {
    const bool is_packed = input != kQueries && !call_.has_input(kKeys);
    if (is_packed) head += heads_ + (input == kValues ? key_heads_ : 0);
    const TensorView& source = call_.input(is_packed ? kQueries : input);
    const float* first = source.as<float>() + position * source.shape[2] + head * depth_;
    std::vector<double> elements(first, first + depth_);
    const int64_t pairs = input != kValues && call_.has_input(kCosines) ? depth_ / 2 : 0;
    for (int64_t pair = 0; pair < pairs; ++pair) {
      const double cosine = call_.input(kCosines).as<float>()[position * pairs + pair];
      const double sine = call_.input(kSines).as<float>()[position * pairs + pair];
      elements[pair] = first[pair] * cosine - first[pairs + pair] * sine;
      elements[pairs + pair] = first[pair] * sine + first[pairs + pair] * cosine;
    }
    return elements;
  }

  std::byte* cached(Input input, int64_t key_head, int64_t position) const {
    const int64_t slot = call_.attributes.integer("slot") + (input == kValues ? 1 : 0);
    const int64_t row = (slot * key_heads_ + key_head) * cache_.shape[2] + position;
    return cache_.bytes() + row * depth_ * size_of(cache_.dtype);
  }

  void write(Input input, int64_t position, int64_t key_head) const {
    constexpr double kLargestHalf = 65504;
    std::vector<double> row = read(input, position, key_head);
    for (double& element : row) {
      if (cache_.dtype == DType::kF16) element = std::clamp(element, -kLargestHalf, kLargestHalf);
    }
    convert(DType::kF64, row.data(), 1, cache_.dtype, cached(input, key_head, past_ + position),
            depth_);
  }

  std::vector<double> recall(Input input, int64_t head, int64_t positions) const {
    std::vector<double> rows(positions * depth_);
    convert(cache_.dtype, cached(input, head / (heads_ / key_heads_), 0), 1, DType::kF64,
            rows.data(), std::ssize(rows));
    return rows;
  }

  void attend(const std::vector<double>& query, int64_t end, const double* keys,
              const double* values, std::span<double> sums) const {
    const int64_t first = end - std::min(end, call_.attributes.integer("window", end));
    const double scale = call_.attributes.real("scale", 1);
    std::vector<double> weights;
    for (int64_t key = first; key < end; ++key)
      weights.push_back(scale *
                        std::inner_product(query.begin(), query.end(), keys + key * depth_, 0.0));
    const double peak = std::ranges::max(weights);
    for (double& weight : weights) weight = std::exp(weight - peak);
    add_products(weights, values + first * depth_, sums);
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (double& sum : sums) sum /= total;
  }

  const Call& call_;
  const TensorView& cache_;
  int64_t depth_;
  int64_t key_heads_;
  int64_t heads_;
  int64_t past_;
};

}  // namespace

void define_cached_attention(OpSet& ops) {
  using enum Preservation;
  ops.add({
      .name = "linnet.CachedAttention",
      .internal = true,
      .inputs = {4, 6},
      .attributes = {{.name = "past", .symbolic = true}, {"scale"}, {"slot"}, {"window"}},
      .profile =
          {
              .computation_structures = {Structure::kContraction, Structure::kRescaledStreaming,
                                         Structure::kSummaryState, Structure::kWeightedAggregation},
              .preservation_classes = {kOrder, kSummaryState, kRescaling},
              .possible_primitives = {"packed_gemm", "max_reduction", "streaming_state_update"},
              .pipeline = {"rotate", "write the cache", "scores", "running max", "shifted exp",
                           "weighted sum", "normalize"},
              .summary = "Adds keys and values to a decoder's cache, and attends to all so far.",
          },
      .infer = infer,
      .run = [](const Call& call) { Run(call).run(); },
  });
}

}  // namespace linnet::ops
