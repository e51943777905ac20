#include "blueprint_ports.h"

#include <algorithm>

#include "base/convert.h"
#include "base/error.h"
#include "formats/blueprint/source.h"

namespace linnet::cli {
namespace {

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

std::vector<std::string> renamed(std::vector<std::string> assignments,
                                 const Manifest::Aliases& aliases) {
  for (std::string& text : assignments) {
    const auto has_own_name = [&](const auto& names) {
      return text.starts_with(names.first + '=');
    };
    if (std::ranges::any_of(aliases, has_own_name)) continue;
    const auto found = std::ranges::find_if(
        aliases, [&](const auto& names) { return text.starts_with(names.second + '='); });
    if (found != aliases.end()) text.replace(0, found->second.size(), found->first);
  }
  return assignments;
}

}  // namespace

BlueprintPorts::BlueprintPorts(const std::filesystem::path& model)
    : manifest_(Manifest::of(open_if_packed(model))) {
  if (const auto files = blueprint::Files::find(model)) {
    manifest_ = blueprint::manifest_of(*blueprint::Blueprint::read(*files));
  }
}

std::vector<std::string> BlueprintPorts::with_input_names(
    std::vector<std::string> assignments) const {
  return renamed(std::move(assignments), manifest_.input_aliases);
}

std::vector<std::string> BlueprintPorts::with_output_names(
    std::vector<std::string> assignments) const {
  return renamed(std::move(assignments), manifest_.output_aliases);
}

Inputs BlueprintPorts::complete(Inputs given, std::span<const Port> ports) const {
  if (!is_blueprint()) return given;
  Inputs inputs;
  for (const NamedTensor& input : given.named()) {
    const auto port = std::ranges::find(ports, input.name, &Port::name);
    inputs.add(input.name,
               converted(input, port != ports.end() ? port->dtype : input.tensor.dtype));
  }
  for (const Port& port : ports) {
    if (port.name != blueprint::kPositions || inputs.find(port.name) != nullptr) continue;
    Shape shape;
    for (const DeclaredSize& size : DeclaredShape::parse(port.shape).sizes) {
      shape.push_back(size.fixed.value_or(1));
    }
    inputs.add(port.name, blueprint::counting(port.dtype, shape));
  }
  return inputs;
}

Tensor BlueprintPorts::for_file(const NamedTensor& output,
                                const std::filesystem::path& file) const {
  if (is_blueprint() && file.extension() == ".i32") return converted(output, DType::kI32);
  return {output.tensor, nullptr};
}

}  // namespace linnet::cli
