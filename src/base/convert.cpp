#include "base/convert.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace linnet {
namespace {

// A 16-bit IEEE-style float: a sign, an exponent and kMantissaBits of fraction.
template <int kMantissaBits>
struct SmallFloat {
  static constexpr int kBias = (1 << (14 - kMantissaBits)) - 1;
  static constexpr int kOne = 1 << kMantissaBits;
  static constexpr int kInfinity = 0x8000 - kOne;

  uint16_t bits;

  double widen() const {
    const int magnitude = bits & 0x7fff;
    const int exponent = magnitude >> kMantissaBits;
    const int mantissa = magnitude % kOne + (exponent > 0 ? kOne : 0);
    double value = std::ldexp(mantissa, std::max(exponent, 1) - kBias - kMantissaBits);
    if (magnitude == kInfinity) value = std::numeric_limits<double>::infinity();
    if (magnitude > kInfinity) value = std::numeric_limits<double>::quiet_NaN();
    return (bits & 0x8000) != 0 ? -value : value;
  }

  static SmallFloat nearest(double value) {
    int magnitude = 0;
    if (std::isnan(value)) {
      magnitude = kInfinity + kOne / 2;
    } else if (std::isinf(value)) {
      magnitude = kInfinity;
    } else if (value != 0) {
      const int exponent = std::max(std::ilogb(value), 1 - kBias);
      const double mantissa = std::nearbyint(std::ldexp(std::abs(value), kMantissaBits - exponent));
      // A mantissa that rounds up to 2.0 carries into the exponent by itself.
      magnitude = std::min((exponent + kBias - 1) * kOne + static_cast<int>(mantissa), kInfinity);
    }
    return {static_cast<uint16_t>(magnitude | (std::signbit(value) ? 0x8000 : 0))};
  }
};

struct Bool {
  uint8_t byte;
};

template <typename T>
auto widen(T value) {
  if constexpr (std::is_same_v<T, Bool>) {
    return int64_t{value.byte != 0};
  } else if constexpr (std::is_class_v<T>) {
    return value.widen();
  } else if constexpr (std::is_floating_point_v<T>) {
    return static_cast<double>(value);
  } else if constexpr (std::is_same_v<T, uint64_t>) {
    return value;
  } else {
    return static_cast<int64_t>(value);
  }
}

template <typename Integer>
Integer truncate(double value) {
  using Limits = std::numeric_limits<Integer>;
  if (std::isnan(value)) return 0;
  if (value >= static_cast<double>(Limits::max())) return Limits::max();
  if (value <= static_cast<double>(Limits::min())) return Limits::min();
  return static_cast<Integer>(value);
}

template <typename T, typename Wide>
T narrow(Wide value) {
  if constexpr (std::is_same_v<T, Bool>) {
    return {value != 0};
  } else if constexpr (std::is_class_v<T>) {
    return T::nearest(static_cast<double>(value));
  } else if constexpr (std::is_integral_v<T> && std::is_floating_point_v<Wide>) {
    using Integer = std::conditional_t<std::is_same_v<T, uint64_t>, uint64_t, int64_t>;
    return static_cast<T>(truncate<Integer>(value));
  } else {
    return static_cast<T>(value);
  }
}

template <typename Visitor>
void with_storage_type(DType dtype, Visitor visit) {
  switch (dtype) {
    case DType::kF32:
      return visit(float{});
    case DType::kF64:
      return visit(double{});
    case DType::kF16:
      return visit(SmallFloat<10>{});
    case DType::kBF16:
      return visit(SmallFloat<7>{});
    case DType::kI8:
      return visit(int8_t{});
    case DType::kI16:
      return visit(int16_t{});
    case DType::kI32:
      return visit(int32_t{});
    case DType::kI64:
      return visit(int64_t{});
    case DType::kU8:
      return visit(uint8_t{});
    case DType::kU16:
      return visit(uint16_t{});
    case DType::kU32:
      return visit(uint32_t{});
    case DType::kU64:
      return visit(uint64_t{});
    case DType::kBool:
      return visit(Bool{});
  }
}

template <typename Wide>
void store(const Wide* values, int64_t count, DType dtype, void* target, int64_t offset) {
  with_storage_type(dtype, [&]<typename T>(T) {
    T* out = static_cast<T*>(target) + offset;
    for (int64_t i = 0; i < count; ++i) out[i] = narrow<T>(values[i]);
  });
}

}  // namespace

void convert(DType source_type, const void* source, int64_t source_stride, DType target_type,
             void* target, int64_t count) {
  with_storage_type(source_type, [&]<typename T>(T) {
    using Wide = decltype(widen(T{}));
    const T* in = static_cast<const T*>(source);
    if (target_type == dtype_of<Wide>()) {
      Wide* out = static_cast<Wide*>(target);
      for (int64_t i = 0; i < count; ++i) out[i] = widen(in[i * source_stride]);
      return;
    }
    constexpr int64_t kBatch = 256;
    std::array<Wide, kBatch> wide;
    for (int64_t done = 0; done < count; done += kBatch) {
      const int64_t batch = std::min(kBatch, count - done);
      for (int64_t i = 0; i < batch; ++i) wide[i] = widen(in[(done + i) * source_stride]);
      store(wide.data(), batch, target_type, target, done);
    }
  });
}

}  // namespace linnet
