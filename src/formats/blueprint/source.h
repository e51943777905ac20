#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "formats/blueprint/blueprint.h"
#include "formats/model_source.h"
#include "formats/packed_folder.h"

namespace linnet::blueprint {

// The whole graph at its declared shapes. Its ports bear the tensors' names, and all outputs are
// float32.
std::shared_ptr<const ModelSource> source_of(std::shared_ptr<const Blueprint> blueprint);

// Its origin, and its ports' names in the model that was exported.
Manifest manifest_of(const Blueprint& blueprint);

// A graph with these ports. `variant` tells apart all those that are built from one blueprint.
std::shared_ptr<const ModelSource> make_source(const Blueprint& blueprint,
                                               const std::string& variant,
                                               std::vector<DeclaredPort> inputs,
                                               std::vector<DeclaredPort> outputs,
                                               NodeAdder add_nodes);

DeclaredPort fixed_port(std::string name, DType dtype, const Shape& shape);

}  // namespace linnet::blueprint
