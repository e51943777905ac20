#include "base/own_folder.h"

#include "base/os/self.h"

namespace linnet {

std::filesystem::path own_folder() { return os::own_file().parent_path(); }

}  // namespace linnet
