// A model's inputs and outputs as its file declares them, and as a run gives them.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "formats/declared_shape.h"
#include "ir/sequence.h"

namespace linnet {

struct Outline;

// The type and the shape are those of the tensors within any container.
struct DeclaredPort {
  std::string name;
  DType dtype = DType::kF32;
  DeclaredShape shape;
  Container container = Container::kNone;
  bool has_default = false;  // an initializer, which a run may replace
};

// The inputs that a graph must have to take `given`. They are as declared, except that
// - one with a default is there only if it is given;
// - an open rank becomes the given tensor's shape;
// - sizes lose their name if they turn out to differ;
// - a container whose tensors are not as declared gets a shape that admits them.
std::vector<DeclaredPort> inputs_for(std::span<const DeclaredPort> declared,
                                     std::span<const NamedTensor> given);

// Throws if no tensor can have this shape.
void check_sizes(const DeclaredShape& shape);

Outline outline_of(const DeclaredPort& port);

namespace onnx {

struct ValueInfoProto;

DeclaredPort declare_input(const ValueInfoProto& input);
// Its type may be missing or stale, and so is not checked.
DeclaredPort declare_output(const ValueInfoProto& output);

}  // namespace onnx
}  // namespace linnet
