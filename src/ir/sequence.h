// Sequences and optionals while a model runs.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <string_view>

#include "base/tensor.h"

namespace linnet {

enum class Container : uint8_t {
  kNone,  // a tensor
  kSequence,
  kOptional,  // of a tensor
  kOptionalSequence,
  kMaps,  // a sequence of maps with the same keys
};

std::string_view name_of(Container container);  // "tensor", "optional sequence"

inline bool is_optional(Container container) {
  return container == Container::kOptional || container == Container::kOptionalSequence;
}

// An immutable list of tensors, which is cheap to copy. It serves every container: an optional
// tensor is a list of one, and maps are their keys and a matrix with a row of values for each map.
class Sequence {
 public:
  Sequence() = default;
  explicit Sequence(std::deque<Tensor> tensors, Container container = Container::kSequence);
  static Sequence absent(Container optional);

  Container container() const { return container_; }
  bool is_absent() const { return is_absent_; }
  int64_t size() const { return size_; }
  const Tensor& operator[](int64_t position) const { return (*tensors_)[position]; }

  Sequence as(Container container) const;
  // Appending to the result of an insertion takes constant time, since the two share their list.
  Sequence inserted(int64_t position, Tensor tensor) const;
  Sequence erased(int64_t position) const;

 private:
  std::deque<Tensor> copy_of_tensors() const;

  std::shared_ptr<std::deque<Tensor>> tensors_;  // may go on past size_
  int64_t size_ = 0;
  Container container_ = Container::kSequence;
  bool is_absent_ = false;
  bool may_grow_ = false;  // only one run's own lists do: other threads may be reading the rest
};

// A container travels as a TensorView with its elements' type, a shape that no tensor can have, and
// the Sequence as its data.
TensorView view_of(DType dtype, Sequence& sequence);
Tensor owning_view_of(DType dtype, Sequence sequence);
bool is_container(const TensorView& view);
Sequence& sequence_of(const TensorView& view);
Container container_of(const TensorView& view);

// For tensors and containers alike.
std::string describe_any(const TensorView& view);  // "sequence of 3 float32 tensors"
Tensor copy_of_any(const TensorView& view);

}  // namespace linnet
