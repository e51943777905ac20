#include "ir/sequence.h"

#include <fmt/core.h>

#include <array>

namespace linnet {
namespace {

constexpr int64_t kContainerMark = -1;

}  // namespace

std::string_view name_of(Container container) {
  constexpr std::array<std::string_view, 5> kNames = {"tensor", "sequence", "optional tensor",
                                                      "optional sequence", "sequence of maps"};
  return kNames[static_cast<size_t>(container)];
}

Sequence::Sequence(std::deque<Tensor> tensors, Container container)
    : tensors_(std::make_shared<std::deque<Tensor>>(std::move(tensors))),
      size_(std::ssize(*tensors_)),
      container_(container) {}

Sequence Sequence::absent(Container optional) {
  Sequence result;
  result.container_ = optional;
  result.is_absent_ = true;
  return result;
}

Sequence Sequence::as(Container container) const {
  Sequence result = *this;
  result.container_ = container;
  return result;
}

Sequence Sequence::inserted(int64_t position, Tensor tensor) const {
  const bool appends = may_grow_ && position == std::ssize(*tensors_);
  Sequence result = appends ? *this : Sequence(copy_of_tensors());
  result.tensors_->insert(result.tensors_->begin() + position, std::move(tensor));
  ++result.size_;
  result.may_grow_ = true;
  return result;
}

Sequence Sequence::erased(int64_t position) const {
  Sequence result = *this;
  if (position == --result.size_) return result;
  std::deque<Tensor> tensors = copy_of_tensors();
  tensors.erase(tensors.begin() + position);
  return Sequence(std::move(tensors));
}

std::deque<Tensor> Sequence::copy_of_tensors() const {
  if (size_ == 0) return {};
  return {tensors_->begin(), tensors_->begin() + size_};
}

TensorView view_of(DType dtype, Sequence& sequence) { return {dtype, {kContainerMark}, &sequence}; }

Tensor owning_view_of(DType dtype, Sequence sequence) {
  const auto owner = std::make_shared<Sequence>(std::move(sequence));
  return {view_of(dtype, *owner), owner};
}

bool is_container(const TensorView& view) {
  return view.shape.rank() == 1 && view.shape[0] == kContainerMark;
}

Sequence& sequence_of(const TensorView& view) { return *view.as<Sequence>(); }

Container container_of(const TensorView& view) {
  return is_container(view) ? sequence_of(view).container() : Container::kNone;
}

std::string describe_any(const TensorView& view) {
  if (!is_container(view)) return view.describe();
  const Sequence& sequence = sequence_of(view);
  const Container container = sequence.container();
  if (sequence.is_absent()) return fmt::format("empty {}", name_of(container));
  if (container == Container::kOptional) return "optional " + sequence[0].describe();
  const bool is_maps = container == Container::kMaps;
  const int64_t count = is_maps ? sequence[1].shape[0] : sequence.size();
  return fmt::format("{} of {} {} {}{}", is_maps ? "sequence" : name_of(container), count,
                     name_of(view.dtype), is_maps ? "map" : "tensor", count == 1 ? "" : "s");
}

// A copy gets a list of its own, which no run appends to.
Tensor copy_of_any(const TensorView& view) {
  if (!is_container(view)) return Tensor::copy_of(view);
  const Sequence& sequence = sequence_of(view);
  if (sequence.is_absent()) return owning_view_of(view.dtype, sequence);
  std::deque<Tensor> tensors;
  for (int64_t index = 0; index < sequence.size(); ++index) tensors.push_back(sequence[index]);
  return owning_view_of(view.dtype, Sequence(std::move(tensors), sequence.container()));
}

}  // namespace linnet
