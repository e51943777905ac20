#include "base/os/abort_guard.h"

#include <csetjmp>
#include <csignal>
#include <mutex>

namespace linnet::os {
namespace {

thread_local sigjmp_buf* way_out = nullptr;
struct sigaction earlier_action = {};

void on_abort(int signal) {
  if (way_out != nullptr) siglongjmp(*way_out, 1);
  sigaction(signal, &earlier_action, nullptr);
  std::raise(signal);
}

// With SA_NODEFER the signal is not left blocked, so a jump has no mask to restore.
void install_handler() {
  struct sigaction action = {};
  action.sa_handler = on_abort;
  action.sa_flags = SA_NODEFER;
  sigaction(SIGABRT, &action, &earlier_action);
}

}  // namespace

bool returns_without_abort(void (*call)(const void* context), const void* context) {
  static std::once_flag installed;
  std::call_once(installed, install_handler);
  sigjmp_buf here;
  if (sigsetjmp(here, /*savemask=*/0) != 0) {
    way_out = nullptr;
    return false;
  }
  way_out = &here;
  call(context);
  way_out = nullptr;
  return true;
}

}  // namespace linnet::os
