// The passes, in the order in which the engine first runs them. Each edits through Patches.
#pragma once

#include "ir/graph.h"
#include "ir/region.h"

namespace linnet::passes {

// Folds constants and shape arithmetic, drops identities, and merges equal nodes.
void simplify(Graph& graph);

// Removes nodes on which no output depends, for its elements or its sizes.
void remove_dead_code(Graph& graph);

// Lets each Linear that states no storage keep its weights in as few bits as their file has.
void adopt_codings(Graph& graph);

// Turns the spelled-out LayerNorm, RMSNorm, Softmax, GELU and attention into single operators.
void raise_idioms(Graph& graph);
bool raise_attention(Graph& graph, Node& node);  // one of those, where it ends with `node`

// Makes short Fourier transforms of real signals matrix products, and settles the phase of their
// real bins.
void restate_fourier(Graph& graph);

// Moves constant scales and shifts into convolutions.
void fold_into_weights(Graph& graph);

// Moves zero padding into convolutions if it is fixed, and out of them if it is not, and out of the
// constant factors of matrix products.
void fold_padding(Graph& graph);

// Makes convolutions channels-last, and sinks the transposes until they cancel.
void choose_layout(Graph& graph);

// Restates pools of signals and volumes, convolutions of volumes, and transposed convolutions of
// images, as plain operators on images.
void restate_windows(Graph& graph, const FusionLimits& limits);

// Makes one node of zero paddings and crops that have reshapes between them.
void merge_padding(Graph& graph);

// Moves pointwise work in front of reshapes and concatenations, where it can fuse.
void hoist_pointwise(Graph& graph, const FusionLimits& limits);

// Sets Node::exact on all that a data-dependent size depends on.
void mark_exact(Graph& graph);

// Groups nodes into Regions by their profiles.
void fuse(Graph& graph, const FusionLimits& limits);

// Chains Regions that read bounded ranges of each other, to run depth-first.
void tile(Graph& graph, const FusionLimits& limits);

}  // namespace linnet::passes
