#include "base/os/abort_guard.h"

namespace linnet::os {

// Rust aborts by __fastfail here, which no handler sees.
bool returns_without_abort(void (*call)(const void* context), const void* context) {
  call(context);
  return true;
}

}  // namespace linnet::os
