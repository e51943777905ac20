#include "formats/onnx/ports.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "formats/onnx/tensors.h"
#include "ir/outline.h"

namespace linnet {
namespace {

DeclaredShape shape_admitting(const DeclaredShape& declared, const Sequence& sequence) {
  bool is_admitted = declared.has_rank || sequence.size() == 0;
  bool shares_rank = true;
  for (int64_t index = 0; index < sequence.size(); ++index) {
    is_admitted &= declared.admits(sequence[index].shape);
    shares_rank &= sequence[index].shape.rank() == sequence[0].shape.rank();
  }
  if (is_admitted) return declared;
  if (!shares_rank) return {};
  return {true, std::vector<DeclaredSize>(sequence[0].shape.rank())};
}

DeclaredShape exactly(const Shape& shape) {
  DeclaredShape result = {true};
  for (const int64_t size : shape) result.sizes.push_back({size});
  return result;
}

// Notes the values of named sizes, and the names that get more than one.
class NamedSizes {
 public:
  void note(const DeclaredShape& declared, const Shape& given) {
    if (!declared.admits(given)) return;  // the session reports it
    for (size_t axis = 0; axis < declared.sizes.size(); ++axis) {
      const std::string& name = declared.sizes[axis].name;
      if (values_.emplace(name, given[axis]).first->second != given[axis]) differing_.insert(name);
    }
  }

  bool differs(std::string_view name) const { return differing_.contains(name); }

 private:
  std::map<std::string_view, int64_t> values_;
  std::set<std::string_view> differing_;
};

}  // namespace

std::vector<DeclaredPort> inputs_for(std::span<const DeclaredPort> declared,
                                     std::span<const NamedTensor> given) {
  std::vector<DeclaredPort> inputs;
  NamedSizes named_sizes;
  for (const DeclaredPort& port : declared) {
    const auto found = std::ranges::find(given, port.name, &NamedTensor::name);
    if (found == given.end()) {
      if (!port.has_default) inputs.push_back(port);
      continue;
    }
    DeclaredShape& shape = inputs.emplace_back(port).shape;
    if (is_container(found->tensor)) {
      shape = shape_admitting(port.shape, sequence_of(found->tensor));
    } else if (!port.shape.has_rank) {
      shape = exactly(found->tensor.shape);
    } else {
      named_sizes.note(port.shape, found->tensor.shape);
    }
  }
  for (DeclaredPort& input : inputs) {
    for (DeclaredSize& size : input.shape.sizes) {
      if (named_sizes.differs(size.name)) size.name.clear();
    }
  }
  return inputs;
}

void check_sizes(const DeclaredShape& shape) {
  Shape smallest;
  for (const DeclaredSize& size : shape.sizes) smallest.push_back(size.fixed.value_or(1));
  smallest.checked_elements();
}

Outline outline_of(const DeclaredPort& port) {
  Outline outline = {port.container, port.dtype,
                     port.shape.has_rank ? Outline::Rank::kShared : Outline::Rank::kMixed};
  for (const DeclaredSize& size : port.shape.sizes) outline.sizes.emplace_back(size.fixed);
  return outline;
}

namespace onnx {
namespace {

std::optional<Container> container_called(std::string_view name) {
  if (name.empty()) return Container::kNone;
  if (name == "sequence") return Container::kSequence;
  if (name == "optional") return Container::kOptional;
  if (name == "optional of sequence") return Container::kOptionalSequence;
  if (name == "sequence of map") return Container::kMaps;
  return std::nullopt;
}

}  // namespace

DeclaredPort declare_input(const ValueInfoProto& input) {
  const std::optional<Container> container = container_called(input.container);
  if (!container || container == Container::kMaps) {
    fail(ErrorCode::kNotImplemented,
         "its type is '{}', but only dense tensors, and sequences and optionals of them, are "
         "supported",
         input.container);
  }
  check_sizes(input.shape);
  return {std::string(input.name), supported_dtype(input.data_type), input.shape, *container};
}

DeclaredPort declare_output(const ValueInfoProto& output) {
  return {std::string(output.name), dtype_from_onnx(output.data_type).value_or(DType::kF32),
          output.shape, container_called(output.container).value_or(Container::kNone)};
}

}  // namespace onnx
}  // namespace linnet
