#include "base/os/terminal.h"

#include "base/os/windows/win32.h"

namespace linnet::os {

// A console obeys the sequences only once it is asked to.
bool is_terminal(int descriptor) {
  HANDLE console = handle_of(descriptor);
  DWORD mode = 0;
  return terminal_columns(descriptor) && GetConsoleMode(console, &mode) &&
         SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}

std::optional<size_t> terminal_columns(int descriptor) {
  CONSOLE_SCREEN_BUFFER_INFO screen = {};
  if (!GetConsoleScreenBufferInfo(handle_of(descriptor), &screen)) return std::nullopt;
  return screen.srWindow.Right - screen.srWindow.Left + 1;
}

}  // namespace linnet::os
