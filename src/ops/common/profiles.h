// The profiles and access rules that whole families share.
#pragma once

#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace linnet::ops {

using AccessRule = decltype(Profile::access);

// The rule is null for an operator that always expands into others.
Profile pointwise_profile(std::string_view summary);
Profile reshape_profile(std::string_view summary, AccessRule access = nullptr);
Profile view_profile(std::string_view summary, AccessRule access = nullptr);
Profile movement_profile(std::string_view summary, AccessRule access = nullptr);
Profile generator_profile(std::string_view summary);
Profile random_profile(std::string_view summary);
Profile contraction_profile(std::string_view summary, AccessRule access,
                            std::vector<std::string_view> primitives);
Profile reduction_profile(std::string_view summary, AccessRule access,
                          std::vector<std::string_view> pipeline);

// For an input that is broadcast to the output's shape.
Access broadcast_access(const Node& node, size_t input, size_t axis);

// Every position but along the node's `axis`, where it reads all.
Access same_except_on_axis(const Node& node, size_t input, size_t axis);

// Output position i reads position start + i * step alone.
Access strided_access(size_t input_axis, int64_t start, int64_t step);

}  // namespace linnet::ops
