#include "base/convert.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "base/integer_range.h"
#include "base/packing.h"
#include "base/small_floats.h"
#include "base/strings.h"

namespace linnet {
namespace {

// A float that is inexact ends in a 1, so that rounding it again gives what rounding once would.
float rounded_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  if (nearest == value || std::isnan(value)) return nearest;
  const uint32_t overshot = std::abs(nearest) > std::abs(value) ? 1 : 0;
  return std::bit_cast<float>((std::bit_cast<uint32_t>(nearest) - overshot) | 1);
}

struct Float16 {
  uint16_t bits;

  double widen() const { return from_float16(bits); }
  static Float16 nearest(double value) { return {to_float16(rounded_to_odd(value))}; }
};

struct BFloat16 {
  uint16_t bits;

  double widen() const { return from_bfloat16(bits); }
  static BFloat16 nearest(double value) { return {to_bfloat16(rounded_to_odd(value))}; }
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
      return visit(Float16{});
    case DType::kBF16:
      return visit(BFloat16{});
    case DType::kI8:
    case DType::kI4:
    case DType::kI2:
      return visit(int8_t{});
    case DType::kI16:
      return visit(int16_t{});
    case DType::kI32:
      return visit(int32_t{});
    case DType::kI64:
      return visit(int64_t{});
    case DType::kU8:
    case DType::kU4:
    case DType::kU2:
      return visit(uint8_t{});
    case DType::kU16:
      return visit(uint16_t{});
    case DType::kU32:
      return visit(uint32_t{});
    case DType::kU64:
      return visit(uint64_t{});
    case DType::kBool:
      return visit(Bool{});
    default:
      fail(ErrorCode::kModel, "{} elements are not numbers", name_of(dtype));
  }
}

template <typename Wide>
void store(const Wide* values, int64_t count, DType dtype, void* target, int64_t offset) {
  uint8_t* bytes = static_cast<uint8_t*>(target) + offset;
  if (is_narrow_float(dtype)) {
    for (int64_t i = 0; i < count; ++i) {
      bytes[i] = static_cast<uint8_t>(encode_float(dtype, static_cast<double>(values[i]), {}));
    }
    return;
  }
  // The specification leaves a float that is out of range undefined. ONNX's own cast gives 0.
  if (is_narrow_integer(dtype) && std::is_floating_point_v<Wide>) {
    const IntegerRange range = range_of(dtype);
    for (int64_t i = 0; i < count; ++i) {
      const double whole = std::trunc(values[i]);
      bytes[i] = narrow<uint8_t>(whole >= range.lowest && whole <= range.highest ? whole : 0);
    }
    return;
  }
  with_storage_type(dtype, [&]<typename T>(T) {
    T* out = static_cast<T*>(target) + offset;
    for (int64_t i = 0; i < count; ++i) out[i] = narrow<T>(values[i]);
  });
  if (is_narrow_integer(dtype)) keep_low_bits(dtype, bytes, count);
}

// Stores element(0) to element(count - 1), which are of a wide type.
template <typename Element>
void store_each(Element element, DType dtype, void* target, int64_t count) {
  using Wide = decltype(element(0));
  if (dtype == dtype_of<Wide>()) {
    Wide* out = static_cast<Wide*>(target);
    for (int64_t i = 0; i < count; ++i) out[i] = element(i);
    return;
  }
  constexpr int64_t kBatch = 256;
  std::array<Wide, kBatch> wide;
  for (int64_t done = 0; done < count; done += kBatch) {
    const int64_t batch = std::min(kBatch, count - done);
    for (int64_t i = 0; i < batch; ++i) wide[i] = element(done + i);
    store(wide.data(), batch, dtype, target, done);
  }
}

// Whole groups of a fixed length vectorise at any level of optimisation.
template <typename From, typename To, typename Function>
bool map(const void* source, void* target, int64_t count, Function function) {
  constexpr int64_t kGroup = 16;
  const auto* in = static_cast<const From*>(source);
  auto* out = static_cast<To*>(target);
  int64_t done = 0;
  for (; done + kGroup <= count; done += kGroup) {
    std::array<To, kGroup> group;
    for (int64_t i = 0; i < kGroup; ++i) group[i] = function(in[done + i]);
    std::ranges::copy(group, out + done);
  }
  for (; done < count; ++done) out[done] = function(in[done]);
  return true;
}

// The pairs through which whole weights and activations pass. False for any other.
bool convert_directly(DType from, const void* source, DType to, void* target, int64_t count) {
  if (from == DType::kF32 && to == DType::kF16) {
    return map<float, uint16_t>(source, target, count, [](float x) { return to_float16(x); });
  }
  if (from == DType::kF32 && to == DType::kBF16) {
    return map<float, uint16_t>(source, target, count, [](float x) { return to_bfloat16(x); });
  }
  if (to != DType::kF32) return false;
  const auto to_float = [](auto x) { return static_cast<float>(x); };
  switch (from) {
    case DType::kF16:
      return map<uint16_t, float>(source, target, count, [](auto x) { return from_float16(x); });
    case DType::kBF16:
      return map<uint16_t, float>(source, target, count, [](auto x) { return from_bfloat16(x); });
    case DType::kI8:
    case DType::kI4:
    case DType::kI2:
      return map<int8_t, float>(source, target, count, to_float);
    case DType::kU8:
    case DType::kU4:
    case DType::kU2:
      return map<uint8_t, float>(source, target, count, to_float);
    case DType::kI32:
      return map<int32_t, float>(source, target, count, to_float);
    default:
      return false;
  }
}

}  // namespace

void convert(DType source_type, const void* source, int64_t source_stride, DType target_type,
             void* target, int64_t count) {
  if (source_stride == 1 && convert_directly(source_type, source, target_type, target, count)) {
    return;
  }
  if (source_type == DType::kString && target_type == DType::kString) {
    const auto* in = static_cast<const String*>(source);
    for (int64_t i = 0; i < count; ++i) static_cast<String*>(target)[i] = in[i * source_stride];
  } else if (is_narrow_float(source_type)) {
    const auto* in = static_cast<const uint8_t*>(source);
    store_each([=](int64_t i) { return decode_float(source_type, in[i * source_stride]); },
               target_type, target, count);
  } else {
    with_storage_type(source_type, [&]<typename T>(T) {
      const T* in = static_cast<const T*>(source);
      store_each([=](int64_t i) { return widen(in[i * source_stride]); }, target_type, target,
                 count);
    });
  }
}

}  // namespace linnet
