#pragma once

#include "ir/op_def.h"

namespace linnet {

// Every operator below src/ops.
const OpSet& standard_ops();

}  // namespace linnet
