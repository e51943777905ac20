// Making, editing and reading sequences.
#include <algorithm>

#include "ir/control.h"
#include "ops/common/containers.h"

namespace linnet::ops {
namespace {

Value* sequence_input(const SourceNode& source) {
  return expect_container(required_input(source, 0), Container::kSequence, "input 0");
}

const Outline& type_of(const Attributes& attributes) {
  return attributes.object<OutlineAttribute>("type").outline;
}

Outline with_tensor(const Outline& sequence, Value* tensor) {
  expect_container(tensor, Container::kNone, "an element");
  return *join(sequence, Outline::of(*tensor).as(Container::kSequence));
}

// The position in input `index`, or `fallback` if that is left out.
int64_t position_input(const Call& call, size_t index, int64_t fallback) {
  return call.has_input(index) ? *call.input(index).as<int64_t>() : fallback;
}

Values expand_empty(Builder& builder, const SourceNode& source) {
  const DType dtype =
      source.attributes.has("dtype") ? type_attribute(source.attributes, "dtype") : DType::kF32;
  return {empty_sequence(builder, Outline::of_empty(Container::kSequence, dtype))};
}

void infer_empty(ShapeRule& rule) {
  set_output(rule, 0, type_of(rule.attributes()).as(Container::kSequence));
}

// Input 0 is a container of this kind, and input `position` one int64 if it is there.
void check_inputs(const ShapeRule& rule, size_t position,
                  Container container = Container::kSequence) {
  expect_container(rule.node().inputs[0], container, "input 0");
  if (!rule.has_input(position)) return;
  const Value& index = rule.input(position);
  if (index.container || index.dtype != DType::kI64 || index.rank() != 0) {
    fail(ErrorCode::kModel, "the position must be one int64");
  }
}

void infer_construct(ShapeRule& rule) {
  Outline outline = Outline::of_empty(Container::kSequence);
  for (size_t index = 0; index < rule.input_count(); ++index) {
    outline = with_tensor(outline, rule.node().inputs[index]);
  }
  set_output(rule, 0, outline);
}

void run_construct(const Call& call) {
  std::deque<Tensor> tensors;
  for (const TensorView* input : call.inputs) tensors.push_back(Tensor::copy_of(*input));
  sequence_of(call.output()) = Sequence(std::move(tensors));
}

Values expand_insert(Builder& builder, const SourceNode& source) {
  Values inputs = {sequence_input(source), required_input(source, 1)};
  if (Value* position = optional_input(source, 2)) {
    inputs.push_back(as_index(builder, position, "the position"));
  }
  return {builder.add("SequenceInsert", std::move(inputs))};
}

void infer_insert(ShapeRule& rule) {
  check_inputs(rule, 2);
  set_output(rule, 0, with_tensor(Outline::of(rule.input(0)), rule.node().inputs[1]));
}

void run_insert(const Call& call) {
  const Sequence& sequence = sequence_of(call.input(0));
  const int64_t size = sequence.size();
  const int64_t position = sequence_position(position_input(call, 2, size), size, size + 1);
  sequence_of(call.output()) = sequence.inserted(position, Tensor::copy_of(call.input(1)));
}

Values expand_erase(Builder& builder, const SourceNode& source) {
  Values inputs = {sequence_input(source)};
  if (Value* position = optional_input(source, 1)) {
    inputs.push_back(as_index(builder, position, "the position"));
  }
  return {builder.add("SequenceErase", std::move(inputs))};
}

void infer_erase(ShapeRule& rule) {
  check_inputs(rule, 1);
  set_output(rule, 0, Outline::of(rule.input(0)));
}

void run_erase(const Call& call) {
  const Sequence& sequence = sequence_of(call.input(0));
  const int64_t size = sequence.size();
  sequence_of(call.output()) =
      sequence.erased(sequence_position(position_input(call, 1, -1), size, size));
}

Values expand_at(Builder& builder, const SourceNode& source) {
  Value* sequence = sequence_input(source);
  Value* position = as_index(builder, required_input(source, 1), "the position");
  if (position->constant) {
    if (const std::optional<Values> tensors = known_tensors(*sequence)) {
      const int64_t size = std::ssize(*tensors);
      return {(*tensors)[sequence_position(*position->constant->load().as<int64_t>(), size, size)]};
    }
  }
  return {element_at(builder, sequence, position)};
}

void infer_at(ShapeRule& rule) {
  const bool is_optional = container_of(rule.input(0)) == Container::kOptional;
  check_inputs(rule, 1, is_optional ? Container::kOptional : Container::kSequence);
  set_output(rule, 0, type_of(rule.attributes()).as(Container::kNone));
}

const Tensor& chosen_tensor(const Call& call) {
  const Sequence& sequence = sequence_of(call.input(0));
  if (sequence.is_absent()) fail(ErrorCode::kInvalidArgument, "the optional is empty");
  const int64_t size = sequence.size();
  return sequence[sequence_position(position_input(call, 1, 0), size, size)];
}

void measure_at(const Call& call, std::span<int64_t> sizes) {
  const Shape& shape = chosen_tensor(call).shape;
  const Outline& outline = type_of(call.attributes);
  size_t next = 0;
  for (size_t axis = 0; axis < std::min(shape.rank(), outline.sizes.size()); ++axis) {
    if (!outline.sizes[axis]) sizes[next++] = shape[axis];
  }
}

void run_at(const Call& call) {
  const Tensor& tensor = chosen_tensor(call);
  const TensorView& output = call.output();
  if (tensor.dtype != output.dtype || tensor.shape != output.shape) {
    fail(ErrorCode::kInvalidArgument, "the tensor is {}, but must be {}", tensor.describe(),
         output.describe());
  }
  std::copy_n(tensor.bytes(), tensor.byte_size(), output.bytes());
}

void infer_rank(ShapeRule& rule) { rule.set_output(0, DType::kI64, {}); }

void run_rank(const Call& call) {
  *call.output().as<int64_t>() = static_cast<int64_t>(chosen_tensor(call).shape.rank());
}

Values expand_length(Builder& builder, const SourceNode& source) {
  Value* sequence = sequence_input(source);
  const std::optional<Values> tensors = known_tensors(*sequence);
  return {tensors ? add_sizes(builder, {std::ssize(*tensors)})
                  : builder.add("SequenceLength", {sequence})};
}

void infer_length(ShapeRule& rule) {
  check_inputs(rule, 1);
  rule.set_output(0, DType::kI64, {});
  rule.set_contents(0, {rule.measured_size()});
}

void measure_length(const Call& call, std::span<int64_t> sizes) {
  sizes[0] = sequence_of(call.input(0)).size();
}

void run_length(const Call& call) { measure_length(call, call.output().span<int64_t>()); }

void define_edits(OpSet& ops) {
  ops.add({
      .name = "SequenceEmpty",
      .inputs = {0, 0},
      .attributes = {{"dtype"}, {.name = "type", .internal = true}},
      .profile = container_profile("Makes a sequence of no tensors."),
      .expand = expand_empty,
      .infer = infer_empty,
      .run = run_construct,
  });
  ops.add({
      .name = "SequenceConstruct",
      .inputs = {1, Arity::kMany},
      .profile = container_profile("Makes a sequence of its inputs."),
      .infer = infer_construct,
      .run = run_construct,
  });
  ops.add({
      .name = "SequenceInsert",
      .inputs = {2, 3},
      .profile = container_profile("Gives a sequence with one more tensor."),
      .expand = expand_insert,
      .infer = infer_insert,
      .run = run_insert,
      .takes_containers = true,
  });
  ops.add({
      .name = "SequenceErase",
      .inputs = {1, 2},
      .profile = container_profile("Gives a sequence without one of its tensors."),
      .expand = expand_erase,
      .infer = infer_erase,
      .run = run_erase,
      .takes_containers = true,
  });
}

}  // namespace

void define_sequence(OpSet& ops) {
  define_edits(ops);
  ops.add({
      .name = "SequenceAt",
      .inputs = {2, 2},
      .attributes = {{.name = "type", .internal = true}},
      .profile = container_profile("Takes one tensor from a sequence."),
      .expand = expand_at,
      .infer = infer_at,
      .run = run_at,
      .measure = measure_at,
      .takes_containers = true,
  });
  ops.add({
      .name = "ElementRank",
      .internal = true,
      .inputs = {2, 2},
      .profile = container_profile("Tells the rank of one tensor in a sequence."),
      .infer = infer_rank,
      .run = run_rank,
      .takes_containers = true,
  });
  ops.add({
      .name = "SequenceLength",
      .profile = container_profile("Counts the tensors in a sequence."),
      .expand = expand_length,
      .infer = infer_length,
      .run = run_length,
      .measure = measure_length,
      .takes_containers = true,
  });
}

}  // namespace linnet::ops
