#include "models/built_source.h"

#include <algorithm>

#include "formats/identity.h"
#include "formats/lef/provider.h"
#include "formats/packed_folder.h"

namespace linnet::models {
namespace {

class BuiltSource : public ModelSource {
 public:
  BuiltSource(Weights weights, std::string variant, std::vector<DeclaredPort> inputs,
              OutputAdder add_outputs)
      : weights_(std::move(weights)),
        variant_(std::move(variant)),
        inputs_(std::move(inputs)),
        add_outputs_(std::move(add_outputs)) {}

  std::string name() const override { return weights_.folder.string(); }

  std::string identity() const override {
    return joined_identity({variant_, "storage " + weights_.storage, weights_.identity});
  }

  ImportedModel import(const ImportRequest& request) const override {
    ImportedModel model = {.inputs = inputs_};
    try {
      build_graph(model, request, [&](Builder& builder, const Values& inputs) {
        const Layers layers(builder, *weights_.tensors, weights_.prefix, weights_.storage);
        Values values;
        for (const auto& [output, value] : add_outputs_(layers, {builder, inputs})) {
          DeclaredShape shape = {.has_rank = true};
          for (const Dim& size : value->shape) shape.sizes.push_back(declare(size, inputs));
          model.outputs.push_back({output, value->dtype, shape});
          values.push_back(value);
        }
        return values;
      });
    } catch (const Error& error) {
      if (std::string_view(error.what()).starts_with(name() + ':')) throw;
      throw error.within(name());
    }
    if (const auto provider = provider_of(weights_.folder)) provider->check();
    return model;
  }

 private:
  DeclaredSize declare(const Dim& size, const Values& inputs) const {
    if (size.constant()) return {size.constant()};
    for (size_t input = 0; input < inputs.size() && !inputs_[input].has_default; ++input) {
      const Dims& sizes = inputs[input]->shape;
      const auto found = std::ranges::find(sizes, size);
      if (found != sizes.end()) return inputs_[input].shape.sizes[found - sizes.begin()];
    }
    return {};
  }

  Weights weights_;
  std::string variant_;
  std::vector<DeclaredPort> inputs_;
  OutputAdder add_outputs_;
};

}  // namespace

Expr GraphInputs::operator[](std::string_view name) const {
  const auto found = std::ranges::find(all, name, &Value::name);
  return {builder, found != all.end() ? *found : nullptr};
}

Weights Weights::open(const ModelPath& folder, const std::string& config, std::string prefix,
                      std::string storage) {
  WeightFiles files = WeightFiles::of_folder(folder);
  return {folder, std::make_shared<const NamedConstants>(std::move(files.tensors)),
          std::move(prefix), std::move(storage),
          joined_identity({"checkpoint", config, files.identity})};
}

std::shared_ptr<const ModelSource> built_source(Weights weights, std::string variant,
                                                std::vector<DeclaredPort> inputs,
                                                OutputAdder add_outputs) {
  return std::make_shared<const BuiltSource>(std::move(weights), std::move(variant),
                                             std::move(inputs), std::move(add_outputs));
}

}  // namespace linnet::models
