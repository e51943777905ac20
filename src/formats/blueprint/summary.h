#pragma once

#include "formats/blueprint/blueprint.h"
#include "formats/onnx/summary.h"

namespace linnet::blueprint {

// In the form of an ONNX file's, with the exporter's mark as the producer, and no versions.
OnnxSummary summarize(const Blueprint& blueprint);

}  // namespace linnet::blueprint
