#include "passes/exact_products.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>

#include "base/range.h"
#include "passes/rewriting.h"

namespace linnet::passes {
namespace {

// A factor's elements lie in a range of this width that includes 0. So a sum of products is at most
// this times the other factor's positive elements, or its negative ones.
constexpr int64_t kSpan = 255;
constexpr int64_t kMaxWeight = (int64_t{1} << 24) / kSpan;
constexpr int64_t kSafeDepth = 256;  // whatever the elements
static_assert(kSafeDepth * kSpan <= kMaxWeight);

// The second factor as [outer, depth, taps, columns]: a sum runs over the depth and the taps.
struct WeightLayout {
  int64_t outer;
  int64_t depth;
  int64_t taps;
  int64_t columns;
};

// The weights that one sum has met.
struct Total {
  int32_t sum = 0;
  int32_t magnitude = 0;

  void add(float weight) {
    sum += static_cast<int32_t>(weight);
    magnitude += std::abs(static_cast<int32_t>(weight));
  }

  // The positive ones and the negative ones are each within the limit.
  bool is_exact() const { return magnitude + std::abs(sum) <= 2 * kMaxWeight; }
};

// Adds a range of the depth to each total. False if a sum might no longer be exact.
bool add_weights(std::vector<Total>& totals, const float* weights, const WeightLayout& layout,
                 Range range) {
  const auto [outer, depth, taps, columns] = layout;
  const int64_t count = range.size() * taps;
  for (int64_t row = 0; row < outer; ++row) {
    const float* first = weights + (row * depth + range.begin) * taps * columns;
    Total* targets = totals.data() + row * columns;
    if (columns == 1) {
      for (int64_t i = 0; i < count; ++i) targets->add(first[i]);
      continue;
    }
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t column = 0; column < columns; ++column) targets[column].add(*first++);
    }
  }
  return std::ranges::all_of(totals, &Total::is_exact);
}

// Where the parts begin and end along the depth. Empty if there is no good way to cut it.
std::vector<int64_t> cuts_for(const Value& weights, const WeightLayout& layout) {
  constexpr int64_t kMaxParts = 256;
  constexpr int64_t kMaxTaps = int64_t{1} << 20;  // so that a Total cannot overflow
  const int64_t safe = kSafeDepth / std::max<int64_t>(layout.taps, 1);
  if (layout.depth <= safe) return {0, layout.depth};
  if (layout.taps > (weights.constant ? kMaxTaps : kSafeDepth)) return {};

  const Tensor elements = weights.constant ? weights.constant->load() : Tensor();
  std::vector<Total> totals(layout.outer * layout.columns);
  const int64_t step = std::max<int64_t>(safe, 1);
  std::vector<int64_t> cuts = {0};
  for (int64_t begin = 0; begin < layout.depth; begin += step) {
    const Range range = {begin, std::min(begin + step, layout.depth)};
    if (weights.constant) {
      if (add_weights(totals, elements.as<float>(), layout, range)) continue;
      std::ranges::fill(totals, Total());
      if (!add_weights(totals, elements.as<float>(), layout, range)) return {};
    }
    if (begin > 0) cuts.push_back(begin);
    if (std::ssize(cuts) > kMaxParts) return {};
  }
  cuts.push_back(layout.depth);
  return cuts;
}

Value* sliced(Builder& builder, Value* value, size_t axis, int64_t begin, int64_t end) {
  if (value->shape[axis] == end - begin) return value;
  Dims starts(value->rank(), 0);
  Dims shape = value->shape;
  starts[axis] = begin;
  shape[axis] = end - begin;
  return builder.add("StridedSlice", {value},
                     {{"starts", starts}, {"steps", Dims(value->rank(), 1)}, {"shape", shape}});
}

// The Round changes nothing, but keeps later passes from moving a scale into the weights.
Value* add_part(Builder& builder, std::string_view op, Values factors, Attributes attributes) {
  attributes.set("whole_numbers", int64_t{1});
  return builder.add("Round", {builder.add(op, std::move(factors), std::move(attributes))});
}

ExactParts cut_product(Builder& builder, std::string_view op, const Values& factors,
                       std::array<size_t, 2> depth_axes, const std::vector<int64_t>& cuts,
                       const Attributes& attributes) {
  ExactParts result;
  for (size_t i = 0; i + 1 < cuts.size(); ++i) {
    Values parts = factors;
    if (cuts.size() > 2) {
      for (const size_t side : {0, 1}) {
        parts[side] = sliced(builder, factors[side], depth_axes[side], cuts[i], cuts[i + 1]);
      }
    }
    result.parts.push_back(add_part(builder, op, parts, attributes));
  }
  return result;
}

ExactParts convolution_parts(Builder& builder, const Node& node) {
  const std::optional<Shape> shape = node.inputs[1]->static_shape();
  if (!shape) return {};
  const std::vector<int64_t> cuts =
      cuts_for(*node.inputs[1], {(*shape)[0], (*shape)[1], shape->elements(2, shape->rank()), 1});
  if (cuts.size() > 2 && node.attributes.integer("group") != 1) return {};
  return cut_product(builder, "Conv", node.inputs, {1, 1}, cuts, node.attributes);
}

// Pads the depth, and splits it into [count, length].
Value* in_pieces(Builder& builder, Value* factor, size_t axis, const Dim& count,
                 const Dim& length) {
  Dims pads(2 * factor->rank());
  pads[factor->rank() + axis] = count * length - factor->shape[axis];
  Dims shape = factor->shape;
  shape[axis] = length;
  shape.insert(shape.begin() + static_cast<int64_t>(axis), count);
  Value* padded = builder.add("Pad", {factor}, {{"pads", pads}, {"mode", std::string("constant")}});
  return reshaped(builder, padded, shape);
}

// For a depth that changes between runs, as in attention: its pieces are one more batch axis.
ExactParts batched_parts(Builder& builder, Value* a, Value* b) {
  if (std::min(a->rank(), b->rank()) < 2 || std::max(a->rank(), b->rank()) == kMaxRank) return {};
  const Dim count = ceil_div(a->shape.back(), kSafeDepth);
  const Dim length = builder.symbols().min(a->shape.back(), kSafeDepth);
  a = in_pieces(builder, a, a->rank() - 1, count, length);
  b = in_pieces(builder, b, b->rank() - 2, count, length);
  Permutation pieces_first(a->rank());
  std::iota(pieces_first.begin(), pieces_first.end(), 0);
  std::swap(pieces_first[a->rank() - 3], pieces_first[a->rank() - 2]);
  Value* sums = add_part(builder, "MatMul", {transposed(builder, a, pieces_first), b}, {});
  return {{sums}, std::ssize(sums->shape) - 3};
}

ExactParts matrix_parts(Builder& builder, const Node& node) {
  Value* a = node.inputs[0];
  Value* b = node.inputs[1];
  const size_t axis = b->rank() - std::min<size_t>(b->rank(), 2);
  const std::optional<int64_t> depth = b->shape[axis].constant();
  if (!depth) return batched_parts(builder, a, b);
  WeightLayout layout = {1, *depth, 1, 1};
  if (b->constant) {
    layout.outer = b->constant->shape().elements(0, axis);
    layout.columns = b->constant->shape().elements(axis + 1, b->rank());
  }
  return cut_product(builder, "MatMul", node.inputs, {a->rank() - 1, axis}, cuts_for(*b, layout),
                     {});
}

}  // namespace

ExactParts exact_parts(Builder& builder, const Node& product) {
  return product.is("ConvInteger") ? convolution_parts(builder, product)
                                   : matrix_parts(builder, product);
}

}  // namespace linnet::passes
