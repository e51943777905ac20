// Storing as a narrow float, with the `saturate` and `round_mode` of Cast and QuantizeLinear.
#pragma once

#include <span>

#include "base/error.h"
#include "base/small_floats.h"
#include "ir/call.h"

namespace linnet::ops {

inline Narrowing narrowing_of(const Attributes& attributes) {
  const bool saturate = attributes.integer("saturate", 1) != 0;
  const std::string_view mode = attributes.text("round_mode", "up");
  if (mode == "up") return {saturate, Narrowing::Round::kUp};
  if (mode == "down") return {saturate, Narrowing::Round::kDown};
  if (mode == "nearest") return {saturate, Narrowing::Round::kNearest};
  fail(ErrorCode::kModel, "'round_mode' must be up, down or nearest, not '{}'", mode);
}

inline void store_narrow_floats(const Call& call, std::span<const double> values) {
  const Narrowing narrowing = narrowing_of(call.attributes);
  auto* target = call.output().as<uint8_t>();
  for (const double value : values) {
    *target++ = static_cast<uint8_t>(encode_float(call.output().dtype, value, narrowing));
  }
}

}  // namespace linnet::ops
