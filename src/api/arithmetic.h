// Operators applied straight to tensors. Each is a graph of one node with symbolic sizes, compiled
// once for each element type and rank, so it runs on the same kernels as a model does.
#pragma once

#include <array>
#include <string_view>

#include "api/strided_tensor.h"

namespace linnet::api {

// Real numbers are (code - zero_point) * scale, laid out as for ONNX's QuantizeLinear.
struct Scaling {
  const StridedTensor& scale;
  const StridedTensor* zero_point = nullptr;
  int64_t axis = 0;
  int64_t block_size = 0;
};

// An operation whose operands have been checked, and which has yet to run. They must outlive it.
class Operation {
 public:
  // `op` is an operator's name, and lives for ever.
  static Operation binary(std::string_view op, const StridedTensor& a, const StridedTensor& b);
  static Operation unary(std::string_view op, const StridedTensor& x);
  static Operation matmul(const StridedTensor& a, const StridedTensor& b);
  static Operation softmax(const StridedTensor& x, int64_t axis);
  static Operation quantize(const StridedTensor& reals, const Scaling& scaling, DType to);
  static Operation dequantize(const StridedTensor& codes, const Scaling& scaling, DType to);

  StridedTensor result() const;
  void store_in(const StridedTensor& target) const;  // which may overlap the operands

 private:
  static constexpr size_t kMaxOperands = 3;

  // An operand, and the type and shape that the program takes it in.
  struct Operand {
    const StridedTensor* tensor = nullptr;
    DType dtype = DType::kF32;
    Shape shape;
  };

  static Operation scaled(std::string_view op, const StridedTensor& x, const Scaling& scaling,
                          DType codes);
  std::shared_ptr<Allocator> allocator() const;
  void compute(void* output) const;

  std::string_view op_;
  std::array<Operand, kMaxOperands> operands_;
  int64_t axis_ = 0;
  int64_t block_size_ = 0;
  DType computed_type_ = DType::kF32;
  Shape computed_shape_;
  DType result_type_ = DType::kF32;
  Shape result_shape_;
};

// How many threads large operations share; 0 for as many as the process may use.
void set_arithmetic_threads(int threads);

}  // namespace linnet::api
