#include "linnet/interrupt.h"

#include "api/guard.h"
#include "base/interrupt.h"

linnet_status linnet_set_interrupt_callback(linnet_interrupt_callback callback, void* user) {
  return linnet::api::guarded(__func__, [&] {
    if (callback == nullptr) return linnet::set_interrupt_check(nullptr);
    linnet::set_interrupt_check([callback, user] { return callback(user); });
  });
}
