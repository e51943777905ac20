// Files that vanish with their descriptor, even if the process is killed. OutputFile is made of
// these. Failures are as in file.h.
#pragma once

#include <filesystem>

namespace linnet::os {

// A new one in `folder`, to read and write. -1 if the system or the disk cannot make one so.
int create_nameless(const std::filesystem::path& folder);

// The way that always works: the file has `name` for a moment, or on Windows until it is closed.
int create_fleeting(const std::filesystem::path& name);

// Makes all of the file appear at once as `name`, which must be free and on the same disk. If this
// fails, the file can still be copied.
bool give_name(int descriptor, const std::filesystem::path& name);

}  // namespace linnet::os
