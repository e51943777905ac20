// Priorities, deadlines and tasks. base.h states the conventions.
//
// A scheduler shares out its threads among the model runs, speech streams and tasks that use it. A
// higher priority goes first, then an earlier deadline, then whoever came first. A model run gives
// way between its steps, and a task at its checkpoints. So do not hold a lock across a model run or
// a checkpoint if more urgent work may need that lock.
#ifndef LINNET_SCHEDULER_H
#define LINNET_SCHEDULER_H

#include "linnet/base.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum linnet_priority LINNET_INT_ENUM {
  LINNET_PRIORITY_BATCH = -1,
  LINNET_PRIORITY_NORMAL = 0,
  LINNET_PRIORITY_REALTIME = 1  // that of speech streams
} linnet_priority;

// For any deadline or timeout in milliseconds. So is any other negative number.
#define LINNET_FOREVER (-1.0)

// ---- Schedulers
//
// Wherever a scheduler is null, it stands for the default one, which has a thread for each usable
// core. Models that ask for a number of threads get a scheduler of their own.

typedef struct linnet_scheduler linnet_scheduler;

// At most `threads` threads compute at once: 1 to 256, or 0 for one for each usable core.
LINNET_API linnet_status linnet_scheduler_create(int32_t threads, linnet_scheduler** scheduler);

// Work that has been submitted still runs.
LINNET_API linnet_status linnet_scheduler_destroy(linnet_scheduler* scheduler);

typedef struct linnet_scheduler_info {
  size_t struct_size;
  int32_t threads;
  size_t waiting;  // runs and tasks that want a turn and lack one
} linnet_scheduler_info;

#define LINNET_SCHEDULER_INFO_INIT {sizeof(linnet_scheduler_info), 0, 0}

LINNET_API linnet_status linnet_scheduler_get_info(const linnet_scheduler* scheduler,
                                                   linnet_scheduler_info* info);

// ---- Tasks

typedef struct linnet_task linnet_task;

typedef struct linnet_task_options {
  size_t struct_size;
  linnet_priority priority;
  bool expires;        // a task whose turn comes after its deadline fails without running
  double deadline_ms;  // from now
} linnet_task_options;

#define LINNET_TASK_OPTIONS_INIT \
  {sizeof(linnet_task_options), LINNET_PRIORITY_NORMAL, false, LINNET_FOREVER}

// Its status is the task's. The models that it runs share its turn, so they have its urgency and
// are cancelled with it. While it waits for a task, a stream or a sound device, others take its
// place; such a wait returns, even after its timeout, only when the task's turn comes again.
typedef linnet_status (*linnet_task_callback)(void* user);

// Runs `callback` on one of Linnet's threads. `task` may be null if no handle is wanted.
LINNET_API linnet_status linnet_task_submit(linnet_scheduler* scheduler,
                                            const linnet_task_options* options,
                                            linnet_task_callback callback, void* user,
                                            linnet_release_callback release, linnet_task** task);

// Returns the task's status once it has ended and its `user` is released: LINNET_CANCELLED if it
// was cancelled before it started, LINNET_ERROR_TIMEOUT if it expired. It also returns
// LINNET_ERROR_TIMEOUT if `timeout_ms` passes first; linnet_task_get_info tells the two apart.
LINNET_API linnet_status linnet_task_wait(linnet_task* task, double timeout_ms);

// Does not wait. A task that has not started never will; one that has is told by its checkpoints.
LINNET_API linnet_status linnet_task_cancel(linnet_task* task);

// For a long task to call now and then. Waits while more urgent work needs the thread, and returns
// LINNET_CANCELLED if the task has been cancelled. An error outside a task.
LINNET_API linnet_status linnet_task_checkpoint(void);

typedef enum linnet_task_state LINNET_INT_ENUM {
  LINNET_TASK_WAITING = 0,
  LINNET_TASK_RUNNING = 1,
  LINNET_TASK_ENDED = 2
} linnet_task_state;

typedef struct linnet_task_info {
  size_t struct_size;
  linnet_task_state state;
  bool is_late;  // the deadline passed before it ended
  double waited_ms;
  double ran_ms;
} linnet_task_info;

#define LINNET_TASK_INFO_INIT {sizeof(linnet_task_info), LINNET_TASK_WAITING, false, 0, 0}

LINNET_API linnet_status linnet_task_get_info(const linnet_task* task, linnet_task_info* info);

// Neither waits for the task nor cancels it.
LINNET_API linnet_status linnet_task_destroy(linnet_task* task);

#ifdef __cplusplus
}
#endif

#endif  // LINNET_SCHEDULER_H
