#include "base/buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "base/error.h"

namespace linnet {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

// Linux grants more than it has and kills the process on first use, so refuse that up front.
size_t physical_memory() {
  static const size_t bytes =
      static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<size_t>(sysconf(_SC_PAGESIZE));
  return bytes;
}

}  // namespace

Buffer::Buffer(size_t bytes) : size_(bytes) {
  const bool huge = bytes >= 2 * kHugePage;
  void* memory = nullptr;
  if (bytes > physical_memory() ||
      posix_memalign(&memory, huge ? kHugePage : kCacheLine, std::max<size_t>(bytes, 1)) != 0) {
    fail(ErrorCode::kOutOfMemory, "there is not enough memory for a tensor of {} MB", bytes >> 20);
  }
#ifdef MADV_HUGEPAGE
  if (huge) madvise(memory, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
  data_.reset(static_cast<std::byte*>(memory));
}

void Buffer::Free::operator()(std::byte* data) const { std::free(data); }

void trim_heap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace linnet
