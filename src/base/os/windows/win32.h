// Windows' own header, and what the files of this folder share.
#pragma once

#ifndef NOMINMAX
#define NOMINMAX
#endif
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <cerrno>
#include <filesystem>
#include <memory>
#include <string>

namespace linnet::os {

struct HandleCloser {
  void operator()(HANDLE handle) const { CloseHandle(handle); }
};
using Handle = std::unique_ptr<void, HandleCloser>;

// Empty for either of the values that mean failure.
inline Handle owned(HANDLE handle) {
  return Handle(handle != INVALID_HANDLE_VALUE ? handle : nullptr);
}

// The descriptor keeps it. INVALID_HANDLE_VALUE for a negative one.
HANDLE handle_of(int descriptor);

// Others may read, write, rename and remove the file meanwhile, as they may under POSIX.
Handle open_shared(const std::filesystem::path& path, DWORD access, DWORD creation, DWORD flags);

// The nearest errno value to GetLastError()'s.
int last_errno();

// Returns `result`, having set errno from GetLastError().
template <typename Result>
Result failing(Result result) {
  errno = last_errno();
  return result;
}

// `fill(buffer, size)` gives the length of its text, which is `size` or more if that did not fit.
template <typename Fill>
std::wstring text_from(const Fill& fill) {
  std::wstring text(MAX_PATH, L'\0');
  while (true) {
    const DWORD length = fill(text.data(), static_cast<DWORD>(text.size()));
    if (length < text.size()) return text.substr(0, length);
    text.resize(2 * size_t{length});
  }
}

}  // namespace linnet::os
