#include "ops/common/containers.h"

namespace linnet::ops {
namespace {

// The node that made an optional, if the graph shows it. Its input is the element, if there is one.
const Node* maker_of(const Value& optional) {
  const Node* producer = optional.producer;
  return producer != nullptr && producer->is("Optional") ? producer : nullptr;
}

Container optional_of(Container element) {
  if (element == Container::kNone) return Container::kOptional;
  if (element == Container::kSequence) return Container::kOptionalSequence;
  fail(ErrorCode::kModel, "an optional holds a tensor or a sequence, not a {}", name_of(element));
}

void infer_optional(ShapeRule& rule) {
  if (rule.has_input(0)) {
    const Outline element = Outline::of(rule.input(0));
    return set_output(rule, 0, element.as(optional_of(element.container)));
  }
  const Outline& stated = rule.attributes().object<OutlineAttribute>("type").outline;
  set_output(rule, 0, Outline::of_empty(optional_of(stated.container), stated.dtype));
}

void run_optional(const Call& call) {
  Sequence& result = sequence_of(call.output());
  if (!call.has_input(0)) {
    const Outline& stated = call.attributes.object<OutlineAttribute>("type").outline;
    result = Sequence::absent(optional_of(stated.container));
  } else if (is_container(call.input(0))) {
    result = sequence_of(call.input(0)).as(Container::kOptionalSequence);
  } else {
    result = Sequence({Tensor::copy_of(call.input(0))}, Container::kOptional);
  }
}

Values expand_has(Builder& builder, const SourceNode& source) {
  Value* input = optional_input(source, 0);
  bool has_element = input != nullptr;
  if (has_element && is_optional(container_of(*input))) {
    const Node* maker = maker_of(*input);
    if (maker == nullptr) return {builder.add("OptionalHasElement", {input})};
    has_element = maker->has_input(0);
  }
  return {builder.scalar(DType::kBool, has_element ? 1 : 0)};
}

void infer_has(ShapeRule& rule) {
  if (!is_optional(container_of(rule.input(0))))
    fail(ErrorCode::kModel, "input 0 must be an optional");
  rule.set_output(0, DType::kBool, {});
}

void run_has(const Call& call) {
  *call.output().as<uint8_t>() = sequence_of(call.input(0)).is_absent() ? 0 : 1;
}

Values expand_get(Builder& builder, const SourceNode& source) {
  Value* input = required_input(source, 0);
  if (!is_optional(container_of(*input))) return {input};
  const Node* maker = maker_of(*input);
  if (maker != nullptr && maker->has_input(0)) return {maker->inputs[0]};
  if (container_of(*input) == Container::kOptional) {
    return {element_at(builder, input, builder.scalar(DType::kI64, 0))};
  }
  return {builder.add("OptionalGetElement", {input})};
}

void infer_get(ShapeRule& rule) {
  expect_container(rule.node().inputs[0], Container::kOptionalSequence, "input 0");
  set_output(rule, 0, Outline::of(rule.input(0)).as(Container::kSequence));
}

void run_get(const Call& call) {
  const Sequence& optional = sequence_of(call.input(0));
  if (optional.is_absent()) fail(ErrorCode::kInvalidArgument, "the optional is empty");
  sequence_of(call.output()) = optional.as(Container::kSequence);
}

}  // namespace

void define_optional(OpSet& ops) {
  ops.add({
      .name = "Optional",
      .inputs = {0, 1},
      .attributes = {{"type"}},
      .profile = container_profile("Makes an optional that holds its input, or nothing."),
      .infer = infer_optional,
      .run = run_optional,
      .takes_containers = true,
  });
  ops.add({
      .name = "OptionalHasElement",
      .inputs = {0, 1},
      .profile = container_profile("Tells whether an optional holds anything."),
      .expand = expand_has,
      .infer = infer_has,
      .run = run_has,
      .takes_containers = true,
  });
  ops.add({
      .name = "OptionalGetElement",
      .profile = container_profile("Takes what an optional holds."),
      .expand = expand_get,
      .infer = infer_get,
      .run = run_get,
      .takes_containers = true,
  });
}

}  // namespace linnet::ops
