#include "formats/input_edit.h"

#include <map>

#include "formats/identity.h"
#include "formats/onnx/import.h"

namespace linnet {
namespace {

class EditedSource final : public ModelSource {
 public:
  EditedSource(std::shared_ptr<const OnnxSource> onnx, InputEdit edit)
      : onnx_(std::move(onnx)), edit_(std::move(edit)) {}

  std::string name() const override { return onnx_->name(); }
  std::string identity() const override {
    return joined_identity({edit_.identity, onnx_->identity()});
  }

  ImportedModel import(const ImportRequest& request) const override {
    ImportedModel model = onnx_->declare(request.ops);
    edit_.apply(model.inputs);
    build_graph(model, request, [&](Builder& builder, const Values& inputs) {
      std::map<std::string, Value*> named;
      for (Value* input : inputs) named[input->name] = input;
      return onnx_->add_to(builder, named, "", 0);
    });
    return model;
  }

 private:
  std::shared_ptr<const OnnxSource> onnx_;
  InputEdit edit_;
};

}  // namespace

std::shared_ptr<const ModelSource> with_edited_inputs(std::shared_ptr<const OnnxSource> onnx,
                                                      InputEdit edit) {
  return std::make_shared<EditedSource>(std::move(onnx), std::move(edit));
}

}  // namespace linnet
