#include "formats/blueprint/source.h"

#include "formats/blueprint/assembler.h"

namespace linnet::blueprint {
namespace {

class AssembledSource : public ModelSource {
 public:
  AssembledSource(std::string name, std::vector<DeclaredPort> inputs,
                  std::vector<DeclaredPort> outputs, NodeAdder add_nodes)
      : name_(std::move(name)),
        inputs_(std::move(inputs)),
        outputs_(std::move(outputs)),
        add_nodes_(std::move(add_nodes)) {}

  std::string name() const override { return name_; }

  ImportedModel import(const ImportRequest& request) const override {
    ImportedModel model = {inputs_, outputs_};
    try {
      build_graph(model, request, add_nodes_);
    } catch (const Error& error) {
      throw error.within(name_);
    }
    return model;
  }

 private:
  std::string name_;
  std::vector<DeclaredPort> inputs_;
  std::vector<DeclaredPort> outputs_;
  NodeAdder add_nodes_;
};

}  // namespace

std::shared_ptr<const ModelSource> make_source(std::string name, std::vector<DeclaredPort> inputs,
                                               std::vector<DeclaredPort> outputs,
                                               NodeAdder add_nodes) {
  return std::make_shared<const AssembledSource>(std::move(name), std::move(inputs),
                                                 std::move(outputs), std::move(add_nodes));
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
  const std::string name = blueprint->name;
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
  return make_source(name, std::move(inputs), std::move(outputs), std::move(add_nodes));
}

}  // namespace linnet::blueprint
