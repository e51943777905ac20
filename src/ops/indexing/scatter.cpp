// Operators that update a copy of their data, where indices point.
#include <algorithm>
#include <cstring>
#include <utility>

#include "base/range.h"
#include "ops/common/elements.h"
#include "ops/common/indices.h"
#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

enum class Reduction : uint8_t { kNone, kAdd, kMul, kMax, kMin, kMean };

Reduction reduction_of(const Attributes& attributes) {
  const std::string_view name = attributes.text("reduction", "none");
  if (name == "none") return Reduction::kNone;
  if (name == "add") return Reduction::kAdd;
  if (name == "mul") return Reduction::kMul;
  if (name == "max") return Reduction::kMax;
  if (name == "min") return Reduction::kMin;
  if (name == "mean") return Reduction::kMean;
  fail(ErrorCode::kModel, "'reduction' must be none, add, mul, max, min or mean, not '{}'", name);
}

void infer_updates(ShapeRule& rule, const Dims& expected) {
  const Value& data = rule.input(0);
  const Value& updates = rule.input(2);
  if (const Reduction reduction = reduction_of(rule.attributes()); reduction != Reduction::kNone) {
    input_type(rule, 0, reduction == Reduction::kMean ? Types::kNumbers : Types::kNumbersOrBool);
  }
  if (updates.dtype != data.dtype) {
    fail(ErrorCode::kModel, "the data is {}, but the updates are {}", name_of(data.dtype),
         name_of(updates.dtype));
  }
  if (updates.rank() != expected.size()) {
    fail(ErrorCode::kModel, "the updates must have rank {}, not {}", expected.size(),
         updates.rank());
  }
  for (size_t axis = 0; axis < expected.size(); ++axis) {
    rule.require_equal(updates.shape[axis], expected[axis],
                       "the updates do not have the shape that the indices select");
  }
  rule.set_output(0, data.dtype, data.shape);
}

void infer_nd(ShapeRule& rule) { infer_updates(rule, shape_of_blocks(rule, 0)); }

void infer_elements(ShapeRule& rule) {
  check_element_indices(rule);
  infer_updates(rule, rule.input(1).shape);
}

Values expand_elements(Builder& builder, const SourceNode& source) {
  Attributes attributes = source.attributes;
  attributes.set("axis", axis_attribute(source, 0, required_input(source, 0)->rank()));
  return {builder.add("ScatterElements", source.inputs, std::move(attributes))};
}

void replace_blocks(const Call& call, std::span<const int64_t> blocks, int64_t block_elements) {
  copy_input(call);
  const std::byte* updates = call.input(2).bytes();
  std::byte* target = call.output().bytes();
  with_block_size(block_elements * size_of(call.output().dtype), [=](auto size) {
    for (size_t i = 0; i < blocks.size(); ++i) {
      std::memcpy(target + blocks[i] * size, updates + i * size, size);
    }
  });
}

double mean_of(double sum, int64_t count) { return sum / static_cast<double>(count); }
int64_t mean_of(int64_t sum, int64_t count) { return floor_div(sum, count); }
uint64_t mean_of(uint64_t sum, int64_t count) { return sum / static_cast<uint64_t>(count); }

// The data's own element counts as one term.
template <typename Wide>
void sums_to_means(const Call& call, std::span<const int64_t> blocks, int64_t block_elements,
                   std::span<Wide> sums) {
  const std::span<int64_t> terms = call.scratch.take<int64_t>(std::ssize(sums) / block_elements);
  std::ranges::fill(terms, 1);
  for (const int64_t block : blocks) ++terms[block];
  for (const int64_t block : blocks) {
    const int64_t count = std::exchange(terms[block], 1);
    for (Wide& sum : sums.subspan(block * block_elements, block_elements))
      sum = mean_of(sum, count);
  }
}

template <typename Wide>
void reduce_blocks(const Call& call, std::span<const int64_t> blocks, int64_t block_elements,
                   Reduction reduction) {
  Wide (*combine)(Wide, Wide) = plus;
  if (reduction == Reduction::kMul) combine = times;
  if (reduction == Reduction::kMax) combine = larger;
  if (reduction == Reduction::kMin) combine = smaller;
  const std::span<Wide> values = load<Wide>(call, call.input(0));
  const Wide* update = load<Wide>(call, call.input(2)).data();
  for (const int64_t block : blocks) {
    for (Wide& value : values.subspan(block * block_elements, block_elements)) {
      value = combine(value, *update++);
    }
  }
  if (reduction == Reduction::kMean) sums_to_means(call, blocks, block_elements, values);
  store(values, call.output());
}

void update_blocks(const Call& call, std::span<const int64_t> blocks, int64_t block_elements) {
  const Reduction reduction = reduction_of(call.attributes);
  if (reduction == Reduction::kNone) return replace_blocks(call, blocks, block_elements);
  with_wide_type(call.input(0).dtype, [&]<typename Wide>(Wide) {
    reduce_blocks<Wide>(call, blocks, block_elements, reduction);
  });
}

void run_nd(const Call& call) {
  const Shape& data = call.input(0).shape;
  const TensorView& indices = call.input(1);
  update_blocks(call, load_blocks(call, indices, data, 0),
                data.elements(indices.shape.back(), data.rank()));
}

void run_elements(const Call& call) { update_blocks(call, load_element_offsets(call), 1); }

Access access_nd(const Node& node, size_t input, size_t axis) {
  const Value& indices = *node.inputs[1];
  const size_t depth = indices.shape.back().evaluate({});
  // Along an indexed axis, what happens at a position depends on which one it is.
  if (input == 1 || axis < depth) return Access::whole();
  if (input == 0) return Access::same(axis);
  return Access::same(indices.rank() - 1 + axis - depth);
}

// Not kDataMovement: a reduction computes with the elements.
Profile profile(std::string_view summary, AccessRule access = nullptr) {
  return {.preservation_classes = {Preservation::kRepresentation},
          .access = access,
          .possible_primitives = {"block_copy", "indexed_copy", "atomic_update"},
          .pipeline = {"copy", "locate", "update"},
          .summary = summary};
}

}  // namespace

void define_scatter(OpSet& ops) {
  ops.add({
      .name = "ScatterND",
      .inputs = {3, 3},
      .attributes = {{"reduction"}},
      .profile = profile("Updates the blocks that rows of indices name.", access_nd),
      .infer = infer_nd,
      .run = run_nd,
  });
  ops.add({
      .name = "ScatterElements",
      .inputs = {3, 3},
      .attributes = {{"axis", Role::kAxes}, {"reduction"}},
      .profile = profile("Updates one position along an axis for each index."),
      .expand = expand_elements,
      .infer = infer_elements,
      .run = run_elements,
  });
  ops.add({
      .name = "Scatter",
      .inputs = {3, 3},
      .attributes = {{"axis", Role::kAxes}},
      .profile = profile("Replaces one position along an axis for each index."),
      .expand = expand_elements,
  });
}

}  // namespace linnet::ops
