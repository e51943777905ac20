#pragma once

#include <filesystem>
#include <string>

namespace linnet {

// The two hashes by which the hub names a file's content, in lower-case hexadecimal.
std::string sha256_of(const std::filesystem::path& file);
std::string git_blob_sha1_of(const std::filesystem::path& file);

}  // namespace linnet
