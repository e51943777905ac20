#include "base/os/self.h"

#include <dlfcn.h>
#include <mach-o/dyld.h>
#include <mach-o/loader.h>

#include <cstring>

namespace linnet::os {
namespace {

namespace fs = std::filesystem;

Dl_info own_image() {
  Dl_info image = {};
  dladdr(reinterpret_cast<const void*>(&own_image), &image);
  return image;
}

fs::path resolved(const char* name) {
  std::error_code absent;
  return name != nullptr ? fs::canonical(name, absent) : fs::path();
}

std::string read_uuid() {
  const auto* header = static_cast<const mach_header_64*>(own_image().dli_fbase);
  if (header == nullptr || header->magic != MH_MAGIC_64) return {};
  const auto* next = reinterpret_cast<const char*>(header + 1);
  for (uint32_t index = 0; index < header->ncmds; ++index) {
    load_command command = {};
    std::memcpy(&command, next, sizeof command);
    if (command.cmd == LC_UUID) return {next + sizeof command, sizeof(uuid_command::uuid)};
    next += command.cmdsize;
  }
  return {};
}

}  // namespace

fs::path own_file() { return resolved(own_image().dli_fname); }

fs::path program_file() {
  uint32_t size = 0;
  _NSGetExecutablePath(nullptr, &size);
  std::string name(size, '\0');
  return _NSGetExecutablePath(name.data(), &size) == 0 ? resolved(name.c_str()) : fs::path();
}

const std::string& build_id() {
  static const std::string id = read_uuid();
  return id;
}

}  // namespace linnet::os
