// Tensors, their memory, and arithmetic on them. base.h states the conventions.
//
// A tensor's type, shape and place in memory never change; its elements may. Any number of threads
// may read it at once. While one writes, no other may use those elements or, if they are packed,
// the bytes that hold them.
#ifndef LINNET_TENSOR_H
#define LINNET_TENSOR_H

#include "linnet/base.h"

#ifdef __cplusplus
extern "C" {
#endif

// ---- Allocators
//
// An allocator gives tensors, weights and sessions' working memory; bookkeeping comes from the
// heap. It lives until the last of them is gone. Where one is taken, null means the system's heap.

typedef struct linnet_allocator linnet_allocator;

// These are called on any thread, and on several at once.
typedef struct linnet_allocator_callbacks {
  size_t struct_size;
  // Returns memory at a multiple of `alignment`, or null if there is none. `alignment` is a power
  // of two that divides `bytes`, so aligned_alloc will do.
  void* (*allocate)(size_t bytes, size_t alignment, void* user);
  // `bytes` is what was asked for.
  void (*deallocate)(void* memory, size_t bytes, void* user);
  void* user;
  linnet_release_callback release;  // follows the last deallocate
} linnet_allocator_callbacks;

#define LINNET_ALLOCATOR_CALLBACKS_INIT {sizeof(linnet_allocator_callbacks), NULL, NULL, NULL, NULL}

LINNET_API linnet_status linnet_allocator_create(const linnet_allocator_callbacks* callbacks,
                                                 linnet_allocator** allocator);

// A pool that never grows. A call that finds it full fails with LINNET_ERROR_OUT_OF_MEMORY, and
// may be tried again once something has been destroyed. Neighbouring free blocks join.
LINNET_API linnet_status linnet_allocator_create_pool(size_t bytes, linnet_allocator** allocator);

// The same in the caller's memory, of any alignment, which is Linnet's until `release` is called.
LINNET_API linnet_status linnet_allocator_create_pool_over(void* memory, size_t bytes, void* user,
                                                           linnet_release_callback release,
                                                           linnet_allocator** allocator);

// Hands on the memory of `source`, to measure one part of an application's use of it.
LINNET_API linnet_status linnet_allocator_create_counting(linnet_allocator* source,
                                                          linnet_allocator** allocator);

LINNET_API linnet_status linnet_allocator_destroy(linnet_allocator* allocator);

// An allocation counts as its size rounded up to 64 bytes, and 64 more. Address space that is
// reserved from the system but has never been used does not count.
typedef struct linnet_memory_statistics {
  size_t struct_size;
  uint64_t bytes_in_use;
  uint64_t peak_bytes;
  uint64_t allocations;
  uint64_t frees;
  uint64_t failures;
  uint64_t capacity;            // of a pool; otherwise 0
  uint64_t largest_free_block;  // the same
} linnet_memory_statistics;

#define LINNET_MEMORY_STATISTICS_INIT {sizeof(linnet_memory_statistics), 0, 0, 0, 0, 0, 0, 0}

LINNET_API linnet_status linnet_allocator_get_statistics(const linnet_allocator* allocator,
                                                         linnet_memory_statistics* statistics);
// Lowers the peak to what is in use.
LINNET_API linnet_status linnet_allocator_reset_peak(linnet_allocator* allocator);

// The same for the whole process: the system's heap and all allocators, but not wrapped memory or
// mapped files.
LINNET_API linnet_status linnet_memory_get_statistics(linnet_memory_statistics* statistics);
LINNET_API linnet_status linnet_memory_reset_peak(void);

// ---- Element types

// The numbers are ONNX's. Elements of fewer than 8 bits are packed as in ONNX too: one stream of
// bits, with the first element in the lowest. So int4 has two to a byte, and rows are not padded.
typedef enum linnet_dtype LINNET_INT_ENUM {
  LINNET_DTYPE_UNDEFINED = 0,
  LINNET_DTYPE_F32 = 1,
  LINNET_DTYPE_U8 = 2,
  LINNET_DTYPE_I8 = 3,
  LINNET_DTYPE_U16 = 4,
  LINNET_DTYPE_I16 = 5,
  LINNET_DTYPE_I32 = 6,
  LINNET_DTYPE_I64 = 7,
  LINNET_DTYPE_STRING = 8,  // see linnet_tensor_create_strings
  LINNET_DTYPE_BOOL = 9,    // a byte; all but 0 is true
  LINNET_DTYPE_F16 = 10,
  LINNET_DTYPE_F64 = 11,
  LINNET_DTYPE_U32 = 12,
  LINNET_DTYPE_U64 = 13,
  LINNET_DTYPE_BF16 = 16,
  LINNET_DTYPE_F8E4M3FN = 17,
  LINNET_DTYPE_F8E4M3FNUZ = 18,
  LINNET_DTYPE_F8E5M2 = 19,
  LINNET_DTYPE_F8E5M2FNUZ = 20,
  LINNET_DTYPE_U4 = 21,
  LINNET_DTYPE_I4 = 22,
  LINNET_DTYPE_F4E2M1 = 23,
  LINNET_DTYPE_F8E8M0 = 24,
  LINNET_DTYPE_U2 = 25,
  LINNET_DTYPE_I2 = 26,
  LINNET_DTYPE_F6E2M3 = 27,
  LINNET_DTYPE_F6E3M2 = 28
} linnet_dtype;

// Static text in NumPy's spelling, such as "float32" or "int4", or "unknown type".
LINNET_API const char* linnet_dtype_name(linnet_dtype dtype);

// The size of an element; 0 for strings and unknown types.
LINNET_API size_t linnet_dtype_bits(linnet_dtype dtype);

// ---- Making tensors
//
// A shape is `rank` sizes, and may be null for a scalar. Sizes may be 0. A tensor has at most 2^40
// elements. What is copied or computed from it comes from its allocator too.

#define LINNET_MAX_RANK 10

typedef struct linnet_tensor linnet_tensor;

// A dense, row-major tensor whose bits are all zero, at a multiple of 64 bytes.
LINNET_API linnet_status linnet_tensor_create(linnet_dtype dtype, const int64_t* shape, size_t rank,
                                              linnet_allocator* allocator, linnet_tensor** tensor);

// The same with a copy of `data`. `bytes` must be the size of those elements.
LINNET_API linnet_status linnet_tensor_create_from(linnet_dtype dtype, const int64_t* shape,
                                                   size_t rank, const void* data, size_t bytes,
                                                   linnet_allocator* allocator,
                                                   linnet_tensor** tensor);

// A read-only tensor of `count` texts, for models that take them. `lengths` are in bytes; if that
// is null, each text ends with a zero byte.
LINNET_API linnet_status linnet_tensor_create_strings(const int64_t* shape, size_t rank,
                                                      const char* const* texts,
                                                      const size_t* lengths, size_t count,
                                                      linnet_tensor** tensor);

typedef struct linnet_wrap_options {
  size_t struct_size;
  const int64_t* strides;       // one for each axis, in elements and not negative; null: dense
  linnet_allocator* allocator;  // for what is copied or computed from the tensor
  void* user;
  linnet_release_callback release;  // called once no tensor, view or run uses the memory
  bool read_only;                   // writing to it or to a view of it fails
} linnet_wrap_options;

#define LINNET_WRAP_OPTIONS_INIT {sizeof(linnet_wrap_options), NULL, NULL, NULL, NULL, false}

// A tensor over the caller's memory, which is not copied and must outlive it and its views. `bytes`
// must reach the last element. Any alignment works; that of the element type saves copies.
LINNET_API linnet_status linnet_tensor_wrap(linnet_dtype dtype, const int64_t* shape, size_t rank,
                                            void* data, size_t bytes,
                                            const linnet_wrap_options* options,
                                            linnet_tensor** tensor);

LINNET_API linnet_status linnet_tensor_destroy(linnet_tensor* tensor);

// ---- Looking at them

// The pointers are valid until the handle is destroyed.
typedef struct linnet_tensor_info {
  size_t struct_size;
  size_t rank;
  const int64_t* shape;
  const int64_t* strides;  // in elements
  size_t element_count;
  void* data;         // the byte that holds the first element; null for strings
  size_t byte_count;  // from there to the end of the last element, with any gaps
  linnet_dtype dtype;
  uint16_t first_bit;  // of the first element in its byte: 0 but in some views of packed elements
  bool is_dense;       // row-major without gaps
  bool is_read_only;
} linnet_tensor_info;

#define LINNET_TENSOR_INFO_INIT \
  {sizeof(linnet_tensor_info), 0, NULL, NULL, 0, NULL, 0, LINNET_DTYPE_UNDEFINED, 0, false, false}

LINNET_API linnet_status linnet_tensor_get_info(const linnet_tensor* tensor,
                                                linnet_tensor_info* info);

// Text number `index` in row-major order. It does not end with a zero byte, and is valid until the
// handle is destroyed.
LINNET_API linnet_status linnet_tensor_get_string(const linnet_tensor* tensor, size_t index,
                                                  const char** text, size_t* length);

// ---- Copying and converting
//
// These work on any view, in row-major order. Conversions round to nearest, ties to even, but up to
// float8e8m0. All integers saturate, as do floats of 8 bits or fewer. NaN becomes the integer 0.

// `bytes` must be the size of all the elements as `dtype`.
LINNET_API linnet_status linnet_tensor_read(const linnet_tensor* tensor, linnet_dtype dtype,
                                            void* data, size_t bytes);
LINNET_API linnet_status linnet_tensor_write(linnet_tensor* tensor, linnet_dtype dtype,
                                             const void* data, size_t bytes);

// `count` must be the number of elements.
LINNET_API linnet_status linnet_tensor_read_floats(const linnet_tensor* tensor, float* values,
                                                   size_t count);
LINNET_API linnet_status linnet_tensor_write_floats(linnet_tensor* tensor, const float* values,
                                                    size_t count);

LINNET_API linnet_status linnet_tensor_fill(linnet_tensor* tensor, double value);

// A dense copy, of the same type or of another.
LINNET_API linnet_status linnet_tensor_copy(const linnet_tensor* tensor, linnet_tensor** copy);
LINNET_API linnet_status linnet_tensor_convert(const linnet_tensor* tensor, linnet_dtype dtype,
                                               linnet_tensor** copy);

// `target` has the same shape and any type, and may overlap `tensor`.
LINNET_API linnet_status linnet_tensor_copy_into(const linnet_tensor* tensor,
                                                 linnet_tensor* target);

// Between real numbers and codes of an integer type of at most 16 bits or a float of at most 8, as
// ONNX's QuantizeLinear and DequantizeLinear: real = (code - zero_point) * scale, in float32.
// A scale of one element serves the whole tensor. Otherwise, if `block_size` is 0, it is a list
// along `axis`; and if not, it has the tensor's shape but for one entry per block of `axis`.
// `zero_point` has the scale's shape, or is null for 0.
LINNET_API linnet_status linnet_tensor_quantize(const linnet_tensor* reals,
                                                const linnet_tensor* scale,
                                                const linnet_tensor* zero_point, int64_t axis,
                                                int64_t block_size, linnet_dtype dtype,
                                                linnet_tensor** codes);
LINNET_API linnet_status linnet_tensor_dequantize(const linnet_tensor* codes,
                                                  const linnet_tensor* scale,
                                                  const linnet_tensor* zero_point, int64_t axis,
                                                  int64_t block_size, linnet_dtype dtype,
                                                  linnet_tensor** reals);

// ---- Views
//
// A view shares the tensor's memory and keeps it alive; it is a tensor like any other. Negative
// axes and positions count from the end.

// One size may be -1, for what the others leave. Fails if the elements do not lie so that strides
// can describe the result, as after most transposes: reshape a copy then.
LINNET_API linnet_status linnet_tensor_reshape(const linnet_tensor* tensor, const int64_t* shape,
                                               size_t rank, linnet_tensor** view);

#define LINNET_SLICE_END INT64_MAX

// Every `step`-th position of `axis` from `start` up to, but without, `end`, which may be
// LINNET_SLICE_END. Both must lie within the axis, and `step` is at least 1.
LINNET_API linnet_status linnet_tensor_slice(const linnet_tensor* tensor, int64_t axis,
                                             int64_t start, int64_t end, int64_t step,
                                             linnet_tensor** view);

// Axis i of the view is axis order[i] of the tensor.
LINNET_API linnet_status linnet_tensor_transpose(const linnet_tensor* tensor, const int64_t* order,
                                                 size_t rank, linnet_tensor** view);

// ---- Arithmetic
//
// Operands are any views of any numeric types. A new result is dense, and has this type:
//   - with one float of 16 bits or more, or two of the same type: that type;
//   - with other floats: float32, or float64 if one is;
//   - with integers and bools alone: the first of int32, int64, uint64 and float64 that suits both
//     types, and integers wrap if they overflow; but float32 for divide, softmax and apply.
// 16-bit floats are computed in float32, and rounded once.
//
// Each function has an _into form, whose `target` has the result's shape and any type, and may
// overlap the operands. Results and temporaries come from the allocator of the target, or else of
// the first operand that has one.

// These broadcast as NumPy does.
LINNET_API linnet_status linnet_tensor_add(const linnet_tensor* a, const linnet_tensor* b,
                                           linnet_tensor** result);
LINNET_API linnet_status linnet_tensor_subtract(const linnet_tensor* a, const linnet_tensor* b,
                                                linnet_tensor** result);
LINNET_API linnet_status linnet_tensor_multiply(const linnet_tensor* a, const linnet_tensor* b,
                                                linnet_tensor** result);
LINNET_API linnet_status linnet_tensor_divide(const linnet_tensor* a, const linnet_tensor* b,
                                              linnet_tensor** result);

// NumPy's matmul: leading axes broadcast, and a vector is a row on the left, a column on the right.
LINNET_API linnet_status linnet_tensor_matmul(const linnet_tensor* a, const linnet_tensor* b,
                                              linnet_tensor** result);

LINNET_API linnet_status linnet_tensor_softmax(const linnet_tensor* x, int64_t axis,
                                               linnet_tensor** result);

typedef enum linnet_function LINNET_INT_ENUM {
  LINNET_FUNCTION_RELU = 0,
  LINNET_FUNCTION_SIGMOID = 1,
  LINNET_FUNCTION_TANH = 2,
  LINNET_FUNCTION_GELU = 3,  // with erf, not its approximation by tanh
  LINNET_FUNCTION_EXP = 4,
  LINNET_FUNCTION_LOG = 5,
  LINNET_FUNCTION_SQRT = 6
} linnet_function;

// A function of each element. linnet/graph.h has all the other operators.
LINNET_API linnet_status linnet_tensor_apply(const linnet_tensor* x, linnet_function function,
                                             linnet_tensor** result);

LINNET_API linnet_status linnet_tensor_add_into(const linnet_tensor* a, const linnet_tensor* b,
                                                linnet_tensor* target);
LINNET_API linnet_status linnet_tensor_subtract_into(const linnet_tensor* a, const linnet_tensor* b,
                                                     linnet_tensor* target);
LINNET_API linnet_status linnet_tensor_multiply_into(const linnet_tensor* a, const linnet_tensor* b,
                                                     linnet_tensor* target);
LINNET_API linnet_status linnet_tensor_divide_into(const linnet_tensor* a, const linnet_tensor* b,
                                                   linnet_tensor* target);
LINNET_API linnet_status linnet_tensor_matmul_into(const linnet_tensor* a, const linnet_tensor* b,
                                                   linnet_tensor* target);
LINNET_API linnet_status linnet_tensor_softmax_into(const linnet_tensor* x, int64_t axis,
                                                    linnet_tensor* target);
LINNET_API linnet_status linnet_tensor_apply_into(const linnet_tensor* x, linnet_function function,
                                                  linnet_tensor* target);

// How many threads large operations above may use, in the whole process; 1 keeps all work on the
// calling thread. With the default, 0, they take turns with models on the shared scheduler.
LINNET_API linnet_status linnet_tensor_set_threads(int32_t threads);

#ifdef __cplusplus
}
#endif

#endif  // LINNET_TENSOR_H
