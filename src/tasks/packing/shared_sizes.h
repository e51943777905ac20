// Exporters often give one name to sizes of inputs that need not be equal. An ONNX model is then
// imported anew for a run in which they differ, but a stored graph must allow that from the start.
#pragma once

#include "tasks/packing/package.h"

namespace linnet::packing {

// `package` has the graph of `source`, which set_graph() has left as `tied`. This replaces it by
// one with a symbol for each size, unless that would compile to other nodes for runs with equal
// sizes.
void untie_sizes(Package& package, const std::shared_ptr<const OnnxSource>& source,
                 const ImportedModel& tied);

}  // namespace linnet::packing
