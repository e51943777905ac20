// The operators that a staged voice's manifest has beyond ONNX's: what speech models leave to the
// code around their graphs.
#pragma once

#include <string_view>

#include "ir/op_def.h"

namespace linnet {

// An operator that declares this attribute is given the voice's rate.
inline constexpr std::string_view kSampleRateAttribute = "sample_rate";

inline constexpr std::string_view kGriffinLim = "linnet.GriffinLim";

// Their names begin with "linnet.".
const OpSet& glue_operators();

}  // namespace linnet
