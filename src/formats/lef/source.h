// The models within a LEF file.
#pragma once

#include <memory>

#include "formats/lef/provider.h"
#include "formats/model_source.h"

namespace linnet {
class OnnxSource;
struct InputEdit;
}  // namespace linnet

namespace linnet::lef {

// The model of a graph in either form. This reads nothing until import().
std::shared_ptr<const ModelSource> source_of(std::shared_ptr<const Provider> provider,
                                             std::string_view graph = kMainGraph);

// The same for the main graph, with other sizes for its inputs.
std::shared_ptr<const ModelSource> edited_source_of(std::shared_ptr<const Provider> provider,
                                                    InputEdit edit);

// Null unless the provider has that graph in ONNX's form.
std::shared_ptr<const OnnxSource> onnx_source_of(const std::shared_ptr<const Provider>& provider,
                                                 std::string_view graph = kMainGraph);

}  // namespace linnet::lef
