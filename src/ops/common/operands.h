// Checks of a canonical node's inputs. An expansion has made the same ones in the model's own
// terms, but a stored graph does not pass through it.
#pragma once

#include <string_view>

#include "ir/shape_rule.h"

namespace linnet::ops {

// The shape of an input, which must have this rank.
const Dims& shape_of_rank(const ShapeRule& rule, size_t input, size_t rank, std::string_view what);

void require_shape(ShapeRule& rule, size_t input, const Dims& shape, std::string_view what);

// Likewise, for an input that may be left out.
void require_optional_shape(ShapeRule& rule, size_t input, const Dims& shape,
                            std::string_view what);

// That `whole` is a multiple of `part`, which is positive.
void require_multiple(ShapeRule& rule, const Dim& whole, const Dim& part, std::string_view message);

}  // namespace linnet::ops
