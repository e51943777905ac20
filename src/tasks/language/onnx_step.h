#pragma once

#include <memory>

#include "formats/onnx/import.h"
#include "tasks/language/language_model.h"
#include "tasks/language/onnx_ports.h"

namespace linnet {

// An ONNX decoder within a graph that keeps its keys and values in place.
//
// The inputs are `tokens`, int64 [length]; `past`, whose shape, [past, 0], tells how many came
// before; and for each of the ports' pasts a float32 cache, with a capacity in place of its time.
// The first output is the logits. The mask and the positions are made within the graph.
std::shared_ptr<const ModelSource> onnx_step_source(std::shared_ptr<const OnnxSource> decoder,
                                                    DecoderPorts ports,
                                                    const LanguageOptions& options);

}  // namespace linnet
