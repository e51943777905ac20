// Custom operators whose callbacks are Python's.
#pragma once

#include "calls.h"
#include "linnet/graph.h"

namespace linnet::python {

using OperatorsHandle = Handle<linnet_operators, linnet_operators_destroy>;

// From linnet.Operator objects; empty if there are none. It only borrows them, so that the garbage
// collector sees every reference: Python's Model and Graph keep them for as long as they can call.
OperatorsHandle make_operators(const nb::tuple& operators);

}  // namespace linnet::python
