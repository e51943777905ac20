// The operators that a staged voice's manifest has beyond ONNX's: what speech models leave to the
// code around their graphs.
#pragma once

#include <memory>
#include <string_view>

#include "ir/op_def.h"

namespace linnet {

class ModelSource;

// An operator that declares this attribute is given the voice's rate.
inline constexpr std::string_view kSampleRateAttribute = "sample_rate";

inline constexpr std::string_view kGriffinLim = "linnet.GriffinLim";

// The same model, with that among its operators, as a stored graph needs. No other glue stays in a
// graph.
std::shared_ptr<const ModelSource> with_griffin_lim(std::shared_ptr<const ModelSource> source);

// Their names begin with "linnet.".
const OpSet& glue_operators();

}  // namespace linnet
