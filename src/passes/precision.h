// The passes that bring work on other element types to those for which there are tuned kernels.
// All but the last run before any other.
#pragma once

#include "ir/graph.h"

namespace linnet::passes {

// Does float16 and bfloat16 arithmetic in float32, and rounds only at the graph's outputs, where
// the model casts, and before a comparison or anything else that gives no floats.
void widen_halves(Graph& graph);

// Restates a statically quantised graph in operators on uint8 codes, as far as it can. It leaves
// alone a graph in which no layer has both constant 8-bit weights and codes for its input.
void use_integers(Graph& graph);

// Spells out the remaining quantisation as pointwise work, and integer products as float32 products
// that are short enough to be exact. Codes stay float32 from one such operator to the next.
void lower_quantization(Graph& graph);

// Gives integer layers the residual and the table that follow them, once the layout is settled.
void fuse_integers(Graph& graph);

}  // namespace linnet::passes
