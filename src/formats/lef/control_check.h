#pragma once

#include "ir/control.h"

namespace linnet::lef {

// Throws unless the bodies of an If or a Loop fit the node's inputs and its results, as
// ir/control.h describes them. Sizes that only a run can compare become requirements.
void check_control(Builder& builder, std::string_view op, const Values& inputs, const Dims& sizes,
                   const Control& control);

}  // namespace linnet::lef
