// Loop, and SequenceMap, which is a loop over sequences.
#include <algorithm>

#include "ir/control.h"
#include "ir/subgraph.h"
#include "ops/common/containers.h"
#include "ops/common/iteration.h"

namespace linnet::ops {
namespace {

constexpr size_t kOwnInputs = 2;  // the number of iterations, and the condition

// A body may declare its counter or its condition with the shape [1].
Value* as_declared(Builder& builder, const Subgraph& body, size_t input, Value* scalar) {
  return body.declared_rank(input) == 1 ? reshape(builder, scalar, {1}) : scalar;
}

Values expand_loop(Builder& builder, const SourceNode& source) {
  const Subgraph& body = source.attributes.object<Subgraph>("body");
  Values initial;
  for (size_t index = kOwnInputs; index < source.inputs.size(); ++index) {
    initial.push_back(required_input(source, index));
  }
  const size_t carried_count = initial.size();
  if (body.output_count() <= std::max(carried_count, source.output_count)) {
    fail(ErrorCode::kModel, "its body has {} outputs, but must have at least {}",
         body.output_count(), 1 + std::max(carried_count, source.output_count));
  }
  std::vector<size_t> scanned;
  for (size_t index = carried_count; index < source.output_count; ++index) {
    if (source.wants(index)) scanned.push_back(index);
  }

  const auto iteration = [&](Builder& inner, const Dim& counter, const Values& carried) {
    Values inputs = {as_declared(inner, body, 0, add_sizes(inner, {counter})),
                     as_declared(inner, body, 1, inner.scalar(DType::kBool, 1))};
    inputs.insert(inputs.end(), carried.begin(), carried.end());
    const Values outputs = body.add_to(inner, inputs);
    LoopState next = {outputs[0], {outputs.begin() + 1, outputs.begin() + 1 + std::ssize(carried)}};
    for (const size_t index : scanned) next.collected.push_back(outputs[1 + index]);
    return next;
  };
  const LoopState last = add_loop(builder, optional_input(source, 0), optional_input(source, 1),
                                  std::move(initial), scanned.size(), iteration);
  Values outputs = last.carried;
  for (size_t index = 0; index < scanned.size(); ++index) {
    outputs.resize(scanned[index]);
    outputs.push_back(stacked(builder, last.collected[index], 0));
  }
  return outputs;
}

Values expand_map(Builder& builder, const SourceNode& source) {
  const Subgraph& body = source.attributes.object<Subgraph>("body");
  const auto length_of = [&](Value* sequence) {
    return builder.add_source(builder.ops().get("SequenceLength"), {{sequence}})[0];
  };
  Value* length = length_of(required_input(source, 0));
  for (size_t index = 1; index < source.inputs.size(); ++index) {
    if (!required_input(source, index)->container) continue;
    builder.require_equal(length_of(source.inputs[index])->contents->front(),
                          length->contents->front(), "the sequences differ in length");
  }

  const auto iteration = [&](Builder& inner, const Dim& counter, const Values& /*carried*/) {
    Values inputs;
    for (Value* outer : source.inputs) {
      Value* input = inner.capture(builder, outer);
      if (input->container) {
        const SourceNode element = {{input, add_sizes(inner, {counter})}};
        input = inner.add_source(inner.ops().get("SequenceAt"), element)[0];
      }
      inputs.push_back(input);
    }
    return LoopState{.collected = body.add_to(inner, inputs)};
  };
  if (body.output_count() < source.output_count) {
    fail(ErrorCode::kModel, "it has {} outputs, but its body has {}", source.output_count,
         body.output_count());
  }
  if (length->scalar() == 0 && Outline::of(*source.inputs[0]).rank == Outline::Rank::kNoTensors) {
    return Values(body.output_count(), source.inputs[0]);
  }
  return add_loop(builder, length, nullptr, {}, body.output_count(), iteration).collected;
}

}  // namespace

void define_loop(OpSet& ops) {
  ops.add({
      .name = "Loop",
      .inputs = {0, Arity::kMany},
      .outputs = {1, Arity::kMany},
      .attributes = {{"body"},
                     {.name = "control", .internal = true},
                     {.name = "sizes", .symbolic = true, .internal = true}},
      .profile = control_profile("Runs a graph again and again, while a condition holds."),
      .expand = expand_loop,
      .infer = infer_control,
      .takes_containers = true,
  });
  ops.add({
      .name = "SequenceMap",
      .inputs = {1, Arity::kMany},
      .outputs = {1, Arity::kMany},
      .attributes = {{"body"}},
      .profile = control_profile("Runs a graph on each tensor of a sequence."),
      .expand = expand_map,
      .takes_containers = true,
  });
}

}  // namespace linnet::ops
