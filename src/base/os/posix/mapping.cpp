#include "base/os/mapping.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

namespace linnet::os {

size_t page_size() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

std::byte* map_file(int descriptor, uint64_t size) {
  if (!std::in_range<ptrdiff_t>(size)) {
    errno = ENOMEM;
    return nullptr;
  }
  void* data = mmap(nullptr, static_cast<size_t>(size), PROT_READ, MAP_PRIVATE, descriptor, 0);
  return data == MAP_FAILED ? nullptr : static_cast<std::byte*>(data);
}

void unmap_file(std::span<std::byte> mapping) { munmap(mapping.data(), mapping.size()); }

}  // namespace linnet::os
