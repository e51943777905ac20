#include <algorithm>
#include <array>

#include "api/arguments.h"
#include "api/arithmetic.h"
#include "api/guard.h"
#include "api/handles.h"
#include "api/tensors.h"
#include "base/packing.h"

namespace linnet::api {
namespace {

static_assert(LINNET_MAX_RANK == kMaxRank);

constexpr ErrorCode kInvalid = ErrorCode::kInvalidArgument;

struct TensorObject : StridedTensor {
  using Handle = linnet_tensor;
  static constexpr std::string_view kKind = "tensor";

  explicit TensorObject(StridedTensor tensor) : StridedTensor(std::move(tensor)) {}
};

std::shared_ptr<const StridedTensor> tensor_of(const linnet_tensor* tensor,
                                               std::string_view argument = "tensor") {
  return lookup<TensorObject>(tensor, argument);
}

linnet_tensor* publish_tensor(StridedTensor tensor) {
  return publish(std::make_shared<TensorObject>(std::move(tensor)));
}

// The body of a function whose result is the tensor that `make` returns.
template <typename Make>
linnet_status made_by(const char* function, linnet_tensor** result, const Make& make) {
  return guarded(function, [&] {
    linnet_tensor*& handle = result_argument(result, "the result");
    handle = publish_tensor(make());
  });
}

Shape checked_shape(const int64_t* sizes, size_t rank) {
  const Shape shape = shape_from_api(sizes, rank);
  check_shape(shape);
  return shape;
}

DType number_type(linnet_dtype dtype) {
  if (dtype == LINNET_DTYPE_STRING) {
    fail(kInvalid,
         "strings have no layout in memory: use linnet_tensor_create_strings and "
         "linnet_tensor_get_string");
  }
  return dtype_from_api(dtype);
}

// The caller's array of exactly these elements.
StridedTensor array_of(DType dtype, const Shape& shape, const void* data, size_t bytes) {
  StridedTensor array = StridedTensor::over_packed(dtype, shape, data);
  const size_t needed = packed_bytes(dtype, shape.elements());
  if (bytes != needed) fail(kInvalid, "{} takes {} bytes, not {}", array.describe(), needed, bytes);
  check_array(data, bytes, 1, "data");
  return array;
}

StridedTensor floats_for(const StridedTensor& tensor, const float* values, size_t count) {
  if (count != static_cast<size_t>(tensor.shape.elements())) {
    fail(kInvalid, "{} has {} elements, not {}", tensor.describe(), tensor.shape.elements(), count);
  }
  check_array(values, count, sizeof(float), "values");
  return StridedTensor::over_packed(DType::kF32, tensor.shape, values);
}

StridedTensor copy_as(const StridedTensor& tensor, DType dtype) {
  const AllocatorScope scope(tensor.allocator);
  return tensor.converted(dtype);
}

void assign(const StridedTensor& target, const StridedTensor& source) {
  const AllocatorScope scope(target.allocator ? target.allocator : source.allocator);
  target.assign(source);
}

Shape checked_strides(const Shape& shape, const int64_t* given) {
  constexpr double kFarthest = 0x1p48;  // far from overflowing, even when counted in bits
  const Shape strides = shape_from_api(given, shape.rank(), "strides");
  double last = 0;
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    last += static_cast<double>(strides[axis]) * static_cast<double>(std::max(shape[axis], {1}));
    if (strides[axis] < 0 || last > kFarthest) {
      fail(kInvalid, "the strides {} must not be negative, nor reach past 2^48 elements",
           strides.to_string());
    }
  }
  return strides;
}

constexpr std::string_view kMatMul = "MatMul";

std::string_view operator_for(linnet_function function) {
  constexpr std::array<std::string_view, 7> kNames = {"Relu", "Sigmoid", "Tanh", "Gelu",
                                                      "Exp",  "Log",     "Sqrt"};
  if (function < 0 || function >= std::ssize(kNames)) {
    fail(kInvalid, "{} is not a linnet_function", static_cast<int>(function));
  }
  return kNames[function];
}

Operation operation_on(std::string_view op, const StridedTensor& a, const StridedTensor& b) {
  return op == kMatMul ? Operation::matmul(a, b) : Operation::binary(op, a, b);
}

linnet_status combine(const char* function, std::string_view op, const linnet_tensor* a,
                      const linnet_tensor* b, linnet_tensor** result) {
  return made_by(function, result, [&] {
    const auto left = tensor_of(a, "a");
    return operation_on(op, *left, *tensor_of(b, "b")).result();
  });
}

linnet_status combine_into(const char* function, std::string_view op, const linnet_tensor* a,
                           const linnet_tensor* b, const linnet_tensor* target) {
  return guarded(function, [&] {
    const auto left = tensor_of(a, "a");
    operation_on(op, *left, *tensor_of(b, "b")).store_in(*tensor_of(target, "target"));
  });
}

StridedTensor rescaled(decltype(Operation::quantize) operation, const StridedTensor& tensor,
                       const linnet_tensor* scale, const linnet_tensor* zero_point, int64_t axis,
                       int64_t block_size, linnet_dtype dtype) {
  const auto scales = tensor_of(scale, "scale");
  const auto zero_points = lookup_optional<TensorObject>(zero_point, "zero_point");
  const Scaling scaling = {*scales, zero_points.get(), axis, block_size};
  return operation(tensor, scaling, dtype_from_api(dtype)).result();
}

}  // namespace

