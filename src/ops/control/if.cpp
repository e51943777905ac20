#include <array>

#include "ir/control.h"
#include "ir/subgraph.h"
#include "ops/common/containers.h"

namespace linnet::ops {
namespace {

using Branches = std::array<const Subgraph*, 2>;

// Gives the outlines of its outputs. A branch that contradicts the shapes around it has none: it
// fails only a run that takes it, since its condition may be there to rule it out.
std::optional<std::vector<Outline>> add_branch(Builder& builder, const Subgraph& branch,
                                               ControlParts& parts, bool may_fail) {
  try {
    BodyBuilder body(builder);
    const Values outputs = branch.add_to(body, {});
    std::vector<Outline> outlines;
    for (const Value* output : outputs) outlines.push_back(body.outer_outline(*output));
    body.finish(outputs, parts);
    return outlines;
  } catch (const Error& error) {
    const bool is_contradiction =
        error.code() == ErrorCode::kModel || error.code() == ErrorCode::kInvalidArgument;
    if (!may_fail || !is_contradiction) throw;
    parts.add_failure(error);
    return std::nullopt;
  }
}

// Nothing if the nodes after it depend on the branch: on a rank, say.
std::optional<Values> add_node(Builder& builder, Value* condition, const Branches& branches) {
  ControlParts parts({condition});
  std::optional<std::vector<Outline>> results;
  try {
    for (const Subgraph* branch : branches) {
      const auto outlines = add_branch(builder, *branch, parts, branch == branches[0] || results);
      if (!results) results = outlines;
      for (size_t index = 0; outlines && index < outlines->size(); ++index) {
        const std::optional<Outline> both = join((*results)[index], (*outlines)[index]);
        if (!both) return std::nullopt;
        (*results)[index] = *both;
      }
    }
  } catch (const UndecidableInBody&) {
    return std::nullopt;
  }
  return parts.add_node(builder, "If", std::move(*results));
}

Values expand(Builder& builder, const SourceNode& source) {
  Value* condition = as_condition(builder, required_input(source, 0));
  const Branches branches = {&source.attributes.object<Subgraph>("then_branch"),
                             &source.attributes.object<Subgraph>("else_branch")};
  if (!condition->constant) {
    const size_t count = branches[0]->output_count();
    if (count != branches[1]->output_count() || count < source.output_count) {
      fail(ErrorCode::kModel, "it has {} outputs, but its branches have {} and {}",
           source.output_count, count, branches[1]->output_count());
    }
    if (std::optional<Values> outputs = add_node(builder, condition, branches)) return *outputs;
  }
  const bool holds = *builder.decide(condition, "the condition").as<uint8_t>() != 0;
  return branches[holds ? 0 : 1]->add_to(builder, {});
}

}  // namespace

void define_if(OpSet& ops) {
  ops.add({
      .name = "If",
      .outputs = {1, Arity::kMany},
      .attributes = {{"then_branch"},
                     {"else_branch"},
                     {.name = "control", .internal = true},
                     {.name = "sizes", .symbolic = true, .internal = true}},
      .profile = control_profile("Runs one of two graphs."),
      .expand = expand,
      .infer = infer_control,
  });
}

}  // namespace linnet::ops
