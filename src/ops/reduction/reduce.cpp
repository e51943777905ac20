// The Reduce family. A canonical node has sorted `axes`, and keeps them with size 1.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "base/strided.h"
#include "ops/common/elements.h"
#include "ops/common/logarithms.h"
#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Values expand(Builder& builder, const SourceNode& source, std::string_view op) {
  Value* input = required_input(source, 0);
  auto axes = normalize_axes(integers_or(source.attributes, "axes", {}), input->rank());
  if (axes.empty() && source.attributes.integer("noop_with_empty_axes", 0) == 0) {
    axes = all_axes(input->rank());
  }
  std::ranges::sort(axes);
  Value* result = builder.add(op, {input}, {{"axes", to_dims(axes)}});
  if (source.attributes.integer("keepdims", 1) != 0) return {result};
  Dims shape;
  for (const int64_t axis : all_axes(input->rank())) {
    if (!std::ranges::binary_search(axes, axis)) shape.push_back(input->shape[axis]);
  }
  return {reshape(builder, result, std::move(shape))};
}

template <Types kAllowed>
void infer(ShapeRule& rule) {
  Dims shape = rule.input(0).shape;
  for (const int64_t axis : rule.attributes().integers("axes")) {
    shape[canonical_axis(axis, shape.size())] = 1;
  }
  rule.set_output(0, input_type(rule, 0, kAllowed), std::move(shape));
}

Access access(const Node& node, size_t /*input*/, size_t axis) {
  const bool reduced = std::ranges::count(node.attributes.integers("axes"), axis) > 0;
  return reduced ? Access::whole() : Access::same(axis);
}

// For each output element, combine(... combine(initial, x0) ..., xn) over its inputs.
template <typename Wide, typename Combine>
std::span<Wide> fold(const Call& call, Wide initial, Combine combine) {
  const std::span<Wide> totals = call.scratch.take<Wide>(call.output().elements());
  std::ranges::fill(totals, initial);
  if (call.input(0).elements() == 0) return totals;

  Shape shape = call.input(0).shape;
  std::array strides = {broadcast_strides(call.output().shape, shape)};
  merge_axes(shape, strides, 1);
  const int64_t length = shape.back();
  const Wide* row = load<Wide>(call, call.input(0)).data();
  Shape index = Shape::filled(shape.rank(), 0);
  do {
    Wide* total = totals.data() + offset_of(index, strides[0]);
    if (strides[0].back() == 0) {
      *total = std::accumulate(row, row + length, *total, combine);
    } else {
      std::transform(total, total + length, row, total, combine);
    }
    row += length;
  } while (next_index(index, shape, shape.rank() - 1));
  return totals;
}

// The plain loop for a generic lambda, which gets the wide type of the input.
template <int kInitial, typename Combine>
constexpr auto folding(Combine /*combine*/) {
  return +[](const Call& call) {
    with_wide_type(call.input(0).dtype, [&]<typename Wide>(Wide) {
      store(fold(call, Wide{kInitial}, Combine{}), call.output());
    });
  };
}

// The smallest or largest value of a type: the maximum or minimum of no elements.
template <typename Wide>
Wide limit_of(DType dtype, bool largest) {
  if constexpr (std::is_floating_point_v<Wide>) {
    return largest ? kInfinity : -kInfinity;
  } else {
    const bool is_signed = is_signed_integer(dtype);
    const size_t bits = dtype == DType::kBool ? 1 : 8 * size_of(dtype) - (is_signed ? 1 : 0);
    const auto high = static_cast<Wide>(~uint64_t{0} >> (64 - bits));
    if (largest) return high;
    return is_signed ? ~high : 0;
  }
}

template <bool kMinimum>
void run_extreme(const Call& call) {
  const DType dtype = call.input(0).dtype;
  with_wide_type(dtype, [&]<typename Wide>(Wide) {
    const auto pick = [](Wide a, Wide b) { return kMinimum ? smaller(a, b) : larger(a, b); };
    store(fold(call, limit_of<Wide>(dtype, kMinimum), pick), call.output());
  });
}

void run_mean(const Call& call) {
  const int64_t count = call.input(0).elements() / call.output().elements();
  with_wide_type(call.input(0).dtype, [&]<typename Wide>(Wide) {
    const std::span<Wide> totals = fold(call, Wide{0}, [](Wide a, Wide b) { return plus(a, b); });
    // The mean of no elements is NaN, or 0 for integers.
    if (count > 0 || std::is_floating_point_v<Wide>) {
      for (Wide& total : totals) total /= static_cast<Wide>(count);
    }
    store(totals, call.output());
  });
}

void run_l2(const Call& call) {
  const std::span<double> totals =
      fold(call, 0.0, [](double sum, double x) { return sum + x * x; });
  for (double& total : totals) total = std::sqrt(total);
  store(totals, call.output());
}

void run_log_sum(const Call& call) {
  const std::span<double> totals = fold(call, 0.0, std::plus<>());
  for (double& total : totals) total = std::log(total);
  store(totals, call.output());
}

void run_log_sum_exp(const Call& call) {
  store(fold(call, -kInfinity, log_add_exp), call.output());
}

struct Row {
  std::string_view name;
  std::string_view summary;
  decltype(OpDef::run) run;
  decltype(OpDef::infer) shape_rule = infer<Types::kNumbers>;
};

constexpr std::array<Row, 10> kRows = {{
    {"ReduceSum", "Sums along axes.", folding<0>([](auto sum, auto x) { return plus(sum, x); })},
    {"ReduceProd", "Multiplies along axes.",
     folding<1>([](auto total, auto x) { return times(total, x); })},
    {"ReduceL1", "Sums absolute values along axes.",
     folding<0>([](auto sum, auto x) { return plus(sum, magnitude(x)); })},
    {"ReduceSumSquare", "Sums squares along axes.",
     folding<0>([](auto sum, auto x) { return plus(sum, times(x, x)); })},
    {"ReduceMean", "Averages along axes.", run_mean},
    {"ReduceMax", "Takes the largest element along axes.", run_extreme<false>,
     infer<Types::kNumbersOrBool>},
    {"ReduceMin", "Takes the smallest element along axes.", run_extreme<true>,
     infer<Types::kNumbersOrBool>},
    {"ReduceL2", "Takes the Euclidean norm along axes.", run_l2},
    {"ReduceLogSum", "Takes the logarithm of the sum along axes.", run_log_sum},
    {"ReduceLogSumExp", "Takes the logarithm of the sum of e^x along axes.", run_log_sum_exp},
}};

template <size_t kIndex>
OpDef reduction() {
  const Row& row = kRows[kIndex];
  return {
      .name = row.name,
      .inputs = {1, 2},
      .attributes = {{.name = "axes", .role = Role::kAxes, .input = 1},
                     {"keepdims"},
                     {"noop_with_empty_axes"}},
      .profile = reduction_profile(row.summary, access, {"accumulate", "finish"}),
      .expand =
          [](Builder& builder, const SourceNode& source) {
            return expand(builder, source, kRows[kIndex].name);
          },
      .infer = row.shape_rule,
      .run = row.run,
      .follows_layout = true,
  };
}

template <size_t... kIndices>
void add_rows(OpSet& ops, std::index_sequence<kIndices...> /*indices*/) {
  (ops.add(reduction<kIndices>()), ...);
}

}  // namespace

void define_reduce(OpSet& ops) { add_rows(ops, std::make_index_sequence<kRows.size()>()); }

}  // namespace linnet::ops
