#include "kernels/checksum/checksum.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace linnet::kernels {

uint64_t checksum(std::span<const std::byte> bytes) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return checksum_on_avx2(bytes.data(), bytes.size());
#endif
  return XXH3_64bits(bytes.data(), bytes.size());
}

}  // namespace linnet::kernels
