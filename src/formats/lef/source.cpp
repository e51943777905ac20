#include "formats/lef/source.h"

#include "base/error.h"
#include "formats/identity.h"
#include "formats/lef/graph_reader.h"
#include "formats/onnx/import.h"

namespace linnet::lef {
namespace {

std::string identity_of(const Provider& provider, std::string_view graph) {
  const std::string identity = provider.identity();
  return identity.empty() ? "" : fmt::format("{} graph {}", identity, graph);
}

class OnnxHost final : public onnx::Host {
 public:
  OnnxHost(std::shared_ptr<const Provider> provider, std::string_view graph)
      : provider_(std::move(provider)), graph_(graph) {}

  std::string identity() const override { return identity_of(*provider_, graph_); }
  std::optional<Constant> tensor(std::string_view name) const override {
    return provider_->tensor(name);
  }
  void check() const override { provider_->check(); }

 private:
  std::shared_ptr<const Provider> provider_;
  std::string graph_;
};

std::shared_ptr<const OnnxSource> onnx_source(const std::shared_ptr<const Provider>& provider,
                                              std::string_view graph, const Bytes& bytes) {
  return std::make_shared<OnnxSource>(
      provider->name(), onnx::Storage{.bytes = bytes.view,
                                      .owner = bytes.owner,
                                      .host = std::make_shared<OnnxHost>(provider, graph)});
}

class StoredSource final : public ModelSource {
 public:
  StoredSource(std::shared_ptr<const Provider> provider, std::string_view graph,
               InputEdit edit = {})
      : provider_(std::move(provider)), graph_(graph), edit_(std::move(edit)) {}

  std::string name() const override { return provider_->name(); }
  std::string identity() const override {
    return joined_identity({"inputs " + edit_.identity, identity_of(*provider_, graph_)});
  }

  ImportedModel import(const ImportRequest& request) const override {
    const std::optional<StoredGraph> stored = provider_->graph(graph_);
    if (!stored) fail(ErrorCode::kModel, "{}: it holds no graph called '{}'", name(), graph_);
    if (stored->form == StoredGraph::Form::kOnnx) {
      const auto onnx = onnx_source(provider_, graph_, stored->bytes);
      return edit_.apply ? with_edited_inputs(onnx, edit_)->import(request) : onnx->import(request);
    }
    ImportedModel model;
    try {
      model = read_graph(
          stored->bytes.view, [this](std::string_view tensor) { return provider_->tensor(tensor); },
          request, edit_);
    } catch (const Error& error) {
      provider_->check();  // damage explains more than its consequences do
      // With no run at hand, whatever is wrong is the file's fault.
      const bool blames_caller =
          error.code() == ErrorCode::kInvalidArgument && request.known.empty();
      throw Error(blames_caller ? ErrorCode::kModel : error.code(),
                  fmt::format("{}: its graph: {}", name(), error.what()));
    }
    provider_->check();
    return model;
  }

 private:
  std::shared_ptr<const Provider> provider_;
  std::string graph_;
  InputEdit edit_;
};

}  // namespace

std::shared_ptr<const ModelSource> source_of(std::shared_ptr<const Provider> provider,
                                             std::string_view graph) {
  return std::make_shared<StoredSource>(std::move(provider), graph);
}

std::shared_ptr<const ModelSource> edited_source_of(std::shared_ptr<const Provider> provider,
                                                    InputEdit edit) {
  return std::make_shared<StoredSource>(std::move(provider), kMainGraph, std::move(edit));
}

std::shared_ptr<const OnnxSource> onnx_source_of(const std::shared_ptr<const Provider>& provider,
                                                 std::string_view graph) {
  const std::optional<StoredGraph> stored = provider->graph(graph);
  if (!stored || stored->form != StoredGraph::Form::kOnnx) return nullptr;
  return onnx_source(provider, graph, stored->bytes);
}

}  // namespace linnet::lef
