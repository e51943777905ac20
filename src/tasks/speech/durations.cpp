#include "tasks/speech/durations.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <string_view>
#include <unordered_set>
#include <utility>

#include "base/convert.h"
#include "base/error.h"
#include "engine/model.h"
#include "formats/identity.h"
#include "formats/model_source.h"
#include "ir/patch.h"
#include "ops/common/expansion.h"

namespace linnet {
namespace {

constexpr const char* kFoundOutput = "linnet.durations";
constexpr std::array<std::string_view, 3> kOutputNames = {kFoundOutput, "duration", "durations"};

// The size that counts the ids: the last one of the first input of integers that has a batch.
std::optional<Dim> id_count(const Graph& graph) {
  for (const Value* input : graph.inputs()) {
    if (is_integer(input->dtype) && input->rank() == 2) return input->shape[1];
  }
  return std::nullopt;
}

// Its other sizes are 1, or the batch's.
bool has_one_for_each(const Value& value, const Dim& ids) {
  const auto is_many = [&](const Dim& size) {
    return size != ids && size.constant().value_or(1) != 1;
  };
  return !value.container && std::ranges::count(value.shape, ids) == 1 &&
         std::ranges::none_of(value.shape, is_many);
}

// Past the limits that a model puts on what it has rounded.
Value* clamped(Value* value) {
  const auto clamps = [](const Node* user) {
    return (user->is("Max") || user->is("Min")) &&
           std::ranges::any_of(user->inputs,
                               [](const Value* v) { return v->scalar().has_value(); });
  };
  const auto found = std::ranges::find_if(value->users, clamps);
  return found != value->users.end() ? clamped((*found)->output()) : value;
}

// Durations are whole numbers, one for each id, on which the size of a later tensor depends.
Node* find_rounding(const Graph& graph, const Dim& ids) {
  const std::vector<Node*> nodes = graph.nodes();
  std::unordered_set<const Node*> decides_size;
  for (Node* node : std::views::reverse(nodes)) {
    if (node->measured.empty() && !decides_size.contains(node)) continue;
    const bool rounds = node->is("Ceil") || node->is("Round") || node->is("Floor");
    if (rounds && has_one_for_each(*node->output(), ids)) return node;
    for (const Value* input : node->inputs) {
      if (input != nullptr) decides_size.insert(input->producer);
    }
  }
  return nullptr;
}

Value* exported_durations(const Graph& graph, const Dim& ids) {
  for (const GraphOutput& output : graph.outputs() | std::views::drop(1)) {
    if (has_one_for_each(*output.value, ids)) return output.value;
  }
  return nullptr;
}

class SourceWithDurations : public ModelSource {
 public:
  explicit SourceWithDurations(std::shared_ptr<const ModelSource> source)
      : source_(std::move(source)) {}

  std::string name() const override { return source_->name(); }
  std::string identity() const override {
    return joined_identity({"with durations", source_->identity()});
  }

  ImportedModel import(const ImportRequest& request) const override {
    ImportedModel model = source_->import(request);
    // A model that is imported for each run must still have the outputs that it had at first.
    if (!model.graph || !request.known.empty()) return model;
    const std::optional<Dim> ids = id_count(*model.graph);
    if (!ids) return model;
    const Node* rounding = find_rounding(*model.graph, *ids);
    Value* durations =
        rounding != nullptr ? clamped(rounding->output()) : exported_durations(*model.graph, *ids);
    if (durations == nullptr) return model;
    model.graph->add_output(kFoundOutput, durations);
    model.outputs.push_back({kFoundOutput, durations->dtype});
    return model;
  }

 private:
  std::shared_ptr<const ModelSource> source_;
};

void stretch_before(Node& rounding, Graph& graph, const Dim& ids) {
  Value* own = rounding.inputs.front();
  Dims shape;
  for (const Dim& size : own->shape) shape.push_back(size == ids ? ids : Dim(1));
  Value* input = graph.add_input(kStretchInput, DType::kF32, {ids});
  Patch patch(graph, "stretch durations", rounding);
  Value* factors = ops::cast(patch, ops::reshape(patch, input, std::move(shape)), own->dtype);
  patch.replace(rounding.output(),
                patch.add(rounding.op->name, {patch.add("Mul", {own, factors})}));
  patch.apply();
  graph.sweep();
}

class SourceWithStretches : public ModelSource {
 public:
  explicit SourceWithStretches(std::shared_ptr<const ModelSource> source)
      : source_(std::move(source)) {}

  std::string name() const override { return source_->name(); }
  std::string identity() const override {
    return joined_identity({"with stretches", source_->identity()});
  }

  ImportedModel import(const ImportRequest& request) const override {
    ImportedModel model = source_->import(request);
    if (!model.graph || !request.known.empty()) return model;
    const std::optional<Dim> ids = id_count(*model.graph);
    Node* rounding = ids ? find_rounding(*model.graph, *ids) : nullptr;
    if (rounding == nullptr) return model;
    stretch_before(*rounding, *model.graph, *ids);
    const DeclaredShape shape = {.has_rank = true, .sizes = {{.fixed = ids->constant()}}};
    model.inputs.insert(std::ranges::find_if(model.inputs, &DeclaredPort::has_default),
                        {kStretchInput, DType::kF32, shape});
    return model;
  }

 private:
  std::shared_ptr<const ModelSource> source_;
};

}  // namespace

std::shared_ptr<const ModelSource> with_stretches(std::shared_ptr<const ModelSource> source) {
  return std::make_shared<SourceWithStretches>(std::move(source));
}

bool takes_stretches(const Model& model) {
  return std::ranges::count(model.inputs(), kStretchInput, &Port::name) > 0;
}

std::shared_ptr<const ModelSource> with_durations(std::shared_ptr<const ModelSource> source) {
  return std::make_shared<SourceWithDurations>(std::move(source));
}

std::optional<size_t> durations_output(const Model& model) {
  const std::vector<Port>& outputs = model.outputs();
  for (const std::string_view name : kOutputNames) {
    for (size_t index = 1; index < outputs.size(); ++index) {
      if (outputs[index].name == name && outputs[index].container == Container::kNone) return index;
    }
  }
  return std::nullopt;
}

std::vector<int64_t> starts_of(const TensorView& durations, int64_t samples) {
  std::vector<double> frames_before = {0};
  for (int64_t id = 0; id < durations.elements(); ++id) {
    const auto frames = read_as<double>(durations.dtype, durations.data, id);
    if (!std::isfinite(frames)) fail(ErrorCode::kModel, "a duration is not a number");
    frames_before.push_back(frames_before.back() + std::max(frames, 0.0));
  }
  const double hop = static_cast<double>(samples) / std::max(frames_before.back(), 1.0);
  std::vector<int64_t> starts;
  starts.reserve(frames_before.size());
  for (const double frames : frames_before) starts.push_back(std::llround(frames * hop));
  starts.back() = samples;
  return starts;
}

}  // namespace linnet