DType dtype_from_api(linnet_dtype dtype) {
  const std::optional<DType> known = dtype_from_onnx(dtype);
  if (!known) fail(kInvalid, "{} is not a linnet_dtype", static_cast<int>(dtype));
  return *known;
}

linnet_dtype dtype_to_api(DType dtype) { return static_cast<linnet_dtype>(onnx_code(dtype)); }

Shape shape_from_api(const int64_t* sizes, size_t rank, std::string_view argument) {
  if (rank > kMaxRank)
    fail(kInvalid, "{} has {} axes, and the limit is {}", argument, rank, kMaxRank);
  return Shape(array_argument(sizes, rank, argument));
}

std::shared_ptr<const StridedTensor> strided_tensor(const linnet_tensor* tensor,
                                                    std::string_view argument) {
  return tensor_of(tensor, argument);
}

Tensor dense_tensor(const linnet_tensor* tensor, std::string_view argument) {
  const auto found = tensor_of(tensor, argument);
  return found->for_engine(found->dtype);
}

linnet_tensor* new_tensor_handle(const Tensor& tensor, bool is_read_only) {
  StridedTensor shared = StridedTensor::over(tensor);
  if (bits_of(tensor.dtype) < 8) {
    shared = shared.converted(tensor.dtype);
  } else {
    shared.owner = std::make_shared<Tensor>(tensor);
    shared.allocator = AllocatorScope::current();
  }
  shared.is_read_only |= is_read_only;
  return publish_tensor(std::move(shared));
}

linnet_tensor* new_tensor_copy(const TensorView& elements) {
  return publish_tensor(StridedTensor::over(elements).converted(elements.dtype));
}

}  // namespace linnet::api

using namespace linnet;       // NOLINT(google-build-using-namespace)
using namespace linnet::api;  // NOLINT(google-build-using-namespace)

const char* linnet_dtype_name(linnet_dtype dtype) {
  const std::optional<DType> known = dtype_from_onnx(dtype);
  return known ? name_of(*known).data() : "unknown type";  // the names are literals
}

size_t linnet_dtype_bits(linnet_dtype dtype) {
  const std::optional<DType> known = dtype_from_onnx(dtype);
  return known ? bits_of(*known) : 0;
}

linnet_status linnet_tensor_create(linnet_dtype dtype, const int64_t* shape, size_t rank,
                                   linnet_allocator* allocator, linnet_tensor** tensor) {
  return made_by(__func__, tensor, [&] {
    const AllocatorScope scope(allocator_of(allocator));
    StridedTensor zeros = StridedTensor::allocate(number_type(dtype), shape_from_api(shape, rank));
    std::fill_n(zeros.data(), zeros.extent(), std::byte{});
    return zeros;
  });
}

