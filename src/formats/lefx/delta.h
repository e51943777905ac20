// Makes a changed tensor from the base's and the parts that an extension stores for it.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "formats/lef/provider.h"
#include "formats/lefx/manifest.h"

namespace linnet::lefx {

// The container calls the part `role` of the tensor `name` "role/name".
std::string part_name(std::string_view role, std::string_view name);

class Delta {
 public:
  using Parts = std::map<std::string, Constant>;  // by role

  static Parts parts_of(const Change& change, const lef::Provider& extension);

  // `source` is the base's tensor `change.from`. This checks types and shapes, and reads nothing.
  // Errors begin with `file`, and name the tensor.
  Delta(std::string file, Change change, std::optional<Constant> source, Parts parts);

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  const std::optional<Constant>& source() const { return source_; }

  bool is_same() const { return change_.form == Change::Form::kSame; }

  // The result, if it lies in a file as it is.
  std::optional<Constant> stored() const;

  Tensor make() const;

 private:
  void check_low_rank() const;
  const Constant& part(const std::string& role) const;
  void require(bool holds, std::string_view problem) const;

  Tensor with_sparse() const;
  Tensor with_sums() const;

  std::string file_;
  Change change_;
  std::optional<Constant> source_;
  Parts parts_;
  DType dtype_ = DType::kF32;
  Shape shape_;
};

// Whether a type's elements may be treated as unsigned words, as sparse and bit deltas do.
bool has_plain_words(DType dtype);

// The `bits` that turn `base` into `variant`, which has its type and shape.
Tensor bit_difference(const Tensor& base, const Tensor& variant);

Tensor converted(const Tensor& tensor, DType dtype);  // shares the elements if it can

// With a row for each position of its first axis, which must have some. It shares the elements.
Tensor as_matrix(Tensor tensor);
Tensor transposed(const Tensor& matrix);  // of float32

// Adds to `sums`, [rows, columns], the product of `left`, [rows, rank], and `right`.
void add_product(const Tensor& left, const Tensor& right, std::span<float> sums);

}  // namespace linnet::lefx
