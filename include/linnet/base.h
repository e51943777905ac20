// Versions, errors and logs, and the conventions of the whole API.
//
// Results   A function that can fail returns a linnet_status. Its results come through its last
//           parameters, which are cleared if it fails.
// Handles   are checked: one that is null, destroyed or of another kind gives
//           LINNET_ERROR_INVALID_ARGUMENT. Only a _destroy function accepts null, and does nothing.
//           An object lives on while a call or another object uses it, so handles may be destroyed
//           in any order, from any thread, and from inside a callback.
// Structs   of options and results begin with struct_size, which the caller sets; their _INIT
//           macros do so. Null options mean the defaults.
// Text      is UTF-8 and ends with a zero byte. Arguments are copied unless a comment says not.
// Threads   may call any function at any time unless a comment says not.
// Callbacks get back the `user` pointer that came with them. They must not throw or longjmp.
#ifndef LINNET_BASE_H
#define LINNET_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define LINNET_API __attribute__((visibility("default")))
#else
#define LINNET_API
#endif

// LINNET_INT_ENUM lets an enum hold any int in C++, as it does in C, so that it can be checked.
#ifdef __cplusplus
#define LINNET_INT_ENUM : int
extern "C" {
#else
#define LINNET_INT_ENUM
#endif

// ---- Versions

#define LINNET_VERSION_MAJOR 0
#define LINNET_VERSION_MINOR 1
#define LINNET_VERSION_PATCH 0
#define LINNET_MAKE_VERSION(major, minor, patch) (1000000u * (major) + 1000u * (minor) + (patch))
#define LINNET_HEADER_VERSION \
  LINNET_MAKE_VERSION(LINNET_VERSION_MAJOR, LINNET_VERSION_MINOR, LINNET_VERSION_PATCH)

// The version of the library that is loaded, which may be newer than LINNET_HEADER_VERSION.
LINNET_API uint32_t linnet_version(void);

// The same as static text: "0.1.0".
LINNET_API const char* linnet_version_string(void);

// ---- Ownership

// Tells the caller that Linnet has finished with `user`. It is called once, on any thread. Where a
// function takes one, it may be null, and is not called if that function fails.
typedef void (*linnet_release_callback)(void* user);

// How many handles have been made and not destroyed, in the whole process. For finding leaks.
LINNET_API size_t linnet_live_handle_count(void);

// ---- Errors

// Later versions may add codes. Treat all but LINNET_OK as "the work was not done".
typedef enum linnet_status LINNET_INT_ENUM {
  LINNET_OK = 0,
  LINNET_ERROR_INVALID_ARGUMENT = 1,  // also a stale handle, or a call out of order
  LINNET_ERROR_OUT_OF_MEMORY = 2,
  LINNET_ERROR_IO = 3,  // a file, a pipe or the network
  LINNET_ERROR_NOT_IMPLEMENTED = 4,
  LINNET_ERROR_RUNTIME = 5,
  LINNET_ERROR_HARDWARE = 6,  // a device is absent or has failed
  LINNET_ERROR_MODEL = 7,     // a model is malformed or contradicts itself
  LINNET_ERROR_TIMEOUT = 8,
  LINNET_CANCELLED = 9  // stopped on request: the error callback is not told
} linnet_status;

// Static text such as "invalid argument", or "unknown status".
LINNET_API const char* linnet_status_name(linnet_status status);

// What the last call that failed on this thread returned. Calls that succeed do not change it.
LINNET_API linnet_status linnet_last_error(void);

// That failure's function and cause, or "". Valid on this thread until its last error changes.
LINNET_API const char* linnet_last_error_message(void);

// Sets this thread's last error, and returns `status`; LINNET_OK clears it. A callback that returns
// a status explains a failure with `return linnet_set_last_error(status, "why");`.
LINNET_API linnet_status linnet_set_last_error(linnet_status status, const char* message);

// `message` is valid during the call.
typedef void (*linnet_error_callback)(linnet_status status, const char* message, void* user);

// Has each failure in the process reported, on the thread where it happens; null stops that. The
// callback may call any function, this one too, and is not told of the failures of those calls.
// Other threads may still be inside the callback that this replaces: its `release` follows them.
LINNET_API linnet_status linnet_set_error_callback(linnet_error_callback callback, void* user,
                                                   linnet_release_callback release);

// ---- Logs

typedef enum linnet_log_level LINNET_INT_ENUM {
  LINNET_LOG_DEBUG = 0,
  LINNET_LOG_INFO = 1,
  LINNET_LOG_WARNING = 2,  // the default
  LINNET_LOG_ERROR = 3,    // only failures that no call can return
  LINNET_LOG_OFF = 4
} linnet_log_level;

// Drops the messages below `level`, in the whole process.
LINNET_API linnet_status linnet_set_log_level(linnet_log_level level);
LINNET_API linnet_log_level linnet_get_log_level(void);

// `message` has no final newline, and is valid during the call.
typedef void (*linnet_log_callback)(linnet_log_level level, const char* message, void* user);

// Sends messages to `callback`, from any thread and from several at once; null sends them to
// stderr, as at first. The callback may call any function, this one too; what those calls log goes
// to stderr. Other threads may still be inside the callback that this replaces: its `release`
// follows them.
LINNET_API linnet_status linnet_set_log_callback(linnet_log_callback callback, void* user,
                                                 linnet_release_callback release);

// Logs a message of the caller's own, as from a custom operator.
LINNET_API linnet_status linnet_log(linnet_log_level level, const char* message);

#ifdef __cplusplus
}
#endif

#endif  // LINNET_BASE_H
