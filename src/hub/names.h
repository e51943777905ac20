// Checks on every name that becomes part of a path in the cache, whether a user or a server gave
// it.
#pragma once

#include <cstddef>
#include <string_view>

namespace linnet {

bool is_repository_name(std::string_view name);  // "owner/name"
bool is_repository_path(std::string_view path);  // relative, and never leading upward
bool is_etag(std::string_view etag);             // without its quotes
bool is_hexadecimal(std::string_view text, size_t digits);

inline constexpr size_t kSha1Digits = 40;
inline constexpr size_t kSha256Digits = 64;

inline bool is_commit(std::string_view text) { return is_hexadecimal(text, kSha1Digits); }

}  // namespace linnet
