// Access rules and a backend's choice of kernel speak of nodes, not of operators. So to describe an
// operator, one typical node is built and run.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/op_def.h"

namespace linnet {

struct SampleNode {
  std::string text;                         // "Softmax(float32[1, 8, 16, 16])"
  std::vector<std::string> expansion;       // the operators that it became, each once
  std::vector<std::vector<Access>> access;  // by input and output axis; empty if it became several
  std::vector<std::string> cpu_kernels;  // as traces name them, each once; empty if no work is left
};

// Tries a few usual operands and attributes. Nothing if the operator takes none of those.
std::optional<SampleNode> try_sample_node(const OpDef& op);

}  // namespace linnet
