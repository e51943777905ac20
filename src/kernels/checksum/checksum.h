// XXH3, which checks memory about as fast as it can be read.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace linnet::kernels {

// The same on every instruction set.
uint64_t checksum(std::span<const std::byte> bytes);

uint64_t checksum_on_avx2(const std::byte* bytes, size_t size);

}  // namespace linnet::kernels