linnet_status linnet_tensor_create_from(linnet_dtype dtype, const int64_t* shape, size_t rank,
                                        const void* data, size_t bytes, linnet_allocator* allocator,
                                        linnet_tensor** tensor) {
  return made_by(__func__, tensor, [&] {
    const AllocatorScope scope(allocator_of(allocator));
    const DType type = number_type(dtype);
    return array_of(type, checked_shape(shape, rank), data, bytes).converted(type);
  });
}

linnet_status linnet_tensor_create_strings(const int64_t* shape, size_t rank,
                                           const char* const* texts, const size_t* lengths,
                                           size_t count, linnet_tensor** tensor) {
  return made_by(__func__, tensor, [&] {
    const Shape sizes = checked_shape(shape, rank);
    if (count != static_cast<size_t>(sizes.elements())) {
      fail(kInvalid, "the shape {} takes {} texts, not {}", sizes.to_string(), sizes.elements(),
           count);
    }
    const std::span given = array_argument(texts, count, "texts");
    const AllocatorScope scope(nullptr);
    return StridedTensor::of_strings(sizes, [&](int64_t index) {
      if (lengths == nullptr) return text_argument(given[index], "a text");
      check_array(given[index], lengths[index], 1, "a text");
      return std::string_view(given[index], lengths[index]);
    });
  });
}

linnet_status linnet_tensor_wrap(linnet_dtype dtype, const int64_t* shape, size_t rank, void* data,
                                 size_t bytes, const linnet_wrap_options* options,
                                 linnet_tensor** tensor) {
  return guarded(__func__, [&] {
    linnet_tensor*& result = result_argument(tensor, "tensor");
    const linnet_wrap_options given = read_options(options, LINNET_WRAP_OPTIONS_INIT);
    StridedTensor view =
        StridedTensor::over_packed(number_type(dtype), checked_shape(shape, rank), data);
    if (given.strides != nullptr) view.strides = checked_strides(view.shape, given.strides);
    if (bytes < view.extent()) {
      fail(kInvalid, "{} with strides {} takes {} bytes, but has {}", view.describe(),
           view.strides.to_string(), view.extent(), bytes);
    }
    check_array(data, bytes, 1, "data");
    view.is_read_only = given.read_only;
    view.allocator = allocator_of(given.allocator);
    const auto user = std::make_shared<UserData>(given.user);
    view.owner = user;
    result = publish_tensor(std::move(view));
    user->adopt(given.release);
  });
}

linnet_status linnet_tensor_destroy(linnet_tensor* tensor) {
  return guarded(__func__, [&] { retire<TensorObject>(tensor); });
}

linnet_status linnet_tensor_get_info(const linnet_tensor* tensor, linnet_tensor_info* info) {
  return guarded(__func__, [&] {
    const StructResult result(info, "info");
    const auto found = tensor_of(tensor);
    const bool has_layout = found->dtype != DType::kString;
    result.set({.rank = found->shape.rank(),
                .shape = found->shape.begin(),
                .strides = found->strides.begin(),
                .element_count = static_cast<size_t>(found->shape.elements()),
                .data = has_layout ? found->data() : nullptr,
                .byte_count = has_layout ? found->extent() : 0,
                .dtype = dtype_to_api(found->dtype),
                .first_bit = static_cast<uint16_t>(found->offset * found->bits % 8),
                .is_dense = found->is_dense(),
                .is_read_only = found->is_read_only});
  });
}

linnet_status linnet_tensor_get_string(const linnet_tensor* tensor, size_t index, const char** text,
                                       size_t* length) {
  return guarded(__func__, [&] {
    if (length != nullptr) *length = 0;
    const char*& start = result_argument(text, "text");
    size_t& size = result_argument(length, "length");
    const auto found = tensor_of(tensor);
    if (found->dtype != DType::kString || index >= static_cast<size_t>(found->shape.elements())) {
      fail(kInvalid, "{} has no string at index {}", found->describe(), index);
    }
    const std::string_view string = found->string_at(static_cast<int64_t>(index));
    start = string.empty() ? "" : string.data();
    size = string.size();
  });
}

