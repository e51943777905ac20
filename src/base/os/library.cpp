#include "base/os/library.h"

namespace linnet::os {

bool suits_this_system(std::string_view library_name) {
  if (library_name.ends_with(".dll")) return kSystem == System::kWindows;
  if (library_name.ends_with(".dylib") || library_name.starts_with("/System/Library/Frameworks/")) {
    return kIsApple;
  }
  const std::string_view file = library_name.substr(library_name.find_last_of("/\\") + 1);
  const bool is_elf = file.ends_with(".so") || file.find(".so.") != std::string_view::npos;
  return !is_elf || (!kIsApple && kSystem != System::kWindows);
}

}  // namespace linnet::os
