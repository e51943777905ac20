#include "base/os/self.h"

#include <link.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <span>

#include "base/range.h"

namespace linnet::os {
namespace {

using Segment = ElfW(Phdr);

std::string id_among_notes(const char* notes, const Segment& segment) {
  const auto aligned = [&](int64_t size) {
    return round_up(size, std::max<int64_t>(4, static_cast<int64_t>(segment.p_align)));
  };
  ElfW(Nhdr) note = {};
  for (int64_t at = 0; at + sizeof note <= segment.p_memsz;) {
    std::memcpy(&note, notes + at, sizeof note);
    const char* name = notes + at + sizeof note;
    at = aligned(at + static_cast<int64_t>(sizeof note) + note.n_namesz);
    if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 && std::strcmp(name, "GNU") == 0) {
      return {notes + at, note.n_descsz};
    }
    at = aligned(at + note.n_descsz);
  }
  return {};
}

int read_id_if_ours(dl_phdr_info* object, size_t /*size*/, void* result) {
  const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
  const uintptr_t here = reinterpret_cast<uintptr_t>(&id_among_notes) - object->dlpi_addr;
  const auto holds_us = [&](const Segment& segment) {
    return segment.p_type == PT_LOAD && here - segment.p_vaddr < segment.p_memsz;
  };
  if (std::ranges::none_of(segments, holds_us)) return 0;
  std::string& id = *static_cast<std::string*>(result);
  for (const Segment& segment : segments) {
    if (segment.p_type != PT_NOTE || !id.empty()) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers
    const auto* notes = reinterpret_cast<const char*>(object->dlpi_addr + segment.p_vaddr);
    id = id_among_notes(notes, segment);
  }
  return 1;
}

}  // namespace

// The kernel's name for the file is absolute and has no links, whereas dladdr's may be relative to
// a working folder long since left.
std::filesystem::path own_file() {
  const auto code = reinterpret_cast<uintptr_t>(&own_file);
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    uintptr_t begin = 0;
    uintptr_t end = 0;
    const size_t name = line.find('/');
    if (std::sscanf(line.c_str(), "%" SCNxPTR "-%" SCNxPTR, &begin, &end) == 2 && begin <= code &&
        code < end && name != std::string::npos) {
      return line.substr(name);
    }
  }
  return {};
}

std::filesystem::path program_file() {
  std::error_code absent;
  return std::filesystem::read_symlink("/proc/self/exe", absent);
}

const std::string& build_id() {
  static const std::string id = [] {
    std::string found;
    dl_iterate_phdr(read_id_if_ours, &found);
    return found;
  }();
  return id;
}

}  // namespace linnet::os
