// Operators that copy runs of elements to places that a small integer input decides.
#include <algorithm>
#include <cstring>

#include "base/range.h"
#include "ops/common/elements.h"
#include "ops/common/expr.h"
#include "ops/common/operands.h"

namespace linnet::ops {
namespace {

void require_one_per_batch(ShapeRule& rule, size_t input, const Dim& batch, std::string_view what) {
  input_type(rule, input, Types::kIndices);
  if (rule.input(input).rank() != 1) fail(ErrorCode::kModel, "{} must have rank 1", what);
  rule.require_equal(rule.input(input).shape[0], batch,
                     fmt::format("{} must have one entry for each item of the batch", what));
}

void infer_trilu(ShapeRule& rule) {
  check_rank_at_least(rule.input(0), 2, "input 0");
  if (rule.has_input(1)) {
    input_type(rule, 1, Types::kIndices);
    rule.require_equal(product(rule.input(1).shape), 1, "'k' must have one element");
  }
  rule.attributes().integer("upper", 1);
  rule.set_output(0, rule.input(0).dtype, rule.input(0).shape);
}

void run_trilu(const Call& call) {
  const TensorView& input = call.input(0);
  const auto [matrices, rows, columns] = AroundAxis(input.shape, input.shape.rank() - 2);
  const int64_t given = call.has_input(1) ? load<int64_t>(call, call.input(1))[0] : 0;
  const int64_t diagonal = std::clamp(given, -rows, columns);
  const bool upper = call.attributes.integer("upper", 1) != 0;
  const size_t size = size_of(input.dtype);
  std::memset(call.output().data, 0, input.byte_size());
  for (int64_t row = 0; row < matrices * rows; ++row) {
    const int64_t edge = row % rows + diagonal;
    const Range kept =
        Range{0, columns}.intersect(upper ? Range{edge, columns} : Range{0, edge + 1});
    if (kept.empty()) continue;
    const size_t offset = (row * columns + kept.begin) * size;
    std::memcpy(call.output().bytes() + offset, input.bytes() + offset, kept.size() * size);
  }
}

size_t time_axis(const Attributes& attributes) {
  const bool time_is_second = flag_attribute(attributes, "time_axis", false);
  if (time_is_second == flag_attribute(attributes, "batch_axis", true)) {
    fail(ErrorCode::kModel, "'time_axis' and 'batch_axis' must differ");
  }
  return time_is_second ? 1 : 0;
}

void infer_reverse_sequence(ShapeRule& rule) {
  const Value& input = rule.input(0);
  check_rank_at_least(input, 2, "input 0");
  require_one_per_batch(rule, 1, input.shape[1 - time_axis(rule.attributes())], "the lengths");
  rule.set_output(0, input.dtype, input.shape);
}

void run_reverse_sequence(const Call& call) {
  const TensorView& input = call.input(0);
  const size_t time = time_axis(call.attributes);
  const int64_t steps = input.shape[time];
  const Shape strides = input.shape.strides();
  const size_t size = size_of(input.dtype);
  const std::span<const int64_t> lengths = load<int64_t>(call, call.input(1));
  for (int64_t batch = 0; batch < std::ssize(lengths); ++batch) {
    const int64_t length = lengths[batch];
    if (length < 0 || length > steps) {
      fail(ErrorCode::kInvalidArgument, "the length {} is not from 0 to {}", length, steps);
    }
    const auto offset = [&](int64_t step) {
      return (batch * strides[1 - time] + step * strides[time]) * size;
    };
    for (int64_t step = 0; step < steps; ++step) {
      std::memcpy(call.output().bytes() + offset(step),
                  input.bytes() + offset(step < length ? length - 1 - step : step),
                  strides[1] * size);
    }
  }
}

Values expand_tensor_scatter(Builder& builder, const SourceNode& source) {
  const std::string mode(source.attributes.text("mode", "linear"));
  if (mode != "linear" && mode != "circular") {
    fail(ErrorCode::kModel, "'mode' must be linear or circular, not '{}'", mode);
  }
  const int64_t axis = axis_attribute(source, -2, required_input(source, 0)->rank());
  return {builder.add("TensorScatter", source.inputs, {{"axis", axis}, {"mode", mode}})};
}

void infer_tensor_scatter(ShapeRule& rule) {
  const Value& cache = rule.input(0);
  const Value& update = rule.input(1);
  const size_t written = canonical_axis(rule.attributes().integer("axis"), cache.rank());
  if (written == 0) fail(ErrorCode::kModel, "'axis' must not be that of the batch");
  if (update.dtype != cache.dtype || update.rank() != cache.rank()) {
    fail(ErrorCode::kModel, "the update must have the type and the rank of the cache");
  }
  for (size_t axis = 0; axis < cache.rank(); ++axis) {
    if (axis == written) continue;
    rule.require_equal(update.shape[axis], cache.shape[axis],
                       "the update and the cache differ on an axis that is not written along");
  }
  rule.require_at_least(cache.shape[written], update.shape[written],
                        "the cache is shorter than the update");
  if (rule.has_input(2)) require_one_per_batch(rule, 2, cache.shape[0], "the write indices");
  rule.set_output(0, cache.dtype, cache.shape);
}

void run_tensor_scatter(const Call& call) {
  const TensorView& update = call.input(1);
  const size_t axis = call.attributes.integer("axis");
  const auto [outers, capacity, inners] = AroundAxis(call.output().shape, axis);
  const int64_t length = update.shape[axis];
  const int64_t batches = update.shape[0];
  const size_t block = inners * size_of(update.dtype);
  const bool circular = call.attributes.text("mode", "linear") == "circular";
  const std::span<const int64_t> starts =
      call.has_input(2) ? load<int64_t>(call, call.input(2)) : call.scratch.make<int64_t>(batches);
  copy_input(call);
  for (int64_t outer = 0; outer < outers; ++outer) {
    int64_t start = starts[outer / (outers / batches)];
    if (circular) {
      start = (start % capacity + capacity) % capacity;
    } else if (start < 0 || start > capacity - length) {
      fail(ErrorCode::kInvalidArgument, "{} positions from index {} do not fit a cache of {}",
           length, start, capacity);
    }
    const int64_t before_end = std::min(length, capacity - start);
    const std::byte* source = update.bytes() + outer * length * block;
    std::byte* target = call.output().bytes() + outer * capacity * block;
    std::copy_n(source, before_end * block, target + start * block);
    std::copy_n(source + before_end * block, (length - before_end) * block, target);
  }
}

// The inputs are a cache and new positions, both [batch, heads, time, depth], and how many of the
// cache's positions each item keeps.
void infer_append(ShapeRule& rule) {
  Dims shape = shape_of_rank(rule, 0, 4, "the cache");
  shape[2] = shape_of_rank(rule, 1, 4, "the new positions")[2];
  require_shape(rule, 1, shape, "the new positions");
  if (rule.input(1).dtype != rule.input(0).dtype) {
    fail(ErrorCode::kModel, "the cache and the new positions differ in type");
  }
  shape[2] = only_entry(rule.attributes(), "capacity");
  require_one_per_batch(rule, 2, shape[0], "the lengths");
  rule.set_output(0, rule.input(0).dtype, std::move(shape));
}

void run_append(const Call& call) {
  const auto [heads, capacity, depth] = AroundAxis(call.output().shape, 2);
  const int64_t old_length = call.input(0).shape[2];
  const int64_t added = call.input(1).shape[2];
  const size_t row = depth * size_of(call.output().dtype);
  const std::span<const int64_t> lengths = load<int64_t>(call, call.input(2));
  std::byte* target = call.output().bytes();
  for (int64_t head = 0; head < heads; ++head) {
    const int64_t kept = lengths[head / call.output().shape[1]];
    if (kept < 0 || kept > std::min(old_length, capacity - added)) {
      fail(ErrorCode::kInvalidArgument,
           "{} new positions cannot follow the first {} of a cache that has {} and may grow to {}",
           added, kept, old_length, capacity);
    }
    target = std::copy_n(call.input(0).bytes() + head * old_length * row, kept * row, target);
    target = std::copy_n(call.input(1).bytes() + head * added * row, added * row, target);
    target = std::fill_n(target, (capacity - kept - added) * row, std::byte{0});
  }
}

}  // namespace

void define_block_copies(OpSet& ops) {
  ops.add({
      .name = "Trilu",
      .inputs = {1, 2},
      .attributes = {{"upper"}},
      .profile = movement_profile("Keeps a triangle of each matrix, and zeroes the rest."),
      .infer = infer_trilu,
      .run = run_trilu,
  });
  ops.add({
      .name = "ReverseSequence",
      .inputs = {2, 2},
      .attributes = {{"batch_axis"}, {"time_axis"}},
      .profile = movement_profile("Reverses the start of each sequence in a batch."),
      .infer = infer_reverse_sequence,
      .run = run_reverse_sequence,
  });
  ops.add({
      .name = "TensorScatter",
      .inputs = {2, 3},
      .attributes = {{"axis", Role::kAxes}, {"mode"}},
      .profile = movement_profile("Writes new positions into a cache of fixed length."),
      .expand = expand_tensor_scatter,
      .infer = infer_tensor_scatter,
      .run = run_tensor_scatter,
      .data_inputs = 2,
  });
  ops.add({
      .name = "AppendToCache",
      .internal = true,
      .inputs = {3, 3},
      .attributes = {{.name = "capacity", .symbolic = true}},
      .profile = movement_profile(
          "Puts new positions after those that each item has, and zeros after them."),
      .infer = infer_append,
      .run = run_append,
      .data_inputs = 2,
  });
}

}  // namespace linnet::ops
