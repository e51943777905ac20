// wgpu-native has no way to report that a device failed while work was submitted or awaited. It
// panics, unwinds its own frames, which releases its locks, and calls abort() at the C boundary.
#pragma once

namespace linnet::os {

// False if `call` aborted on this thread. It must own nothing, since no destructor runs then. Any
// other abort goes to the handler that the process had at the first call. On Windows and the
// web an abort cannot be caught.
bool returns_without_abort(void (*call)(const void* context), const void* context);

template <typename Call>
bool returns_without_abort(const Call& call) {
  return returns_without_abort([](const void* context) { (*static_cast<const Call*>(context))(); },
                               &call);
}

}  // namespace linnet::os
