#include <sys/mman.h>

#include "base/os/mapping.h"

namespace linnet::os {

void drop_pages(std::span<std::byte> pages) { madvise(pages.data(), pages.size(), MADV_DONTNEED); }

void fetch_pages(std::span<std::byte> pages) {
#ifdef MADV_POPULATE_READ
  if (madvise(pages.data(), pages.size(), MADV_POPULATE_READ) == 0) return;
#endif
  madvise(pages.data(), pages.size(), MADV_WILLNEED);
}

void set_pages_apart([[maybe_unused]] std::span<std::byte> pages) {
#ifdef MADV_DONTDUMP
  // Linux maps up to a huge page around a fault, but stops where a mapping's flags change.
  madvise(pages.data(), pages.size(), MADV_DONTDUMP);
#endif
}

void prefer_huge_pages([[maybe_unused]] std::span<std::byte> pages) {
#ifdef MADV_HUGEPAGE
  madvise(pages.data(), pages.size(), MADV_HUGEPAGE);
#endif
}

}  // namespace linnet::os
