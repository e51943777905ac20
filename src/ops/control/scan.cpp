#include "ir/control.h"
#include "ir/subgraph.h"
#include "ops/common/containers.h"
#include "ops/common/iteration.h"

namespace linnet::ops {
namespace {

constexpr int64_t kFirstOpsetWithoutBatch = 9;

// How a scanned input is read, or a scanned output written.
struct Walk {
  int64_t axis = 0;
  bool backward = false;
};

struct ScanPlan {
  const Subgraph& body;
  size_t state_count;
  std::vector<Walk> inputs;
  std::vector<Walk> outputs;
};

std::vector<Walk> walks_of(const Attributes& attributes, std::string_view axes_name,
                           std::string_view directions_name, size_t count) {
  const auto axes = integers_or(attributes, axes_name, std::vector<int64_t>(count));
  const auto directions = integers_or(attributes, directions_name, std::vector<int64_t>(count));
  check_count(axes.size(), count, axes_name);
  check_count(directions.size(), count, directions_name);
  std::vector<Walk> walks;
  for (size_t index = 0; index < count; ++index) {
    if (directions[index] != 0 && directions[index] != 1) {
      fail(ErrorCode::kModel, "an entry of '{}' is neither 0 nor 1", directions_name);
    }
    walks.push_back({axes[index], directions[index] == 1});
  }
  return walks;
}

ScanPlan plan_of(const SourceNode& source, size_t input_count) {
  const Attributes& attributes = source.attributes;
  const Subgraph& body = attributes.object<Subgraph>("body");
  const int64_t scanned = attributes.integer("num_scan_inputs");
  if (scanned < 1 || scanned > static_cast<int64_t>(input_count)) {
    fail(ErrorCode::kModel, "'num_scan_inputs' is {}, but must be from 1 to {}", scanned,
         input_count);
  }
  const size_t state_count = input_count - scanned;
  if (body.output_count() < std::max(state_count, source.output_count)) {
    fail(ErrorCode::kModel, "its body has {} outputs, but must have at least {}",
         body.output_count(), std::max(state_count, source.output_count));
  }
  const bool is_old = source.opset < kFirstOpsetWithoutBatch;
  if (attributes.has(is_old ? "scan_input_directions" : "directions")) {
    fail(ErrorCode::kModel, "its directions are given as in another opset than {}", source.opset);
  }
  return {body, state_count,
          walks_of(attributes, "scan_input_axes", is_old ? "directions" : "scan_input_directions",
                   scanned),
          walks_of(attributes, "scan_output_axes", "scan_output_directions",
                   body.output_count() - state_count)};
}

const Dim& size_along(const Value& value, int64_t axis) {
  return value.shape[normalize_axis(axis, value.rank())];
}

// One position of an axis, without that axis.
Value* slice_at(Builder& builder, Value* value, int64_t axis, const Dim& position) {
  const size_t along = normalize_axis(axis, value->rank());
  Dims shape = value->shape;
  shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(along));
  return reshape(builder, SliceOf(value).take(along, position, 1).add_to(builder),
                 std::move(shape));
}

// The inputs are the states and then the scanned tensors, and so are the outputs.
Values add_scan(Builder& builder, const ScanPlan& plan, const Values& inputs) {
  const auto state_count = static_cast<std::ptrdiff_t>(plan.state_count);
  const Values scanned(inputs.begin() + state_count, inputs.end());
  const Dim length = size_along(*scanned[0], plan.inputs[0].axis);
  for (size_t index = 1; index < scanned.size(); ++index) {
    builder.require_equal(size_along(*scanned[index], plan.inputs[index].axis), length,
                          "the scanned inputs differ in length");
  }

  const auto iteration = [&](Builder& inner, const Dim& counter, const Values& carried) {
    Values arguments = carried;
    for (size_t index = 0; index < scanned.size(); ++index) {
      const auto [axis, backward] = plan.inputs[index];
      Value* input = inner.capture(builder, scanned[index]);
      const Dim position = backward ? size_along(*input, axis) - 1 - counter : counter;
      arguments.push_back(slice_at(inner, input, axis, position));
    }
    const Values results = plan.body.add_to(inner, arguments);
    const auto middle = results.begin() + state_count;
    return LoopState{nullptr, {results.begin(), middle}, {middle, results.end()}};
  };
  const LoopState last =
      add_loop(builder, add_sizes(builder, {length}), nullptr,
               {inputs.begin(), inputs.begin() + state_count}, plan.outputs.size(), iteration);

  Values outputs = last.carried;
  for (size_t index = 0; index < plan.outputs.size(); ++index) {
    const auto [axis, backward] = plan.outputs[index];
    Value* output = stacked(builder, last.collected[index], axis, &length);
    if (backward) {
      const size_t along = normalize_axis(axis, output->rank());
      output = SliceOf(output).take(along, length - 1, length, -1).add_to(builder);
    }
    outputs.push_back(output);
  }
  return outputs;
}

// Scans the first `length` positions, and fills the rest of each scanned output with zeros.
Values add_short_scan(Builder& builder, const ScanPlan& plan, Values inputs, Value* length) {
  const Dim used = builder.add("ReadSizes", {length})->contents->front();
  const Dim all = size_along(*inputs[plan.state_count], 0);
  builder.require_at_least(used, 0, "a sequence's length is negative");
  for (size_t index = plan.state_count; index < inputs.size(); ++index) {
    builder.require_at_least(size_along(*inputs[index], 0), used, "a sequence is too short");
    inputs[index] = SliceOf(inputs[index]).take(0, 0, used).add_to(builder);
  }
  Values outputs = add_scan(builder, plan, inputs);
  for (size_t index = plan.state_count; index < outputs.size(); ++index) {
    Dims pads(2 * outputs[index]->rank(), 0);
    pads[outputs[index]->rank()] = all - used;
    outputs[index] =
        builder.add_source(builder.ops().get("Pad"), {{outputs[index]}, {{"pads", pads}}})[0];
  }
  return outputs;
}

// Opset 8 scans each entry of a batch by itself.
Values add_batched_scan(Builder& builder, const ScanPlan& plan, const Values& inputs,
                        Value* lengths) {
  const Dim batch = size_along(*inputs[0], 0);
  for (const Value* input : inputs) {
    builder.require_equal(size_along(*input, 0), batch, "the inputs differ in their batch size");
  }
  if (lengths != nullptr) {
    builder.require_equal(size_along(*lengths, 0), batch, "each sequence must have a length");
  }
  const auto iteration = [&](Builder& inner, const Dim& counter, const Values& /*carried*/) {
    const auto entry_of = [&](Value* outer) {
      return slice_at(inner, inner.capture(builder, outer), 0, counter);
    };
    Values entries;
    for (Value* input : inputs) entries.push_back(entry_of(input));
    if (lengths == nullptr) return LoopState{.collected = add_scan(inner, plan, entries)};
    Value* length = as_index(inner, entry_of(lengths), "a sequence's length");
    return LoopState{.collected = add_short_scan(inner, plan, entries, length)};
  };
  Values outputs = add_loop(builder, add_sizes(builder, {batch}), nullptr, {},
                            plan.body.output_count(), iteration)
                       .collected;
  for (Value*& output : outputs) output = stacked(builder, output, 0, &batch);
  return outputs;
}

Values expand(Builder& builder, const SourceNode& source) {
  const bool is_batched = source.opset < kFirstOpsetWithoutBatch;
  Values inputs;
  for (size_t index = is_batched ? 1 : 0; index < source.inputs.size(); ++index) {
    inputs.push_back(required_input(source, index));
  }
  const ScanPlan plan = plan_of(source, inputs.size());
  return is_batched ? add_batched_scan(builder, plan, inputs, source.inputs[0])
                    : add_scan(builder, plan, inputs);
}

}  // namespace

void define_scan(OpSet& ops) {
  ops.add({
      .name = "Scan",
      .inputs = {0, Arity::kMany},
      .outputs = {1, Arity::kMany},
      .attributes = {{"body"},
                     {"num_scan_inputs"},
                     {"directions"},
                     {"scan_input_axes"},
                     {"scan_input_directions"},
                     {"scan_output_axes"},
                     {"scan_output_directions"}},
      .profile = control_profile("Runs a graph on each position of an axis, carrying a state."),
      .expand = expand,
  });
}

}  // namespace linnet::ops
