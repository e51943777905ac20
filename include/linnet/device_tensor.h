// Tensors that stay on a GPU between runs. base.h states the conventions.
//
// They are float32 and dense, and keep their shape. Several runs may read one at once, but nothing
// else may use it while it is written.
#ifndef LINNET_DEVICE_TENSOR_H
#define LINNET_DEVICE_TENSOR_H

#include "linnet/model.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct linnet_device_tensor linnet_device_tensor;

typedef enum linnet_memory LINNET_INT_ENUM {
  LINNET_MEMORY_DEVICE = 0,  // the GPU's own
  LINNET_MEMORY_SHARED = 1   // the CPU can address it too
} linnet_memory;

// Its elements are zeros. `device` names a GPU, and an absent one is LINNET_ERROR_HARDWARE.
LINNET_API linnet_status linnet_device_tensor_create(const char* device, linnet_memory memory,
                                                     const int64_t* shape, size_t rank,
                                                     linnet_device_tensor** tensor);
LINNET_API linnet_status linnet_device_tensor_destroy(linnet_device_tensor* tensor);

// The pointers are valid until the handle is destroyed.
typedef struct linnet_device_tensor_info {
  size_t struct_size;
  size_t rank;
  const int64_t* shape;
  size_t count;  // of elements
  float* data;   // null unless the memory is shared
  // A CUdeviceptr of the primary context, a cl_mem or a WGPUBuffer. It is null for shared memory
  // that the driver cannot map, which each run copies.
  void* native_handle;
} linnet_device_tensor_info;

#define LINNET_DEVICE_TENSOR_INFO_INIT {sizeof(linnet_device_tensor_info), 0, NULL, 0, NULL, NULL}

LINNET_API linnet_status linnet_device_tensor_get_info(const linnet_device_tensor* tensor,
                                                       linnet_device_tensor_info* info);

// These copy all `count` elements, and return when that is done.
LINNET_API linnet_status linnet_device_tensor_write(linnet_device_tensor* tensor,
                                                    const float* elements, size_t count);
LINNET_API linnet_status linnet_device_tensor_read(const linnet_device_tensor* tensor,
                                                   float* elements, size_t count);

// Exactly one of the two tensors is set.
typedef struct linnet_bound_tensor {
  const char* name;
  linnet_tensor* on_host;
  linnet_device_tensor* on_device;
} linnet_bound_tensor;

// linnet_session_run_into, where any input or output may be on a device. One that is not on the
// model's device is copied through the host. An output may be the same tensor as an input. The call
// returns when the outputs are written; after a failure, those on a device may have been.
LINNET_API linnet_status linnet_session_run_bound(linnet_session* session,
                                                  const linnet_bound_tensor* inputs,
                                                  size_t input_count,
                                                  const linnet_bound_tensor* outputs,
                                                  size_t output_count);

#ifdef __cplusplus
}
#endif

#endif  // LINNET_DEVICE_TENSOR_H
