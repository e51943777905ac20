#include "base/os/abort_guard.h"

namespace linnet::os {

bool returns_without_abort(void (*call)(const void* context), const void* context) {
  call(context);
  return true;
}

}  // namespace linnet::os
