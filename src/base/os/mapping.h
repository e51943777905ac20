// Files as memory. On the web a mapping is a copy, and the advice does nothing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace linnet::os {

size_t page_size();

// The first `size` bytes, at least one, read-only. They outlive the descriptor. Null, with errno
// set, on failure.
std::byte* map_file(int descriptor, uint64_t size);
void unmap_file(std::span<std::byte> mapping);

// Advice on a part of a mapping that starts on a page. None changes what it reads as.

// The pages stop counting as this process's memory until they are next read.
void drop_pages(std::span<std::byte> pages);
void fetch_pages(std::span<std::byte> pages);
// Reading their neighbours is not to bring them in, nor the reverse.
void set_pages_apart(std::span<std::byte> pages);
// For allocated memory too.
void prefer_huge_pages(std::span<std::byte> pages);

}  // namespace linnet::os
