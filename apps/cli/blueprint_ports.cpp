#include "blueprint_ports.h"

#include <algorithm>

#include "base/convert.h"
#include "base/error.h"

namespace linnet::cli {
namespace {

using blueprint::Blueprint;
using blueprint::Terminal;

// Floats may round, but a number that is to be an integer must be one, and within range.
Tensor converted(const NamedTensor& named, DType dtype) {
  const TensorView& from = named.tensor;
  Tensor result(dtype, from.shape);
  convert(from.dtype, from.data, 1, dtype, result.data, from.elements());
  for (int64_t index = 0; index < from.elements() && is_integer(dtype); ++index) {
    const auto number = read_as<double>(from.dtype, from.data, index);
    if (number == read_as<double>(dtype, result.data, index)) continue;
    fail(ErrorCode::kInvalidArgument, "'{}' must be {}, but its element {} is {:g}", named.name,
         name_of(dtype), index, number);
  }
  return result;
}

std::vector<std::string> renamed(std::vector<std::string> assignments, const Blueprint& blueprint,
                                 std::span<const Terminal> terminals) {
  for (std::string& text : assignments) {
    const auto has_own_name = [&](const Terminal& terminal) {
      return text.starts_with(blueprint.tensors[terminal.tensor].name + '=');
    };
    if (std::ranges::any_of(terminals, has_own_name)) continue;
    const auto found = std::ranges::find_if(terminals, [&](const Terminal& terminal) {
      return text.starts_with(terminal.source_name + '=');
    });
    if (found == terminals.end()) continue;
    text.replace(0, found->source_name.size(), blueprint.tensors[found->tensor].name);
  }
  return assignments;
}

}  // namespace

BlueprintPorts::BlueprintPorts(const std::filesystem::path& model) {
  if (const auto files = blueprint::Files::find(model)) blueprint_ = Blueprint::read(*files);
}

std::vector<std::string> BlueprintPorts::with_input_names(
    std::vector<std::string> assignments) const {
  if (!blueprint_) return assignments;
  return renamed(std::move(assignments), *blueprint_, blueprint_->inputs);
}

std::vector<std::string> BlueprintPorts::with_output_names(
    std::vector<std::string> assignments) const {
  if (!blueprint_) return assignments;
  return renamed(std::move(assignments), *blueprint_, blueprint_->outputs);
}

Inputs BlueprintPorts::complete(Inputs given, std::span<const Port> ports) const {
  if (!blueprint_) return given;
  Inputs inputs;
  for (const NamedTensor& input : given.named()) {
    const auto port = std::ranges::find(ports, input.name, &Port::name);
    inputs.add(input.name,
               converted(input, port != ports.end() ? port->dtype : input.tensor.dtype));
  }
  const std::optional<blueprint::TensorId> positions =
      blueprint_->find_input(blueprint::kPositions);
  if (positions && inputs.find(blueprint::kPositions) == nullptr) {
    const blueprint::TensorInfo& info = blueprint_->tensors[*positions];
    inputs.add(info.name, blueprint::counting(info.dtype, info.shape));
  }
  return inputs;
}

Tensor BlueprintPorts::for_file(const NamedTensor& output,
                                const std::filesystem::path& file) const {
  if (blueprint_ && file.extension() == ".i32") return converted(output, DType::kI32);
  return {output.tensor, nullptr};
}

}  // namespace linnet::cli
