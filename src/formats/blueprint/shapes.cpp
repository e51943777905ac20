// Reductions, changes of shape, and indexing.
#include <algorithm>
#include <array>
#include <charconv>

#include "formats/blueprint/operation.h"

namespace linnet::blueprint {
namespace {

constexpr int64_t kLowestIndex = -(int64_t{1} << 28);

size_t rank_of(const Operation& operation) { return operation.info().shape.rank(); }

Expr over_last_axis(const Operation& operation, std::string_view op) {
  const size_t axis = operation.axis(-1, rank_of(operation));
  if (axis + 1 != rank_of(operation)) operation.param("axis").reject("the last axis");
  return operation.reshaped(ops::add_from_source(operation.builder(), op, {operation.real()}, {}));
}

Expr softmax(const Operation& operation) { return over_last_axis(operation, "Softmax"); }
Expr log_softmax(const Operation& operation) { return over_last_axis(operation, "LogSoftmax"); }

Expr reduce(const Operation& operation, std::string_view op) {
  const Expr x = operation.real();
  const Expr rows = x->rank() == 2 ? x : x.reshape({1, product(x->shape)});
  return operation.reshaped(rows.reduce(op, 1));
}

Expr reduce_sum(const Operation& operation) { return reduce(operation, "ReduceSum"); }
Expr reduce_mean(const Operation& operation) { return reduce(operation, "ReduceMean"); }

Attributes along_axis(const Operation& operation, int64_t fallback, size_t rank) {
  return {{"axis", static_cast<int64_t>(operation.axis(fallback, rank))}};
}

Expr arg_max(const Operation& operation) {
  return ops::add_from_source(operation.builder(), "ArgMax", {operation.real()},
                              along_axis(operation, 0, rank_of(operation)))
      .cast(DType::kF32);
}

Expr reshape(const Operation& operation) { return operation.reshaped(operation.real()); }

Expr transpose(const Operation& operation) {
  const size_t rank = rank_of(operation);
  std::vector<int64_t> permutation = operation.integers("perm", kLowestIndex);
  if (permutation.empty()) {
    permutation = ops::all_axes(rank);
    std::ranges::reverse(permutation);
  }
  ops::check_count(permutation.size(), rank, "perm");
  return operation.real().transpose(ops::normalize_axes(permutation, rank));
}

// Those called inputN go by N, and others by their names.
std::pair<std::string_view, uint64_t> place_of_port(std::string_view port) {
  constexpr std::string_view kStem = "input";
  if (!port.starts_with(kStem)) return {port, 0};
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(port.begin() + kStem.size(), port.end(), number);
  if (error != std::errc() || end != port.end()) return {port, 0};
  return {kStem, number + 1};
}

Expr concat(const Operation& operation) {
  std::vector<std::string_view> ports;
  for (const auto& [port, id] : operation.node().inputs) ports.push_back(port);
  if (ports.empty()) fail(ErrorCode::kModel, "it has no inputs");
  std::ranges::sort(ports, {}, place_of_port);
  Values parts;
  for (const std::string_view port : ports) parts.push_back(operation.real(port));
  const Expr joined = ops::add_from_source(operation.builder(), "Concat", parts,
                                           along_axis(operation, 1, parts[0]->rank()));
  return operation.level("sigmoid") != 0 ? joined.apply("Sigmoid") : joined;
}

Expr split(const Operation& operation) {
  const size_t axis = operation.axis(0, rank_of(operation));
  const int64_t size = operation.info().shape[axis];
  const int64_t parts = std::ssize(operation.node().outputs);
  if (size % parts != 0) {
    fail(ErrorCode::kModel, "an axis of {} does not divide into {} equal parts", size, parts);
  }
  if (parts == 1) return operation.real();
  const int64_t each = size / parts;
  return operation.real().slice(axis, static_cast<int64_t>(operation.part()) * each, each);
}

Expr slice(const Operation& operation) {
  const Shape& output = operation.declared();
  const Shape& input = operation.sizes("input", output.rank());
  const std::vector<int64_t> starts = operation.integers("starts", kLowestIndex);
  const std::vector<int64_t> steps = operation.integers("steps", 1);
  std::vector<int64_t> axes = operation.integers("axes", kLowestIndex);
  axes = axes.empty() ? ops::all_axes(input.rank()) : ops::normalize_axes(axes, input.rank());
  if (std::max(starts.size(), steps.size()) > axes.size()) {
    fail(ErrorCode::kModel, "it has more starts or steps than axes");
  }
  ops::SliceOf part(operation.real());
  const Dims counts = operation.shape();
  for (size_t axis = 0; axis < input.rank(); ++axis) {
    const size_t entry = std::ranges::find(axes, axis) - axes.begin();
    const int64_t step = entry < steps.size() ? steps[entry] : 1;
    int64_t start = entry < starts.size() ? starts[entry] : 0;
    if (start < 0) start += input[axis];
    if (start < 0 || start + (output[axis] - 1) * step >= input[axis]) {
      fail(ErrorCode::kModel, "along axis {}, outputs_shape, {}, reaches outside its input, {}",
           axis, output.to_string(), input.to_string());
    }
    part.take(axis, start, counts[axis], step);
  }
  return {operation.builder(), part.add_to(operation.builder())};
}

Expr expand(const Operation& operation) {
  const Expr x = operation.operand();
  const size_t rank = operation.declared().rank();
  const size_t extra_ones = std::max(x->rank(), rank) - rank;
  return x.reshape(ops::sizes_between(x->shape, extra_ones, x->rank())).expand(operation.shape());
}

Expr take(const Operation& operation, std::string_view op) {
  const Expr indices = operation.stored("indices").cast(DType::kI64);
  return operation.stored("input")
      .apply(op, indices, along_axis(operation, 0, rank_of(operation)))
      .cast(DType::kF32);
}

Expr gather(const Operation& operation) { return take(operation, "Gather"); }
Expr gather_elements(const Operation& operation) { return take(operation, "GatherElements"); }

constexpr std::array<Operator, 20> kOperators = {{
    {"Softmax", softmax, Rows::kLastAxis},
    {"LogSoftmax", log_softmax, Rows::kLastAxis},
    {"ReduceSum", reduce_sum},
    {"ReduceMean", reduce_mean},
    {"ArgMax", arg_max},
    {"Reshape", reshape, Rows::kElements},
    {"Flatten", reshape, Rows::kElements},
    {"Squeeze", reshape, Rows::kElements},
    {"Unsqueeze", reshape, Rows::kElements},
    {"Identity", reshape, Rows::kElements},
    {"Dropout", reshape, Rows::kElements},
    {"Transpose", transpose},
    {"Concat", concat, Rows::kOtherAxes},
    {"Concat2", concat, Rows::kOtherAxes},
    {"Split", split, Rows::kOtherAxes},
    {"Slice", slice, Rows::kOtherAxes},
    {"Expand", expand, Rows::kElements},
    {"Broadcast", expand, Rows::kElements},
    {"Gather", gather},
    {"GatherElements", gather_elements},
}};

}  // namespace

std::span<const Operator> shape_operators() { return kOperators; }

}  // namespace linnet::blueprint