linnet_status linnet_tensor_read(const linnet_tensor* tensor, linnet_dtype dtype, void* data,
                                 size_t bytes) {
  return guarded(__func__, [&] {
    const auto found = tensor_of(tensor);
    const StridedTensor array = array_of(number_type(dtype), found->shape, data, bytes);
    assign(array, *found);
    const int64_t last_bits = array.shape.elements() * array.bits % 8;
    if (last_bits != 0) array.data()[bytes - 1] &= static_cast<std::byte>((1 << last_bits) - 1);
  });
}

linnet_status linnet_tensor_write(linnet_tensor* tensor, linnet_dtype dtype, const void* data,
                                  size_t bytes) {
  return guarded(__func__, [&] {
    const auto found = tensor_of(tensor);
    assign(*found, array_of(number_type(dtype), found->shape, data, bytes));
  });
}

linnet_status linnet_tensor_read_floats(const linnet_tensor* tensor, float* values, size_t count) {
  return guarded(__func__, [&] {
    const auto found = tensor_of(tensor);
    assign(floats_for(*found, values, count), *found);
  });
}

linnet_status linnet_tensor_write_floats(linnet_tensor* tensor, const float* values, size_t count) {
  return guarded(__func__, [&] {
    const auto found = tensor_of(tensor);
    assign(*found, floats_for(*found, values, count));
  });
}

linnet_status linnet_tensor_fill(linnet_tensor* tensor, double value) {
  return guarded(__func__, [&] {
    const auto found = tensor_of(tensor);
    found->check_assignable(found->shape);
    uint64_t element = 0;
    StridedTensor repeated = StridedTensor::over({found->dtype, {}, &element});
    repeated.assign(StridedTensor::over({DType::kF64, {}, &value}));
    repeated.shape = found->shape;
    repeated.strides = Shape::filled(found->shape.rank(), 0);
    found->assign(repeated);
  });
}

linnet_status linnet_tensor_copy(const linnet_tensor* tensor, linnet_tensor** copy) {
  return made_by(__func__, copy, [&] {
    const auto found = tensor_of(tensor);
    return copy_as(*found, found->dtype);
  });
}

linnet_status linnet_tensor_convert(const linnet_tensor* tensor, linnet_dtype dtype,
                                    linnet_tensor** copy) {
  return made_by(__func__, copy,
                 [&] { return copy_as(*tensor_of(tensor), dtype_from_api(dtype)); });
}

linnet_status linnet_tensor_copy_into(const linnet_tensor* tensor, linnet_tensor* target) {
  return guarded(__func__, [&] { assign(*tensor_of(target, "target"), *tensor_of(tensor)); });
}

linnet_status linnet_tensor_quantize(const linnet_tensor* reals, const linnet_tensor* scale,
                                     const linnet_tensor* zero_point, int64_t axis,
                                     int64_t block_size, linnet_dtype dtype,
                                     linnet_tensor** codes) {
  return made_by(__func__, codes, [&] {
    return rescaled(Operation::quantize, *tensor_of(reals, "reals"), scale, zero_point, axis,
                    block_size, dtype);
  });
}

linnet_status linnet_tensor_dequantize(const linnet_tensor* codes, const linnet_tensor* scale,
                                       const linnet_tensor* zero_point, int64_t axis,
                                       int64_t block_size, linnet_dtype dtype,
                                       linnet_tensor** reals) {
  return made_by(__func__, reals, [&] {
    return rescaled(Operation::dequantize, *tensor_of(codes, "codes"), scale, zero_point, axis,
                    block_size, dtype);
  });
}

