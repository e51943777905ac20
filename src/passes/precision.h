// The passes that bring work on other element types to float32, for which there are tuned kernels.
// They run before all others.
#pragma once

#include "ir/graph.h"

namespace linnet::passes {

// Does float16 and bfloat16 arithmetic in float32, and rounds only at the graph's outputs, where
// the model casts, and before a comparison or anything else that gives no floats.
void widen_halves(Graph& graph);

// Spells out quantisation as pointwise work, and integer products as float32 products that are
// short enough to be exact. Codes stay float32 from one such operator to the next.
void lower_quantization(Graph& graph);

}  // namespace linnet::passes
