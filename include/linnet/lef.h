// Packed models (LEF files): opening one, reading what it says of itself, and loading its model.
// base.h states the conventions, and docs/lef.md the format.
//
// linnet_model_load, _load_file, _load_memory and _load_borrowed take a LEF as well. These
// functions are for reading its metadata, and for fetching it through a callback.
#ifndef LINNET_LEF_H
#define LINNET_LEF_H

#include "linnet/base.h"
#include "linnet/model.h"

#ifdef __cplusplus
extern "C" {
#endif

// Opening reads and checks only the header and the index. Any number of threads may share one.
typedef struct linnet_lef linnet_lef;

// The file may be deleted afterwards, but must not be rewritten in place while it is in use.
LINNET_API linnet_status linnet_lef_open(const char* path, linnet_lef** lef);

// Opens a copy of the bytes.
LINNET_API linnet_status linnet_lef_open_memory(const void* data, size_t bytes, linnet_lef** lef);

// The same without the copy. The bytes must stay as they are until `release` is called, which is
// once the handle and all that was loaded from it are gone.
LINNET_API linnet_status linnet_lef_open_borrowed(const void* data, size_t bytes, void* user,
                                                  linnet_release_callback release,
                                                  linnet_lef** lef);

// Fills all of `buffer` with the file's bytes from `offset` on. Calls may come from any thread, but
// never two at once. It must not use the LEF that it serves.
typedef linnet_status (*linnet_read_callback)(uint64_t offset, void* buffer, size_t bytes,
                                              void* user);

typedef struct linnet_lef_stream_options {
  size_t struct_size;
  // While a model loads, a thread fetches the tensors that come next, up to so many bytes.
  // 0 is 16 MiB, and a negative number means no thread.
  int64_t prefetch_bytes;
} linnet_lef_stream_options;

#define LINNET_LEF_STREAM_OPTIONS_INIT {sizeof(linnet_lef_stream_options), 0}

// Opens a file of `size` bytes that is fetched a piece at a time, as each is needed. `release` is
// called as for borrowed bytes.
LINNET_API linnet_status linnet_lef_open_stream(uint64_t size, linnet_read_callback callback,
                                                void* user, linnet_release_callback release,
                                                const linnet_lef_stream_options* options,
                                                linnet_lef** lef);

// Models that were loaded from it stay usable.
LINNET_API linnet_status linnet_lef_destroy(linnet_lef* lef);

// The pointers that this and the next three give are valid until the handle is destroyed.
typedef struct linnet_lef_info {
  size_t struct_size;
  const char* hash;  // of the content: 32 hexadecimal digits
  int32_t major_version;
  int32_t minor_version;
  int64_t timestamp;  // in seconds since 1970
  uint64_t bytes;
  size_t tensor_count;
  size_t metadata_count;
} linnet_lef_info;

#define LINNET_LEF_INFO_INIT {sizeof(linnet_lef_info), NULL, 0, 0, 0, 0, 0, 0}

LINNET_API linnet_status linnet_lef_get_info(const linnet_lef* lef, linnet_lef_info* info);

// The pairs are sorted by key.
LINNET_API linnet_status linnet_lef_get_metadata(const linnet_lef* lef, size_t index,
                                                 const char** key, const char** value);

// The value of a key such as "license" or "sample_rate", or null if there is none.
LINNET_API linnet_status linnet_lef_find_metadata(const linnet_lef* lef, const char* name,
                                                  const char** value);

// A file within it, such as "config.json"; null and 0 if there is none.
LINNET_API linnet_status linnet_lef_read_file(const linnet_lef* lef, const char* name,
                                              const void** content, size_t* size);

// Reads all of it, and gives LINNET_ERROR_MODEL if any byte is damaged or any tensor does not
// decode.
LINNET_API linnet_status linnet_lef_verify(const linnet_lef* lef);

LINNET_API linnet_status linnet_model_load_lef(const linnet_lef* lef,
                                               const linnet_model_options* options,
                                               linnet_model** model);

#ifdef __cplusplus
}
#endif

#endif  // LINNET_LEF_H
