// What every operator's file needs.
#pragma once

#include "base/error.h"
#include "ir/builder.h"
#include "ir/call.h"
#include "ir/shape_rule.h"
#include "ops/common/checks.h"
#include "ops/common/expansion.h"
#include "ops/common/profiles.h"

namespace linnet::ops {

using Role = AttributeDef::Role;

}  // namespace linnet::ops
