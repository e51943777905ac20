// Elements narrower than a byte lie in files as one stream of bits, the first in the lowest.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/dtype.h"

namespace linnet {

inline size_t packed_bytes(DType dtype, int64_t count) {
  return (static_cast<size_t>(count) * bits_of(dtype) + 7) / 8;
}

// Between that stream and a byte for each element, for types of at most 8 bits.
void unpack_elements(DType dtype, const void* packed, void* elements, int64_t count);
void pack_elements(DType dtype, const void* elements, void* packed, int64_t count);

// The same for unsigned codes of 1 to 8 bits.
void unpack_bits(int bits, const uint8_t* packed, uint8_t* codes, int64_t count);
void pack_bits(int bits, const uint8_t* codes, uint8_t* packed, int64_t count);

// Keeps as many low bits of each byte as the type has, and extends a signed integer's sign.
void keep_low_bits(DType dtype, uint8_t* elements, int64_t count);

}  // namespace linnet
