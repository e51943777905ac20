#include "kernels/checksum/checksum.h"

#ifdef __x86_64__

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace linnet::kernels {

uint64_t checksum_on_avx2(const std::byte* bytes, size_t size) { return XXH3_64bits(bytes, size); }

}  // namespace linnet::kernels

#endif
