#include "base/small_floats.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace linnet {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// How a format spells what is not a finite number.
enum class Specials : uint8_t {
  kIeee,            // the largest exponent is for infinity and NaN
  kAllOnesIsNan,    // and there is no infinity
  kMinusZeroIsNan,  // likewise
  kNone,
};

// A sign, an exponent and a mantissa.
struct Format {
  int exponent_bits;
  int mantissa_bits;
  Specials specials;

  int bias() const {
    return (1 << (exponent_bits - 1)) - (specials == Specials::kMinusZeroIsNan ? 0 : 1);
  }
  uint32_t one() const { return 1U << mantissa_bits; }  // the implicit leading bit
  uint32_t sign_bit() const { return one() << exponent_bits; }

  // The bits of the largest finite value.
  uint32_t largest() const {
    if (specials == Specials::kIeee) return sign_bit() - one() - 1;
    return sign_bit() - (specials == Specials::kAllOnesIsNan ? 2 : 1);
  }

  uint32_t nan(uint32_t sign) const {
    if (specials == Specials::kIeee) return sign | (largest() + 1 + one() / 2);
    if (specials == Specials::kAllOnesIsNan) return sign | (largest() + 1);
    // With no NaN to give, it is a zero of the other sign, as in ONNX's own conversion.
    return specials == Specials::kNone ? sign ^ sign_bit() : sign_bit();
  }
};

Format format_of(DType dtype) {
  switch (dtype) {
    case DType::kF16:
      return {5, 10, Specials::kIeee};
    case DType::kBF16:
      return {8, 7, Specials::kIeee};
    case DType::kF8E4M3FN:
      return {4, 3, Specials::kAllOnesIsNan};
    case DType::kF8E4M3FNUZ:
      return {4, 3, Specials::kMinusZeroIsNan};
    case DType::kF8E5M2:
      return {5, 2, Specials::kIeee};
    case DType::kF8E5M2FNUZ:
      return {5, 2, Specials::kMinusZeroIsNan};
    case DType::kF6E2M3:
      return {2, 3, Specials::kNone};
    case DType::kF6E3M2:
      return {3, 2, Specials::kNone};
    default:
      return {2, 1, Specials::kNone};
  }
}

// float8e8m0 is an exponent alone: it has no sign, and no zero.
constexpr int kPowerBias = 127;
constexpr uint32_t kPowerNan = 255;

uint32_t encode_power_of_two(double value, Narrowing narrowing) {
  const double magnitude = std::abs(value);
  if (std::isnan(value)) return kPowerNan;
  if (magnitude < std::ldexp(1, -kPowerBias)) return narrowing.saturate ? 0 : kPowerNan;
  if (magnitude > std::ldexp(1, kPowerBias)) return narrowing.saturate ? kPowerNan - 1 : kPowerNan;
  const int exponent = std::ilogb(magnitude);
  const double mantissa = std::ldexp(magnitude, -exponent);
  const bool up = narrowing.round == Narrowing::Round::kUp
                      ? mantissa > 1
                      : narrowing.round == Narrowing::Round::kNearest && mantissa >= 1.5;
  return exponent + kPowerBias + (up ? 1 : 0);
}

}  // namespace

double decode_float(DType dtype, uint32_t bits) {
  if (dtype == DType::kF8E8M0) {
    return bits == kPowerNan ? kNan : std::ldexp(1, static_cast<int>(bits) - kPowerBias);
  }
  const Format format = format_of(dtype);
  if (format.specials == Specials::kMinusZeroIsNan && bits == format.sign_bit()) return kNan;
  const uint32_t magnitude = bits % format.sign_bit();
  const auto exponent = static_cast<int>(magnitude >> format.mantissa_bits);
  const uint32_t mantissa = magnitude % format.one() + (exponent > 0 ? format.one() : 0);
  double value = std::ldexp(mantissa, std::max(exponent, 1) - format.bias() - format.mantissa_bits);
  if (magnitude > format.largest()) {
    const bool is_infinite =
        format.specials == Specials::kIeee && magnitude == format.largest() + 1;
    value = is_infinite ? kInfinity : kNan;
  }
  return (bits & format.sign_bit()) != 0 ? -value : value;
}

uint32_t encode_float(DType dtype, double value, Narrowing narrowing) {
  if (dtype == DType::kF8E8M0) return encode_power_of_two(value, narrowing);
  const Format format = format_of(dtype);
  const uint32_t sign = std::signbit(value) ? format.sign_bit() : 0;
  if (std::isnan(value)) return format.nan(sign);

  uint32_t magnitude = 0;
  if (std::isinf(value)) {
    magnitude = format.sign_bit();
  } else if (value != 0) {
    const int exponent = std::max(std::ilogb(value), 1 - format.bias());
    const double mantissa =
        std::nearbyint(std::ldexp(std::abs(value), format.mantissa_bits - exponent));
    // A mantissa that rounds up to 2.0 carries into the exponent by itself.
    magnitude = (exponent + format.bias() - 1) * format.one() + static_cast<uint32_t>(mantissa);
  }
  if (magnitude == 0 && format.specials == Specials::kMinusZeroIsNan) return 0;
  if (magnitude <= format.largest()) return sign | magnitude;
  if (narrowing.saturate || format.specials == Specials::kNone) return sign | format.largest();
  return format.specials == Specials::kIeee ? sign | (format.largest() + 1) : format.nan(sign);
}

}  // namespace linnet
