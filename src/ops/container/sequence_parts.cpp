// Between a tensor and the sequence of its parts.
#include <algorithm>

#include "base/strided.h"
#include "ops/common/containers.h"
#include "ops/common/elements.h"

namespace linnet::ops {
namespace {

// More parts than this are quicker to cut while the model runs than to give a node each.
constexpr int64_t kMaxKnownParts = 1024;

void check_part_length(int64_t length) {
  if (length < 1) fail(ErrorCode::kInvalidArgument, "'split' must be positive, not {}", length);
}

// The sizes of the parts, if their number is the same in every run.
std::optional<Dims> known_parts(const Value& split, const Dim& size) {
  if (!split.contents) return std::nullopt;
  if (split.rank() == 1) return split.contents->empty() ? std::nullopt : split.contents;
  const std::optional<int64_t> length = split.contents->front().constant();
  const std::optional<int64_t> total = size.constant();
  if (length) check_part_length(*length);
  if (!length || !total || *total == 0) return std::nullopt;
  const int64_t count = (*total - 1) / *length + 1;
  if (count > kMaxKnownParts) return std::nullopt;
  Dims parts(count, *length);
  parts.back() = *total - *length * (count - 1);
  return parts;
}

Values expand_split(Builder& builder, const SourceNode& source) {
  Value* input = required_input(source, 0);
  const int64_t axis = axis_attribute(source, 0, input->rank());
  Value* split = optional_input(source, 1);
  if (split == nullptr) split = builder.scalar(DType::kI64, 1);
  if (!is_signed_integer(split->dtype) || split->rank() > 1) {
    fail(ErrorCode::kModel, "'split' must be an integer or a list of integers");
  }
  // The specification has 'keepdims' ignored beside any 'split', but PyTorch writes unbind() with a
  // 'split' of 1, and ONNX Runtime then drops the axis.
  const bool drops_axis =
      source.attributes.integer("keepdims", 1) == 0 && split->rank() == 0 &&
      *builder.decide(cast(builder, split, DType::kI64), "'split'").as<int64_t>() == 1;

  const std::optional<Dims> parts = known_parts(*split, input->shape[axis]);
  if (!parts) {
    return {builder.add("SplitToSequence", {input, split},
                        {{"axis", axis}, {"keepdims", int64_t{drops_axis ? 0 : 1}}})};
  }
  Values tensors = builder.add_source(
      builder.ops().get("Split"), {{input}, {{"axis", axis}, {"split", *parts}}, parts->size()});
  if (drops_axis) {
    Dims shape = input->shape;
    shape.erase(shape.begin() + axis);
    for (Value*& tensor : tensors) tensor = reshape(builder, tensor, shape);
  }
  return {builder.add("SequenceConstruct", std::move(tensors))};
}

void infer_split(ShapeRule& rule) {
  Outline outline = Outline::of(rule.input(0)).as(Container::kSequence);
  const int64_t axis = rule.attributes().integer("axis");
  canonical_axis(axis, outline.sizes.size());
  input_type(rule, 1, Types::kIntegers);
  const auto size = outline.sizes.begin() + axis;
  if (rule.attributes().integer("keepdims") == 0) {
    outline.sizes.erase(size);
  } else if (rule.input(1).rank() == 0 && rule.input(1).scalar() == 1) {
    *size = 1;
  } else {
    size->reset();
  }
  set_output(rule, 0, outline);
}

std::span<const int64_t> part_lengths(const Call& call, int64_t total) {
  const std::span<int64_t> split = load<int64_t>(call, call.input(1));
  if (call.input(1).shape.rank() == 0) {
    check_part_length(split[0]);
    if (total == 0) return {};
    const std::span<int64_t> lengths = call.scratch.take<int64_t>((total - 1) / split[0] + 1);
    std::ranges::fill(lengths, split[0]);
    lengths.back() = (total - 1) % split[0] + 1;
    return lengths;
  }
  int64_t rest = total;
  for (const int64_t length : split) rest = length < 0 || length > rest ? -1 : rest - length;
  if (rest != 0) {
    fail(ErrorCode::kInvalidArgument, "the parts do not add up to the axis, of size {}", total);
  }
  return split;
}

Shape without_axis(const Shape& shape, size_t axis) {
  Shape result;
  for (size_t kept = 0; kept < shape.rank(); ++kept) {
    if (kept != axis) result.push_back(shape[kept]);
  }
  return result;
}

void run_split(const Call& call) {
  const TensorView& input = call.input(0);
  const size_t axis = call.attributes.integer("axis");
  const bool keeps_axis = call.attributes.integer("keepdims") != 0;
  const AroundAxis around(input.shape, axis);
  const size_t size = size_of(input.dtype);
  std::deque<Tensor> tensors;
  const std::byte* source = input.bytes();
  for (const int64_t length : part_lengths(call, around.length)) {
    if (!keeps_axis && length != 1)
      fail(ErrorCode::kInvalidArgument, "only parts of length 1 can lose their axis");
    Shape shape = input.shape;
    shape[axis] = length;
    const Tensor& part =
        tensors.emplace_back(input.dtype, keeps_axis ? shape : without_axis(shape, axis));
    if (part.elements() == 0) continue;
    const int64_t width = length * around.inner;
    copy_strided(size, {around.outer, width}, source, {around.length * around.inner, 1}, part.data,
                 {width, 1});
    source += width * size;
  }
  sequence_of(call.output()) = Sequence(std::move(tensors));
}

Values expand_concat(Builder& builder, const SourceNode& source) {
  Value* sequence = expect_container(required_input(source, 0), Container::kSequence, "input 0");
  const bool stacks = source.attributes.integer("new_axis", 0) != 0;
  std::optional<Values> tensors = known_tensors(*sequence);
  if (tensors && !tensors->empty()) {
    const Attributes axes = {{"axes", Dims{source.attributes.integer("axis")}}};
    for (Value*& tensor : *tensors) {
      if (stacks) tensor = builder.add_source(builder.ops().get("Unsqueeze"), {{tensor}, axes})[0];
    }
    return builder.add_source(builder.ops().get("Concat"),
                              {*tensors, {{"axis", source.attributes.integer("axis")}}});
  }

  Outline outline = element_outline(builder, sequence, builder.scalar(DType::kI64, 0));
  if (stacks) outline.sizes.emplace_back();
  const auto axis =
      static_cast<int64_t>(normalize_axis(source.attributes.integer("axis"), outline.sizes.size()));
  if (stacks)
    std::rotate(outline.sizes.begin() + axis, outline.sizes.end() - 1, outline.sizes.end());
  outline.sizes[axis].reset();
  Attributes attributes = source.attributes;
  attributes.set("axis", axis);
  attributes.set("type", std::make_shared<OutlineAttribute>(outline));
  return {builder.add("ConcatFromSequence", {sequence}, std::move(attributes))};
}

void infer_concat(ShapeRule& rule) {
  expect_container(rule.node().inputs[0], Container::kSequence, "input 0");
  const Outline& outline = rule.attributes().object<OutlineAttribute>("type").outline;
  if (outline.sizes[canonical_axis(rule.attributes().integer("axis"), outline.sizes.size())]) {
    fail(ErrorCode::kModel, "its type must leave the joined axis open");
  }
  set_output(rule, 0, outline.as(Container::kNone));
}

// A part's shape, with the new axis if there is one.
Shape joined_shape(const Shape& shape, size_t axis, bool stacks) {
  if (!stacks) return shape;
  Shape result;
  for (size_t old = 0; old <= shape.rank(); ++old) {
    if (old == axis) result.push_back(1);
    if (old < shape.rank()) result.push_back(shape[old]);
  }
  return result;
}

[[noreturn]] void refuse_parts(const Sequence& sequence) {
  fail(ErrorCode::kInvalidArgument, "the sequence holds {}, which the model does not expect",
       sequence[0].describe());
}

void measure_concat(const Call& call, std::span<int64_t> sizes) {
  const Sequence& sequence = sequence_of(call.input(0));
  if (sequence.size() == 0) {
    if (!call.attributes.has("allow_empty"))
      fail(ErrorCode::kInvalidArgument, "the sequence is empty");
    std::ranges::fill(sizes, 0);
    return;
  }
  const Outline& outline = call.attributes.object<OutlineAttribute>("type").outline;
  const size_t axis = call.attributes.integer("axis");
  const bool stacks = call.attributes.integer("new_axis", 0) != 0;
  Shape total = joined_shape(sequence[0].shape, axis, stacks);
  for (int64_t index = 1; index < sequence.size(); ++index) {
    const Shape part = joined_shape(sequence[index].shape, axis, stacks);
    if (sequence[index].dtype != sequence[0].dtype || part.rank() != total.rank() ||
        without_axis(part, axis) != without_axis(total, axis)) {
      fail(ErrorCode::kInvalidArgument, "tensor {} is {}, which cannot be joined to the first, {}",
           index, sequence[index].describe(), sequence[0].describe());
    }
    total[axis] += part[axis];
  }
  if (sequence[0].dtype != outline.dtype || total.rank() != outline.sizes.size())
    refuse_parts(sequence);
  size_t next = 0;
  for (size_t open = 0; open < outline.sizes.size(); ++open) {
    if (!outline.sizes[open]) sizes[next++] = total[open];
  }
}

void run_concat(const Call& call) {
  const Sequence& sequence = sequence_of(call.input(0));
  const TensorView& output = call.output();
  const size_t axis = call.attributes.integer("axis");
  const bool stacks = call.attributes.integer("new_axis", 0) != 0;
  if (without_axis(joined_shape(sequence[0].shape, axis, stacks), axis) !=
      without_axis(output.shape, axis)) {
    refuse_parts(sequence);
  }
  const AroundAxis around(output.shape, axis);
  const size_t size = size_of(output.dtype);
  std::byte* target = output.bytes();
  for (int64_t index = 0; index < sequence.size(); ++index) {
    const int64_t width = sequence[index].elements() / around.outer;
    if (width == 0) continue;
    copy_strided(size, {around.outer, width}, sequence[index].data, {width, 1}, target,
                 {around.length * around.inner, 1});
    target += width * size;
  }
}

}  // namespace

void define_sequence_parts(OpSet& ops) {
  ops.add({
      .name = "SplitToSequence",
      .inputs = {1, 2},
      .attributes = {{"axis"}, {"keepdims"}},
      .profile = container_profile("Cuts a tensor into a sequence of parts along an axis."),
      .expand = expand_split,
      .infer = infer_split,
      .run = run_split,
  });
  ops.add({
      .name = "ConcatFromSequence",
      .attributes = {{"axis"},
                     {"new_axis"},
                     {.name = "type", .internal = true},
                     {.name = "allow_empty", .internal = true}},
      .profile = container_profile("Joins a sequence's tensors along an old axis or a new one."),
      .expand = expand_concat,
      .infer = infer_concat,
      .run = run_concat,
      .measure = measure_concat,
      .takes_containers = true,
  });
}

}  // namespace linnet::ops
