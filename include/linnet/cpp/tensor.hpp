// Tensors, allocators and arithmetic. See linnet/tensor.h.
#ifndef LINNET_CPP_TENSOR_HPP
#define LINNET_CPP_TENSOR_HPP

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "linnet/cpp/base.hpp"
#include "linnet/tensor.h"

namespace linnet {
inline namespace v1 {

using Shape = std::vector<int64_t>;

// The element type that a C++ type stands for.
template <typename T>
constexpr linnet_dtype dtype_of() {
  using Element = std::remove_cv_t<T>;
  if constexpr (std::is_same_v<Element, float>) {
    return LINNET_DTYPE_F32;
  } else if constexpr (std::is_same_v<Element, double>) {
    return LINNET_DTYPE_F64;
  } else if constexpr (std::is_same_v<Element, bool>) {
    return LINNET_DTYPE_BOOL;
  } else {
    static_assert(std::is_integral_v<T> && sizeof(T) <= 8, "no element type matches");
    constexpr bool kSigned = std::is_signed_v<T>;
    if (sizeof(T) == 1) return kSigned ? LINNET_DTYPE_I8 : LINNET_DTYPE_U8;
    if (sizeof(T) == 2) return kSigned ? LINNET_DTYPE_I16 : LINNET_DTYPE_U16;
    if (sizeof(T) == 4) return kSigned ? LINNET_DTYPE_I32 : LINNET_DTYPE_U32;
    return kSigned ? LINNET_DTYPE_I64 : LINNET_DTYPE_U64;
  }
}

// An empty one stands for the system's heap.
class Allocator : public Handle<linnet_allocator, linnet_allocator_destroy> {
 public:
  using Handle::Handle;
  using Allocate = std::function<void*(size_t bytes, size_t alignment)>;
  using Deallocate = std::function<void(void* memory, size_t bytes)>;

  // If `allocate` throws, it has no memory. What `deallocate` throws is dropped.
  static Allocator custom(Allocate allocate, Deallocate deallocate) {
    using Pair = std::pair<Allocate, Deallocate>;
    linnet_allocator_callbacks callbacks = LINNET_ALLOCATOR_CALLBACKS_INIT;
    if (allocate) {
      callbacks.allocate = [](size_t bytes, size_t alignment, void* user) {
        void* memory = nullptr;
        detail::shielded([&] { memory = static_cast<Pair*>(user)->first(bytes, alignment); });
        return memory;
      };
    }
    if (deallocate) {
      callbacks.deallocate = [](void* memory, size_t bytes, void* user) {
        detail::shielded([&] { static_cast<Pair*>(user)->second(memory, bytes); });
      };
    }
    auto user = std::make_unique<Pair>(std::move(allocate), std::move(deallocate));
    callbacks.user = user.get();
    callbacks.release = detail::delete_user<Pair>;
    Allocator allocator = made_by(linnet_allocator_create, &callbacks);
    std::ignore = user.release();
    return allocator;
  }

  static Allocator pool(size_t bytes) { return made_by(linnet_allocator_create_pool, bytes); }

  // `memory` must outlive all that comes from the pool.
  static Allocator pool_over(void* memory, size_t bytes) {
    return made_by(linnet_allocator_create_pool_over, memory, bytes, nullptr, nullptr);
  }

  static Allocator counting(const Allocator& source = {}) {
    return made_by(linnet_allocator_create_counting, source.get());
  }

  linnet_memory_statistics statistics() const {
    return detail::struct_of<linnet_memory_statistics>(linnet_allocator_get_statistics, get());
  }
  void reset_peak() { check(linnet_allocator_reset_peak(get())); }

 private:
  template <typename Function, typename... Args>
  static Allocator made_by(Function function, Args... args) {
    return Allocator(detail::result_of<linnet_allocator*>(function, args...));
  }
};

inline linnet_memory_statistics memory_statistics() {
  return detail::struct_of<linnet_memory_statistics>(linnet_memory_get_statistics);
}
inline void reset_peak_memory() { check(linnet_memory_reset_peak()); }

// Like a pointer's, its constness does not reach the elements.
class Tensor : public Handle<linnet_tensor, linnet_tensor_destroy> {
 public:
  using Handle::Handle;

  // Takes the tensor that a C function gives through its last parameter.
  template <typename Function, typename... Args>
  static Tensor made_by(Function function, Args... args) {
    return Tensor(detail::result_of<linnet_tensor*>(function, args...));
  }

  static Tensor zeros(linnet_dtype dtype, const Shape& shape, const Allocator& allocator = {}) {
    return made_by(linnet_tensor_create, dtype, shape.data(), shape.size(), allocator.get());
  }

  static Tensor from_bytes(linnet_dtype dtype, const Shape& shape, const void* data, size_t bytes,
                           const Allocator& allocator = {}) {
    return made_by(linnet_tensor_create_from, dtype, shape.data(), shape.size(), data, bytes,
                   allocator.get());
  }

  // Tensor::from<int64_t>({1, 3}, {7, 8, 9}); a list in braces is of floats otherwise.
  template <typename T = float>
  static Tensor from(const Shape& shape, const std::vector<T>& values,
                     const Allocator& allocator = {}) {
    if constexpr (std::is_same_v<T, bool>) {
      const std::vector<uint8_t> bytes(values.begin(), values.end());
      return from_bytes(LINNET_DTYPE_BOOL, shape, bytes.data(), bytes.size(), allocator);
    } else {
      return from_bytes(dtype_of<T>(), shape, values.data(), values.size() * sizeof(T), allocator);
    }
  }

  static Tensor from_strings(const Shape& shape, const std::vector<std::string>& strings) {
    std::vector<const char*> texts;
    std::vector<size_t> lengths;
    for (const std::string& text : strings) {
      texts.push_back(text.data());
      lengths.push_back(text.size());
    }
    return made_by(linnet_tensor_create_strings, shape.data(), shape.size(), texts.data(),
                   lengths.data(), texts.size());
  }

  static Tensor wrap_bytes(linnet_dtype dtype, const Shape& shape, void* data, size_t bytes,
                           const linnet_wrap_options& options = LINNET_WRAP_OPTIONS_INIT) {
    return made_by(linnet_tensor_wrap, dtype, shape.data(), shape.size(), data, bytes, &options);
  }

  // Read-only if T is const. The memory must outlive the tensor and its views; they hold `owner`.
  template <typename T>
  static Tensor wrap(const Shape& shape, T* data, size_t count,
                     std::shared_ptr<const void> owner = nullptr) {
    using Owner = std::shared_ptr<const void>;
    auto user = std::make_unique<Owner>(std::move(owner));
    linnet_wrap_options options = LINNET_WRAP_OPTIONS_INIT;
    options.read_only = std::is_const_v<T>;
    options.user = user.get();
    options.release = detail::delete_user<Owner>;
    Tensor tensor = wrap_bytes(dtype_of<T>(), shape, const_cast<std::remove_const_t<T>*>(data),
                               count * sizeof(T), options);
    std::ignore = user.release();
    return tensor;
  }

  linnet_tensor_info info() const {
    return detail::struct_of<linnet_tensor_info>(linnet_tensor_get_info, get());
  }
  linnet_dtype dtype() const { return info().dtype; }
  size_t size() const { return info().element_count; }
  Shape shape() const {
    const linnet_tensor_info all = info();
    return {all.shape, all.shape + all.rank};
  }
  Shape strides() const {
    const linnet_tensor_info all = info();
    return {all.strides, all.strides + all.rank};
  }

  // Throws unless the elements are a plain array of T, and writable if T is not const.
  template <typename T>
  T* data() const {
    const linnet_tensor_info all = info();
    const bool is_aligned = reinterpret_cast<uintptr_t>(all.data) % alignof(T) == 0;
    if (all.dtype != dtype_of<T>() || !all.is_dense || !is_aligned) {
      throw Error(
          LINNET_ERROR_INVALID_ARGUMENT,
          std::string("the tensor is not a dense array of ") + linnet_dtype_name(dtype_of<T>()));
    }
    if (all.is_read_only && !std::is_const_v<T>) {
      throw Error(LINNET_ERROR_INVALID_ARGUMENT, "the tensor is read-only");
    }
    return static_cast<T*>(all.data);
  }

  // These convert.
  template <typename T = float>
  std::vector<T> to_vector() const {
    std::vector<std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>> values(size());
    check(linnet_tensor_read(get(), dtype_of<T>(), values.data(), values.size() * sizeof(T)));
    if constexpr (std::is_same_v<T, bool>) {
      return {values.begin(), values.end()};
    } else {
      return values;
    }
  }
  template <typename T = float>
  void write(const std::vector<T>& values) const {
    check(linnet_tensor_write(get(), dtype_of<T>(), values.data(), values.size() * sizeof(T)));
  }
  void fill(double value) const { check(linnet_tensor_fill(get(), value)); }
  void copy_into(const Tensor& target) const {
    check(linnet_tensor_copy_into(get(), target.get()));
  }

  std::vector<std::string> to_strings() const {
    std::vector<std::string> strings(size());
    for (size_t index = 0; index < strings.size(); ++index) {
      const char* text = nullptr;
      size_t length = 0;
      check(linnet_tensor_get_string(get(), index, &text, &length));
      strings[index].assign(text, length);
    }
    return strings;
  }

  Tensor copy() const { return made_by(linnet_tensor_copy, get()); }
  Tensor convert(linnet_dtype to) const { return made_by(linnet_tensor_convert, get(), to); }

  Tensor quantize(linnet_dtype to, const Tensor& scale, const Tensor& zero_point = {},
                  int64_t axis = 0, int64_t block_size = 0) const {
    return made_by(linnet_tensor_quantize, get(), scale.get(), zero_point.get(), axis, block_size,
                   to);
  }
  Tensor dequantize(linnet_dtype to, const Tensor& scale, const Tensor& zero_point = {},
                    int64_t axis = 0, int64_t block_size = 0) const {
    return made_by(linnet_tensor_dequantize, get(), scale.get(), zero_point.get(), axis, block_size,
                   to);
  }

  Tensor reshape(const Shape& sizes) const {
    return made_by(linnet_tensor_reshape, get(), sizes.data(), sizes.size());
  }
  Tensor slice(int64_t axis, int64_t start, int64_t end = LINNET_SLICE_END,
               int64_t step = 1) const {
    return made_by(linnet_tensor_slice, get(), axis, start, end, step);
  }
  Tensor transpose(const std::vector<int64_t>& order) const {
    return made_by(linnet_tensor_transpose, get(), order.data(), order.size());
  }
};

inline Tensor operator+(const Tensor& a, const Tensor& b) {
  return Tensor::made_by(linnet_tensor_add, a.get(), b.get());
}
inline Tensor operator-(const Tensor& a, const Tensor& b) {
  return Tensor::made_by(linnet_tensor_subtract, a.get(), b.get());
}
inline Tensor operator*(const Tensor& a, const Tensor& b) {
  return Tensor::made_by(linnet_tensor_multiply, a.get(), b.get());
}
inline Tensor operator/(const Tensor& a, const Tensor& b) {
  return Tensor::made_by(linnet_tensor_divide, a.get(), b.get());
}
inline Tensor matmul(const Tensor& a, const Tensor& b) {
  return Tensor::made_by(linnet_tensor_matmul, a.get(), b.get());
}
inline Tensor softmax(const Tensor& x, int64_t axis = -1) {
  return Tensor::made_by(linnet_tensor_softmax, x.get(), axis);
}
inline Tensor apply(const Tensor& x, linnet_function function) {
  return Tensor::made_by(linnet_tensor_apply, x.get(), function);
}

inline void add_into(const Tensor& a, const Tensor& b, const Tensor& target) {
  check(linnet_tensor_add_into(a.get(), b.get(), target.get()));
}
inline void subtract_into(const Tensor& a, const Tensor& b, const Tensor& target) {
  check(linnet_tensor_subtract_into(a.get(), b.get(), target.get()));
}
inline void multiply_into(const Tensor& a, const Tensor& b, const Tensor& target) {
  check(linnet_tensor_multiply_into(a.get(), b.get(), target.get()));
}
inline void divide_into(const Tensor& a, const Tensor& b, const Tensor& target) {
  check(linnet_tensor_divide_into(a.get(), b.get(), target.get()));
}
inline void matmul_into(const Tensor& a, const Tensor& b, const Tensor& target) {
  check(linnet_tensor_matmul_into(a.get(), b.get(), target.get()));
}
inline void softmax_into(const Tensor& x, int64_t axis, const Tensor& target) {
  check(linnet_tensor_softmax_into(x.get(), axis, target.get()));
}
inline void apply_into(const Tensor& x, linnet_function function, const Tensor& target) {
  check(linnet_tensor_apply_into(x.get(), function, target.get()));
}

inline void set_tensor_threads(int threads) { check(linnet_tensor_set_threads(threads)); }

}  // namespace v1
}  // namespace linnet

#endif  // LINNET_CPP_TENSOR_HPP
