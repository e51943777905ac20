#include "ops/common/profiles.h"

namespace linnet::ops {

using enum Preservation;

Profile pointwise_profile(std::string_view summary) {
  return {
      .computation_structures = {Structure::kPointwise},
      .preservation_classes = {kRepresentation, kRematerialization},
      .access = broadcast_access,
      .possible_primitives = {"vector_map", "fused_load", "fused_store"},
      .pipeline = {"broadcast", "compute"},
      .summary = summary,
  };
}

Profile reshape_profile(std::string_view summary, AccessRule access) {
  return {
      .computation_structures = {Structure::kReshape},
      .preservation_classes = {kRepresentation},
      .access = access,
      .possible_primitives = {"alias", "block_copy"},
      .pipeline = {"alias"},
      .summary = summary,
  };
}

Profile view_profile(std::string_view summary, AccessRule access) {
  return {
      .computation_structures = {Structure::kView},
      .preservation_classes = {kRepresentation, kRematerialization},
      .access = access,
      .possible_primitives = {"strided_copy", "fused_load"},
      .pipeline = {"map positions", "copy"},
      .summary = summary,
  };
}

Profile movement_profile(std::string_view summary, AccessRule access) {
  return {
      .computation_structures = {Structure::kDataMovement},
      .preservation_classes = {kRepresentation},
      .access = access,
      .possible_primitives = {"block_copy", "indexed_copy"},
      .pipeline = {"locate", "copy"},
      .summary = summary,
  };
}

Profile generator_profile(std::string_view summary) {
  return {
      .computation_structures = {Structure::kGenerator},
      .preservation_classes = {kRematerialization},
      .possible_primitives = {"fill"},
      .pipeline = {"generate"},
      .summary = summary,
  };
}

Profile random_profile(std::string_view summary) {
  return {
      .computation_structures = {Structure::kGenerator, Structure::kRandom},
      .preservation_classes = {kRematerialization},
      .possible_primitives = {"counter_based_generator"},
      .pipeline = {"random bits", "Box-Muller", "scale and shift"},
      .summary = summary,
  };
}

Profile contraction_profile(std::string_view summary, AccessRule access,
                            std::vector<std::string_view> primitives) {
  return {
      .computation_structures = {Structure::kContraction},
      .preservation_classes = {kOrder, kRepresentation, kRematerialization},
      .access = access,
      .possible_primitives = std::move(primitives),
      .pipeline = {"pack", "multiply and accumulate", "store"},
      .summary = summary,
  };
}

Profile reduction_profile(std::string_view summary, AccessRule access,
                          std::vector<std::string_view> pipeline) {
  return {
      .computation_structures = {Structure::kReduction, Structure::kSummaryState},
      .preservation_classes = {kOrder, kRepresentation, kSummaryState, kRematerialization},
      .access = access,
      .possible_primitives = {"vector_reduction", "warp_reduction", "block_reduction",
                              "streaming_state_update"},
      .pipeline = std::move(pipeline),
      .summary = summary,
  };
}

Access broadcast_access(const Node& node, size_t input, size_t axis) {
  const Dims& from = node.inputs[input]->shape;
  const Dims& to = node.output()->shape;
  const size_t missing = to.size() - from.size();
  if (axis < missing || (from[axis - missing] == 1 && to[axis] != 1)) return Access::whole();
  return Access::same(axis - missing);
}

Access same_except_on_axis(const Node& node, size_t /*input*/, size_t axis) {
  const auto special = static_cast<size_t>(node.attributes.integer("axis"));
  return axis == special ? Access::whole() : Access::same(axis);
}

Access strided_access(size_t input_axis, int64_t start, int64_t step) {
  return {.kind = Access::Kind::kWindow,
          .axis = static_cast<int>(input_axis),
          .stride = step,
          .padding = -start};
}

}  // namespace linnet::ops
