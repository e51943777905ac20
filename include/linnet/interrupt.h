// Stopping any long call from the thread that makes it, as on Ctrl-C. base.h states the
// conventions.
#ifndef LINNET_INTERRUPT_H
#define LINNET_INTERRUPT_H

#include "linnet/base.h"

#ifdef __cplusplus
extern "C" {
#endif

// True makes the call in progress return LINNET_CANCELLED. It may call any function.
typedef bool (*linnet_interrupt_callback)(void* user);

// Has this thread's later calls ask `callback` about ten times a second while they download, pack
// weights or compute; null stops that. They ask between a model's steps, and not while they wait
// for a stream, a task, a sound device or their turn.
LINNET_API linnet_status linnet_set_interrupt_callback(linnet_interrupt_callback callback,
                                                       void* user);

#ifdef __cplusplus
}
#endif

#endif  // LINNET_INTERRUPT_H
