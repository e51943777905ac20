#include "base/packing.h"

#include <algorithm>
#include <array>

namespace linnet {
namespace {

// Whole groups of a fixed length vectorise. Returns how many codes it made.
int64_t unpack_nibbles(const uint8_t* packed, uint8_t* codes, int64_t count) {
  constexpr int64_t kGroup = 32;
  int64_t done = 0;
  for (; done + kGroup <= count; done += kGroup) {
    const uint8_t* bytes = packed + done / 2;
    std::array<uint8_t, kGroup> group;
    for (int64_t i = 0; i < kGroup / 2; ++i) {
      group[2 * i] = bytes[i] % 16;
      group[2 * i + 1] = bytes[i] / 16;
    }
    std::ranges::copy(group, codes + done);
  }
  return done;
}

}  // namespace

void unpack_bits(int bits, const uint8_t* packed, uint8_t* codes, int64_t count) {
  const int64_t done = bits == 4 ? unpack_nibbles(packed, codes, count) : 0;
  packed += done / 2;
  uint32_t waiting = 0;
  int waiting_bits = 0;
  for (int64_t i = done; i < count; ++i) {
    if (waiting_bits < bits) {
      waiting |= uint32_t{*packed++} << waiting_bits;
      waiting_bits += 8;
    }
    codes[i] = static_cast<uint8_t>(waiting & ((1U << bits) - 1));
    waiting >>= bits;
    waiting_bits -= bits;
  }
}

void pack_bits(int bits, const uint8_t* codes, uint8_t* packed, int64_t count) {
  uint32_t waiting = 0;
  int waiting_bits = 0;
  for (int64_t i = 0; i < count; ++i) {
    waiting |= (codes[i] & ((1U << bits) - 1)) << waiting_bits;
    waiting_bits += bits;
    if (waiting_bits >= 8) {
      *packed++ = static_cast<uint8_t>(waiting);
      waiting >>= 8;
      waiting_bits -= 8;
    }
  }
  if (waiting_bits > 0) *packed = static_cast<uint8_t>(waiting);
}

void keep_low_bits(DType dtype, uint8_t* elements, int64_t count) {
  const int range = 1 << bits_of(dtype);
  const int sign_bit = dtype == DType::kI4 || dtype == DType::kI2 ? range / 2 : 0;
  for (int64_t i = 0; i < count; ++i) {
    elements[i] = static_cast<uint8_t>(((elements[i] & (range - 1)) ^ sign_bit) - sign_bit);
  }
}

void unpack_elements(DType dtype, const void* packed, void* elements, int64_t count) {
  auto* bytes = static_cast<uint8_t*>(elements);
  unpack_bits(bits_of(dtype), static_cast<const uint8_t*>(packed), bytes, count);
  if (dtype == DType::kI4 || dtype == DType::kI2) keep_low_bits(dtype, bytes, count);
}

void pack_elements(DType dtype, const void* elements, void* packed, int64_t count) {
  pack_bits(bits_of(dtype), static_cast<const uint8_t*>(elements), static_cast<uint8_t*>(packed),
            count);
}

}  // namespace linnet
