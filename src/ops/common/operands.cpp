#include "ops/common/operands.h"

#include "base/error.h"

namespace linnet::ops {

const Dims& shape_of_rank(const ShapeRule& rule, size_t input, size_t rank, std::string_view what) {
  const Value& value = rule.input(input);
  if (value.rank() != rank)
    fail(ErrorCode::kModel, "{} must have rank {}, not {}", what, rank, value.rank());
  return value.shape;
}

void require_shape(ShapeRule& rule, size_t input, const Dims& shape, std::string_view what) {
  const Dims& actual = shape_of_rank(rule, input, shape.size(), what);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (actual[axis] == shape[axis]) continue;
    rule.require_equal(actual[axis], shape[axis],
                       fmt::format("axis {} of {} has the wrong size", axis, what));
  }
}

void require_optional_shape(ShapeRule& rule, size_t input, const Dims& shape,
                            std::string_view what) {
  if (rule.has_input(input)) require_shape(rule, input, shape, what);
}

void require_multiple(ShapeRule& rule, const Dim& whole, const Dim& part,
                      std::string_view message) {
  rule.require_at_least(part, 1, message);
  rule.require_equal(whole, floor_div(whole, part) * part, message);
}

}  // namespace linnet::ops