linnet_status linnet_tensor_reshape(const linnet_tensor* tensor, const int64_t* shape, size_t rank,
                                    linnet_tensor** view) {
  return made_by(__func__, view,
                 [&] { return tensor_of(tensor)->reshaped(shape_from_api(shape, rank)); });
}

linnet_status linnet_tensor_slice(const linnet_tensor* tensor, int64_t axis, int64_t start,
                                  int64_t end, int64_t step, linnet_tensor** view) {
  return made_by(__func__, view, [&] { return tensor_of(tensor)->sliced(axis, start, end, step); });
}

linnet_status linnet_tensor_transpose(const linnet_tensor* tensor, const int64_t* order,
                                      size_t rank, linnet_tensor** view) {
  return made_by(__func__, view, [&] {
    return tensor_of(tensor)->transposed(shape_from_api(order, rank, "order"));
  });
}

linnet_status linnet_tensor_add(const linnet_tensor* a, const linnet_tensor* b,
                                linnet_tensor** result) {
  return combine(__func__, "Add", a, b, result);
}

linnet_status linnet_tensor_add_into(const linnet_tensor* a, const linnet_tensor* b,
                                     linnet_tensor* target) {
  return combine_into(__func__, "Add", a, b, target);
}

linnet_status linnet_tensor_subtract(const linnet_tensor* a, const linnet_tensor* b,
                                     linnet_tensor** result) {
  return combine(__func__, "Sub", a, b, result);
}

linnet_status linnet_tensor_subtract_into(const linnet_tensor* a, const linnet_tensor* b,
                                          linnet_tensor* target) {
  return combine_into(__func__, "Sub", a, b, target);
}

linnet_status linnet_tensor_multiply(const linnet_tensor* a, const linnet_tensor* b,
                                     linnet_tensor** result) {
  return combine(__func__, "Mul", a, b, result);
}

linnet_status linnet_tensor_multiply_into(const linnet_tensor* a, const linnet_tensor* b,
                                          linnet_tensor* target) {
  return combine_into(__func__, "Mul", a, b, target);
}

linnet_status linnet_tensor_divide(const linnet_tensor* a, const linnet_tensor* b,
                                   linnet_tensor** result) {
  return combine(__func__, "Div", a, b, result);
}

linnet_status linnet_tensor_divide_into(const linnet_tensor* a, const linnet_tensor* b,
                                        linnet_tensor* target) {
  return combine_into(__func__, "Div", a, b, target);
}

linnet_status linnet_tensor_matmul(const linnet_tensor* a, const linnet_tensor* b,
                                   linnet_tensor** result) {
  return combine(__func__, kMatMul, a, b, result);
}

linnet_status linnet_tensor_matmul_into(const linnet_tensor* a, const linnet_tensor* b,
                                        linnet_tensor* target) {
  return combine_into(__func__, kMatMul, a, b, target);
}

linnet_status linnet_tensor_softmax(const linnet_tensor* x, int64_t axis, linnet_tensor** result) {
  return made_by(__func__, result,
                 [&] { return Operation::softmax(*tensor_of(x, "x"), axis).result(); });
}

linnet_status linnet_tensor_softmax_into(const linnet_tensor* x, int64_t axis,
                                         linnet_tensor* target) {
  return guarded(__func__, [&] {
    Operation::softmax(*tensor_of(x, "x"), axis).store_in(*tensor_of(target, "target"));
  });
}

linnet_status linnet_tensor_apply(const linnet_tensor* x, linnet_function function,
                                  linnet_tensor** result) {
  return made_by(__func__, result, [&] {
    return Operation::unary(operator_for(function), *tensor_of(x, "x")).result();
  });
}

linnet_status linnet_tensor_apply_into(const linnet_tensor* x, linnet_function function,
                                       linnet_tensor* target) {
  return guarded(__func__, [&] {
    Operation::unary(operator_for(function), *tensor_of(x, "x"))
        .store_in(*tensor_of(target, "target"));
  });
}

linnet_status linnet_tensor_set_threads(int32_t threads) {
  return guarded(__func__, [&] { set_arithmetic_threads(threads); });
}
