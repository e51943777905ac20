// Loading models, and running them. base.h states the conventions.
//
// A model is compiled once and never changes, so any number of threads may share it. A session
// holds what changes during a run: give each thread its own.
#ifndef LINNET_MODEL_H
#define LINNET_MODEL_H

#include "linnet/base.h"
#include "linnet/profiler.h"
#include "linnet/scheduler.h"
#include "linnet/tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

// ---- Devices

// The text is static.
typedef struct linnet_device_info {
  size_t struct_size;
  const char* name;    // what linnet_model_options takes
  const char* detail;  // what it is, or why it is absent
  bool is_available;
} linnet_device_info;

#define LINNET_DEVICE_INFO_INIT {sizeof(linnet_device_info), NULL, NULL, false}

// Every device that has a name, present or not. The first call opens the GPUs' drivers.
LINNET_API linnet_status linnet_device_count(size_t* count);
LINNET_API linnet_status linnet_device_get_info(size_t index, linnet_device_info* info);

// ---- Models

typedef struct linnet_model linnet_model;
typedef struct linnet_operators linnet_operators;  // see graph.h

// For `flags`: the cache of compiled models is neither read nor written. See docs/loading.md.
#define LINNET_MODEL_NO_CACHE 1U
// For `flags`, one at most: a GPU multiplies in 16 bits, and still sums in 32. See docs/gpu.md.
#define LINNET_MODEL_F16 2U
#define LINNET_MODEL_BF16 4U

typedef struct linnet_model_options {
  size_t struct_size;
  const char* device;           // a device's name, or "auto" for the fastest; null is "cpu"
  bool no_fallback;             // an absent or failing device is LINNET_ERROR_HARDWARE, not the CPU
  int32_t threads;              // 1 to 256 of the model's own, or 0
  linnet_scheduler* scheduler;  // in place of `threads`; with neither, the default one
  linnet_allocator* allocator;  // for the weights, and for sessions that name none
  const linnet_operators* operators;  // custom operators that the model may use
  uint64_t max_weight_bytes;  // if not 0, weights are streamed, and at most so many are in memory
  uint64_t flags;
} linnet_model_options;

#define LINNET_MODEL_OPTIONS_INIT \
  {sizeof(linnet_model_options), NULL, false, 0, NULL, NULL, NULL, 0, 0}

// Loads an ONNX or LEF file, and never uses the network. The file may be deleted afterwards, but
// must not be rewritten in place while the model lives.
LINNET_API linnet_status linnet_model_load_file(const char* path,
                                                const linnet_model_options* options,
                                                linnet_model** model);

// Loads what the command line would: a file, a folder with one model, or from the hub "owner/name",
// "owner/name:path" or a voice's name. What is not in the hub's cache is downloaded.
LINNET_API linnet_status linnet_model_load(const char* name, const linnet_model_options* options,
                                           linnet_model** model);

// Loads a copy of the bytes of a LEF file, or of an ONNX file without external data.
LINNET_API linnet_status linnet_model_load_memory(const void* data, size_t bytes,
                                                  const linnet_model_options* options,
                                                  linnet_model** model);

// The same without the copy. The bytes must stay as they are until `release` is called, which is
// once the model and its sessions are gone.
LINNET_API linnet_status linnet_model_load_borrowed(const void* data, size_t bytes, void* user,
                                                    linnet_release_callback release,
                                                    const linnet_model_options* options,
                                                    linnet_model** model);

LINNET_API linnet_status linnet_model_destroy(linnet_model* model);

// The pointers in this and in linnet_port are valid until the model's handle is destroyed.
typedef struct linnet_model_info {
  size_t struct_size;
  const char* name;    // what messages call it, such as its path
  const char* device;  // the one in use, after any fallback
  int32_t threads;
  size_t input_count;
  size_t output_count;
} linnet_model_info;

#define LINNET_MODEL_INFO_INIT {sizeof(linnet_model_info), NULL, NULL, 0, 0, 0}

LINNET_API linnet_status linnet_model_get_info(const linnet_model* model, linnet_model_info* info);

// The functions here pass only tensors, and that of sequence.h all kinds.
typedef enum linnet_port_kind LINNET_INT_ENUM {
  LINNET_PORT_TENSOR = 0,
  LINNET_PORT_SEQUENCE = 1,
  LINNET_PORT_MAPS = 2
} linnet_port_kind;

// An input or output as the model declares it.
typedef struct linnet_port {
  size_t struct_size;
  const char* name;
  linnet_port_kind kind;
  linnet_dtype dtype;
  bool is_optional;
  bool has_rank;  // if not, any shape will do and `rank` is 0
  size_t rank;
  const int64_t* shape;           // -1 where a size may change between runs
  const char* const* size_names;  // such as "batch", or ""; sizes with one name are equal
} linnet_port;

