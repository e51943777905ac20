// Unique finds the distinct rows of a matrix with UniqueRows, and gathers them.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/strings.h"
#include "ops/common/elements.h"
#include "ops/common/expr.h"
#include "ops/common/operands.h"

namespace linnet::ops {
namespace {

Values expand(Builder& builder, const SourceNode& source) {
  Expr input = Inputs(builder, source)[0];
  if (!source.attributes.has("axis")) input = input.reshape({product(input->shape)});
  const int64_t axis = axis_attribute(source, 0, input->rank());
  std::vector<int64_t> axis_first = all_axes(input->rank());
  std::rotate(axis_first.begin(), axis_first.begin() + axis, axis_first.begin() + axis + 1);
  const Expr moved = input.transpose(axis_first);
  const Expr rows = moved.reshape({moved.size(0), product(std::span(moved->shape).subspan(1))});
  const int64_t sorted = flag_attribute(source.attributes, "sorted", true) ? 1 : 0;
  Values outputs = builder.add(builder.ops().get("UniqueRows"), {rows}, {{"sorted", sorted}}, 3);
  outputs.insert(outputs.begin(), input.gather(outputs[0], axis));
  return outputs;
}

// The outputs: each distinct row's first position, each row's number among them, and their counts.
void infer(ShapeRule& rule) {
  shape_of_rank(rule, 0, 2, "input 0");
  const Dim distinct = rule.measured_size();
  rule.set_output(0, DType::kI64, {distinct});
  rule.set_output(1, DType::kI64, {rule.input(0).shape[0]});
  rule.set_output(2, DType::kI64, {distinct});
}

// NaNs come last, and count as equal.
template <typename Element>
bool precedes(const Element& a, const Element& b) {
  if constexpr (std::is_floating_point_v<Element>) {
    if (std::isnan(b)) return !std::isnan(a);
  }
  return a < b;
}

template <>
bool precedes(const String& a, const String& b) {
  return a.text() < b.text();
}

// Gives each row the position of the first that equals it. `order` gets sorted by row.
template <typename Element>
void find_firsts(const Element* elements, int64_t width, std::span<int64_t> order,
                 std::span<int64_t> firsts) {
  const auto less = [=](int64_t a, int64_t b) {
    return std::lexicographical_compare(elements + a * width, elements + (a + 1) * width,
                                        elements + b * width, elements + (b + 1) * width,
                                        precedes<Element>);
  };
  std::ranges::sort(order, [&](int64_t a, int64_t b) { return a < b ? !less(b, a) : less(a, b); });
  for (size_t i = 0; i < order.size(); ++i) {
    const bool is_new = i == 0 || less(order[i - 1], order[i]);
    firsts[order[i]] = is_new ? order[i] : firsts[order[i - 1]];
  }
}

struct Groups {
  explicit Groups(const Call& call)
      : order(call.scratch.take<int64_t>(call.input(0).shape[0])),
        firsts(call.scratch.take<int64_t>(call.input(0).shape[0])) {
    const TensorView& rows = call.input(0);
    std::iota(order.begin(), order.end(), 0);
    if (rows.dtype == DType::kString) {
      find_firsts(rows.as<const String>(), rows.shape[1], order, firsts);
      return;
    }
    with_wide_type(rows.dtype, [&]<typename Wide>(Wide) {
      find_firsts(load<Wide>(call, rows).data(), rows.shape[1], order, firsts);
    });
  }

  std::span<int64_t> order;
  std::span<int64_t> firsts;
};

void measure(const Call& call, std::span<int64_t> sizes) {
  const Groups groups(call);
  sizes[0] =
      std::ranges::count_if(groups.order, [&](int64_t row) { return groups.firsts[row] == row; });
}

void run(const Call& call) {
  const auto [order, firsts] = Groups(call);
  if (call.attributes.integer("sorted") == 0) std::iota(order.begin(), order.end(), 0);
  const std::span<int64_t> distinct = call.output(0).span<int64_t>();
  const std::span<int64_t> numbers = call.output(1).span<int64_t>();
  const std::span<int64_t> counts = call.output(2).span<int64_t>();
  std::ranges::fill(counts, 0);
  int64_t found = 0;
  for (const int64_t row : order) {
    if (firsts[row] == row) {
      distinct[found] = row;
      numbers[row] = found++;
    }
    numbers[row] = numbers[firsts[row]];
    ++counts[numbers[row]];
  }
}

Profile profile(std::string_view summary) {
  return {.computation_structures = {Structure::kScan},
          .possible_primitives = {"sort", "stream_compaction"},
          .pipeline = {"sort", "count", "write indices"},
          .summary = summary};
}

}  // namespace

void define_unique(OpSet& ops) {
  ops.add({
      .name = "Unique",
      .outputs = {1, 4},
      .attributes = {{"axis", Role::kAxes}, {"sorted"}},
      .profile = profile("Lists the distinct elements, or the distinct slices along an axis."),
      .expand = expand,
  });
  ops.add({
      .name = "UniqueRows",
      .internal = true,
      .outputs = {3, 3},
      .attributes = {{"sorted"}},
      .profile = profile("Finds, numbers and counts the distinct rows of a matrix."),
      .infer = infer,
      .run = run,
      .measure = measure,
  });
}

}  // namespace linnet::ops
