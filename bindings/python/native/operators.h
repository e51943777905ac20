// Custom operators whose callbacks are Python's.
#pragma once

#include "calls.h"
#include "linnet/graph.h"

namespace linnet::python {

using OperatorsHandle = Handle<linnet_operators, linnet_operators_destroy>;

// From linnet.Operator objects, which must outlive the models and graphs that get the result.
// Empty if there are none.
OperatorsHandle make_operators(const nb::tuple& operators);

}  // namespace linnet::python
