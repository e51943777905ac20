// What the internal operators on 8-bit codes share with the passes that make them and the kernels
// that run them. Their activations are always uint8: signed codes are held 128 higher.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "base/code_rounding.h"
#include "ir/attributes.h"

namespace linnet::ops {

inline constexpr int64_t kCodeCount = 256;

// The inputs of linnet.IntegerConv and linnet.IntegerMatMul. They sum (code - `input_zero`) times
// weight, and add the bias. If `to` is not int32, that is multiplied by the scale, the offset is
// added, and `rounding` clamps it. A uint8 result is then rounded, added to the residual as
// `arithmetic` and `residual_first` say, and looked up in the table.
enum IntegerInput : size_t {  // NOLINT(performance-enum-size): they index inputs
  kCodesInput,
  kWeightsInput,  // int8 or int16, with the output channels first
  kBiasInput,     // int32; this and the next two have one element for each output channel
  kScalesInput,
  kOffsetsInput,
  kResidualInput,  // optional
  kTableInput,     // optional
  kIntegerInputs,
};

inline Attribute to_attribute(const CodeRounding& rounding) {
  return std::vector{rounding.low, rounding.high, static_cast<float>(rounding.zero)};
}

inline Attribute to_attribute(const CodeArithmetic& arithmetic) {
  const CodeRounding& rounding = arithmetic.rounding;
  return std::vector{rounding.low,     rounding.high,     static_cast<float>(rounding.zero),
                     arithmetic.first, arithmetic.second, arithmetic.scale,
                     arithmetic.offset};
}

inline CodeRounding rounding_in(const Attributes& attributes, std::string_view name = "rounding") {
  const std::vector<float>& numbers = attributes.reals(name);
  return {numbers.at(0), numbers.at(1), static_cast<int32_t>(numbers.at(2))};
}

inline CodeArithmetic arithmetic_in(const Attributes& attributes, bool multiplies = false) {
  const std::vector<float>& numbers = attributes.reals("arithmetic");
  return {multiplies,    numbers.at(3), numbers.at(4),
          numbers.at(5), numbers.at(6), rounding_in(attributes, "arithmetic")};
}

}  // namespace linnet::ops
