#include "base/os/mapping.h"

#include <cerrno>
#include <utility>

#include "base/os/windows/win32.h"

namespace linnet::os {

size_t page_size() {
  SYSTEM_INFO info = {};
  GetSystemInfo(&info);
  return info.dwPageSize;
}

std::byte* map_file(int descriptor, uint64_t size) {
  HANDLE file = handle_of(descriptor);
  if (file == INVALID_HANDLE_VALUE || !std::in_range<ptrdiff_t>(size)) {
    errno = file == INVALID_HANDLE_VALUE ? EBADF : ENOMEM;
    return nullptr;
  }
  // The view keeps the section, and that the file.
  const Handle section = owned(CreateFileMappingW(file, nullptr, PAGE_READONLY, 0, 0, nullptr));
  if (!section) return failing(nullptr);
  void* view = MapViewOfFile(section.get(), FILE_MAP_READ, 0, 0, static_cast<size_t>(size));
  return view != nullptr ? static_cast<std::byte*>(view) : failing(nullptr);
}

void unmap_file(std::span<std::byte> mapping) { UnmapViewOfFile(mapping.data()); }

// Unlocking pages that are not locked takes them out of the working set.
void drop_pages(std::span<std::byte> pages) { VirtualUnlock(pages.data(), pages.size()); }

void fetch_pages(std::span<std::byte> pages) {
  WIN32_MEMORY_RANGE_ENTRY range = {pages.data(), pages.size()};
  PrefetchVirtualMemory(GetCurrentProcess(), 1, &range, 0);
}

void set_pages_apart(std::span<std::byte> /*pages*/) {}

// Large pages need a privilege, and cannot be had for memory that already exists.
void prefer_huge_pages(std::span<std::byte> /*pages*/) {}

}  // namespace linnet::os
