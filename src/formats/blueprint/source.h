#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "formats/blueprint/blueprint.h"
#include "formats/model_source.h"

namespace linnet::blueprint {

// The whole graph at its declared shapes. Its ports bear the tensors' names, and all outputs are
// float32.
std::shared_ptr<const ModelSource> source_of(std::shared_ptr<const Blueprint> blueprint);

// A graph with these ports, which errors call `name`.
std::shared_ptr<const ModelSource> make_source(std::string name, std::vector<DeclaredPort> inputs,
                                               std::vector<DeclaredPort> outputs,
                                               NodeAdder add_nodes);

DeclaredPort fixed_port(std::string name, DType dtype, const Shape& shape);

}  // namespace linnet::blueprint
