#include "formats/blueprint/source.h"

#include "formats/blueprint/assembler.h"
#include "formats/identity.h"
#include "formats/lef/provider.h"
#include "formats/packed_folder.h"

namespace linnet::blueprint {
namespace {

class AssembledSource : public ModelSource {
 public:
  AssembledSource(const Blueprint& blueprint, const std::string& variant,
                  std::vector<DeclaredPort> inputs, std::vector<DeclaredPort> outputs,
                  NodeAdder add_nodes)
      : name_(blueprint.name),
        identity_(joined_identity({variant, blueprint.identity})),
        packed_(provider_of(blueprint.folder)),
        inputs_(std::move(inputs)),
        outputs_(std::move(outputs)),
        add_nodes_(std::move(add_nodes)) {}

  std::string name() const override { return name_; }
  std::string identity() const override { return identity_; }

  ImportedModel import(const ImportRequest& request) const override {
    ImportedModel model = {inputs_, outputs_};
    try {
      build_graph(model, request, add_nodes_);
    } catch (const Error& error) {
      throw error.within(name_);
    }
    if (packed_ != nullptr) packed_->check();
    return model;
  }

 private:
  std::string name_;
  std::string identity_;
  std::shared_ptr<const lef::Provider> packed_;  // may be null
  std::vector<DeclaredPort> inputs_;
  std::vector<DeclaredPort> outputs_;
  NodeAdder add_nodes_;
};

}  // namespace

std::shared_ptr<const ModelSource> make_source(const Blueprint& blueprint,
                                               const std::string& variant,
                                               std::vector<DeclaredPort> inputs,
                                               std::vector<DeclaredPort> outputs,
                                               NodeAdder add_nodes) {
  return std::make_shared<const AssembledSource>(blueprint, variant, std::move(inputs),
                                                 std::move(outputs), std::move(add_nodes));
}

Manifest manifest_of(const Blueprint& blueprint) {
  const auto aliases_of = [&](const std::vector<Terminal>& terminals) {
    Manifest::Aliases aliases;
    for (const auto& [id, source_name] : terminals) {
      aliases.emplace_back(blueprint.tensors[id].name, source_name);
    }
    return aliases;
  };
  return {.origin = Manifest::Origin::kBlueprint,
          .input_aliases = aliases_of(blueprint.inputs),
          .output_aliases = aliases_of(blueprint.outputs)};
}

DeclaredPort fixed_port(std::string name, DType dtype, const Shape& shape) {
  return {std::move(name), dtype, DeclaredShape::parse(shape.to_string())};
}

std::shared_ptr<const ModelSource> source_of(std::shared_ptr<const Blueprint> blueprint) {
  std::vector<DeclaredPort> inputs;
  for (const Terminal& input : blueprint->inputs) {
    const TensorInfo& info = blueprint->tensors[input.tensor];
    inputs.push_back(fixed_port(info.name, info.dtype, info.shape));
  }
  std::vector<DeclaredPort> outputs;
  for (const Terminal& output : blueprint->outputs) {
    const TensorInfo& info = blueprint->tensors[output.tensor];
    outputs.push_back(fixed_port(info.name, DType::kF32, info.shape));
  }
  const Blueprint& whole = *blueprint;
  auto add_nodes = [blueprint = std::move(blueprint)](Builder& builder, const Values& given) {
    Assembler assembler(*blueprint, builder);
    for (size_t index = 0; index < given.size(); ++index) {
      assembler.bind(blueprint->inputs[index].tensor, given[index]);
    }
    assembler.add_all();
    Values results;
    for (const Terminal& output : blueprint->outputs) {
      results.push_back(assembler.value(output.tensor).cast(DType::kF32));
    }
    return results;
  };
  return make_source(whole, "whole", std::move(inputs), std::move(outputs), std::move(add_nodes));
}

}  // namespace linnet::blueprint
