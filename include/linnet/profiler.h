// Where the time goes: the application's own spans, and the steps of the sessions and speech
// engines whose options name the profiler.
#ifndef LINNET_PROFILER_H
#define LINNET_PROFILER_H

#include "linnet/base.h"

#ifdef __cplusplus
extern "C" {
#endif

// ---- Recording

typedef struct linnet_profiler linnet_profiler;

typedef struct linnet_profiler_options {
  size_t struct_size;
  size_t max_spans;  // beyond these the oldest are dropped; 0 means 100,000, or about 30 MB
} linnet_profiler_options;

#define LINNET_PROFILER_OPTIONS_INIT {sizeof(linnet_profiler_options), 0}

LINNET_API linnet_status linnet_profiler_create(const linnet_profiler_options* options,
                                                linnet_profiler** profiler);
LINNET_API linnet_status linnet_profiler_destroy(linnet_profiler* profiler);

// Opens a span on this thread, inside any that are open, 256 deep at most. `name` may have up to
// 1,024 bytes.
LINNET_API linnet_status linnet_profiler_begin_span(linnet_profiler* profiler, const char* name);

// Ends this thread's innermost open span, and records it.
LINNET_API linnet_status linnet_profiler_end_span(linnet_profiler* profiler);

// Forgets what has been recorded. Open spans stay open.
LINNET_API linnet_status linnet_profiler_clear(linnet_profiler* profiler);

// ---- Reading

// What a profiler held at one moment. It never changes, and the text that it gives out is valid
// until it is destroyed.
typedef struct linnet_timeline linnet_timeline;

typedef enum linnet_span_kind LINNET_INT_ENUM {
  LINNET_SPAN_USER = 0,  // from linnet_profiler_begin_span
  LINNET_SPAN_TASK = 1,  // a piece of Linnet's work, such as a session's run
  LINNET_SPAN_STEP = 2   // a node of an optimised graph, or a chain of them
} linnet_span_kind;

typedef struct linnet_span {
  size_t struct_size;
  linnet_span_kind kind;
  const char* name;      // of a step, its operators: "LeakyRelu+Conv+Add"
  const char* category;  // "user", a task's source such as "session", or a step's device
  int32_t thread;        // a small number, the same for all the spans of one thread
  int32_t depth;         // how many spans of that thread enclose it
  double start_seconds;  // since the profiler was made
  double seconds;
  // The rest is empty unless this is a step.
  const char* node;    // the model's name for it
  const char* kernel;  // "toom-cook"; "loop" is the operator's plain loop
  const char* output;  // "float32[1, 430, 192]"
  size_t output_bytes;
  double flops;  // of a contraction, two for each multiply-add
} linnet_span;

#define LINNET_SPAN_INIT \
  {sizeof(linnet_span), LINNET_SPAN_USER, NULL, NULL, 0, 0, 0, 0, NULL, NULL, NULL, 0, 0}

// Copies the spans that have ended. Recording goes on.
LINNET_API linnet_status linnet_profiler_snapshot(const linnet_profiler* profiler,
                                                  linnet_timeline** timeline);
LINNET_API linnet_status linnet_timeline_destroy(linnet_timeline* timeline);

LINNET_API linnet_status linnet_timeline_span_count(const linnet_timeline* timeline, size_t* count);

// Spans are in the order of their starts.
LINNET_API linnet_status linnet_timeline_get_span(const linnet_timeline* timeline, size_t index,
                                                  linnet_span* span);

// How many older spans were dropped for want of room.
LINNET_API linnet_status linnet_timeline_dropped_count(const linnet_timeline* timeline,
                                                       uint64_t* count);

// Tables for people: the totals by name, the slowest nodes, and the totals by kernel.
LINNET_API linnet_status linnet_timeline_report(const linnet_timeline* timeline, const char** text);

// JSON in the Trace Event Format, which Perfetto opens.
LINNET_API linnet_status linnet_timeline_trace(const linnet_timeline* timeline, const char** json);

// The same in a file, which appears whole or not at all.
LINNET_API linnet_status linnet_timeline_write_trace(const linnet_timeline* timeline,
                                                     const char* path);

#ifdef __cplusplus
}
#endif

#endif  // LINNET_PROFILER_H