#define LINNET_PORT_INIT   \
  {sizeof(linnet_port),    \
   NULL,                   \
   LINNET_PORT_TENSOR,     \
   LINNET_DTYPE_UNDEFINED, \
   false,                  \
   false,                  \
   0,                      \
   NULL,                   \
   NULL}

LINNET_API linnet_status linnet_model_get_input(const linnet_model* model, size_t index,
                                                linnet_port* port);
LINNET_API linnet_status linnet_model_get_output(const linnet_model* model, size_t index,
                                                 linnet_port* port);

// ---- Sessions
//
// A session serves one call at a time. Another that arrives meanwhile, from a second thread or from
// a callback, gets LINNET_ERROR_INVALID_ARGUMENT. A session can be used again after any failure.
// Only _cancel, _resume, _output_count and _destroy may be called at any time.

typedef struct linnet_session linnet_session;

typedef struct linnet_session_options {
  size_t struct_size;
  uint64_t seed;                // of random operators: equal seeds give equal runs
  linnet_allocator* allocator;  // for working memory and outputs; null is the model's
  linnet_profiler* profiler;    // records each run and its steps
} linnet_session_options;

#define LINNET_SESSION_OPTIONS_INIT {sizeof(linnet_session_options), 0, NULL, NULL}

LINNET_API linnet_status linnet_session_create(const linnet_model* model,
                                               const linnet_session_options* options,
                                               linnet_session** session);
LINNET_API linnet_status linnet_session_destroy(linnet_session* session);

// That of its model, whose handle may be gone.
LINNET_API linnet_status linnet_session_output_count(const linnet_session* session, size_t* count);

LINNET_API linnet_status linnet_session_set_seed(linnet_session* session, uint64_t seed);

// Null stops the recording.
LINNET_API linnet_status linnet_session_set_profiler(linnet_session* session,
                                                     linnet_profiler* profiler);

// How later runs and pieces of streams rank in the model's scheduler. `deadline_ms` counts from the
// start of each, and only orders them: a late one goes on. At first: normal, and LINNET_FOREVER.
LINNET_API linnet_status linnet_session_set_urgency(linnet_session* session,
                                                    linnet_priority priority, double deadline_ms);

// Makes the run in progress return LINNET_CANCELLED before its next step, and does not wait for it.
// Later runs do so too until linnet_session_resume, so one that is just starting cannot be missed.
LINNET_API linnet_status linnet_session_cancel(linnet_session* session);
LINNET_API linnet_status linnet_session_resume(linnet_session* session);

typedef struct linnet_named_tensor {
  const char* name;
  linnet_tensor* tensor;
} linnet_named_tensor;

// Runs the model. Inputs come in any order, have the declared types, and are only read; a dense,
// aligned one is not copied. Optional ones may be left out.
//
// `outputs` receives `output_count` new tensors, which the caller destroys and which no later run
// touches. They are those in `output_names`, or if that is null, all in the model's order. An
// optional output that is absent is null.
LINNET_API linnet_status linnet_session_run(linnet_session* session,
                                            const linnet_named_tensor* inputs, size_t input_count,
                                            const char* const* output_names, size_t output_count,
                                            linnet_tensor** outputs);

// The same, but stores the named outputs in the caller's tensors, converting to their types. These
// may be views, and may overlap the inputs. None is written unless all have the right shapes.
LINNET_API linnet_status linnet_session_run_into(linnet_session* session,
                                                 const linnet_named_tensor* inputs,
                                                 size_t input_count,
                                                 const linnet_named_tensor* outputs,
                                                 size_t output_count);

// ---- Streaming an output
//
// A session can give the model's first output in pieces along its time axis: the last one whose
// size varies, or else the longest. Each piece computes only what it needs, and joined they are the
// whole output. A new stream, a run, or a failure while computing ends the stream.

typedef struct linnet_output_stream_info {
  size_t struct_size;
  size_t axis;
  int64_t length;       // of the whole output on that axis
  bool is_incremental;  // false if the heavy work needs the whole axis, and so was all done first
} linnet_output_stream_info;

#define LINNET_OUTPUT_STREAM_INFO_INIT {sizeof(linnet_output_stream_info), 0, 0, false}

// Computes what needs the whole time axis. The inputs are not read again. `info` may be null.
LINNET_API linnet_status linnet_session_start_stream(linnet_session* session,
                                                     const linnet_named_tensor* inputs,
                                                     size_t input_count,
                                                     linnet_output_stream_info* info);

// A new tensor with the next `positions` of the axis, or what is left. After the last, null.
LINNET_API linnet_status linnet_session_read_stream(linnet_session* session, int64_t positions,
                                                    linnet_tensor** piece);

#ifdef __cplusplus
}
#endif

#endif  // LINNET_MODEL_H
