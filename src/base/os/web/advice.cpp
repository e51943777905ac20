// WebAssembly's memory has no pages to advise on.
#include "base/os/mapping.h"

namespace linnet::os {

void drop_pages(std::span<std::byte> /*pages*/) {}
void fetch_pages(std::span<std::byte> /*pages*/) {}
void set_pages_apart(std::span<std::byte> /*pages*/) {}
void prefer_huge_pages(std::span<std::byte> /*pages*/) {}

}  // namespace linnet::os
