#include "backends/nnapi/layer_kernel.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

namespace linnet::nnapi {
namespace {

// The term that reads term `index`, if only one does, and only once.
std::optional<size_t> only_reader(const Expression& expression, size_t index) {
  std::optional<size_t> reader;
  for (size_t term = index + 1; term < expression.size(); ++term) {
    const auto uses = std::ranges::count(expression[term].operands, index);
    if (uses > 1 || (uses == 1 && reader)) return std::nullopt;
    if (uses == 1) reader = term;
  }
  return reader;
}

// Finds how much of a store expression NNAPI can do with the sums.
class StoreSplitter {
 public:
  explicit StoreSplitter(const Node& node) : node_(node), rest_(node.region->store) {
    if (!has_constant_weights(node)) return;
    if (!is_convolution(node)) take_bias();  // a convolution has its own
    take_activation();
  }

  const Epilogue& epilogue() const { return epilogue_; }
  bool has_rest() const { return result_ + 1 < rest_.size(); }

  // The terms that NNAPI has done are unread constants, but for the one that it ends with.
  const Expression& rest() const { return rest_; }
  size_t result() const { return result_; }

 private:
  // The operator that alone reads term `index`, and its operand besides that one.
  struct Step {
    size_t term = 0;
    size_t operand = 0;
  };

  std::optional<Step> step_after(size_t index, std::string_view op) const {
    const std::optional<size_t> reader = only_reader(rest_, index);
    if (!reader || rest_[*reader].op->name != op) return std::nullopt;
    const std::vector<size_t>& operands = rest_[*reader].operands;
    return Step{*reader, operands.front() == index ? operands.back() : operands.front()};
  }

  std::optional<Step> limit_after(size_t index, std::string_view op, double limit) const {
    const std::optional<Step> step = step_after(index, op);
    if (!step || rest_[step->term].operands.size() != 2) return std::nullopt;
    const Term& operand = rest_[step->operand];
    return operand.kind == Term::Kind::kConstant && operand.constant == limit ? step : std::nullopt;
  }

  void advance(const Step& step) {
    rest_[result_] = {.kind = Term::Kind::kConstant};
    result_ = step.term;
  }

  void take_bias() {
    const std::optional<Step> sum = step_after(result_, "Add");
    if (!sum || rest_[sum->operand].kind != Term::Kind::kInput) return;
    const Term& term = rest_[sum->operand];
    const Value& bias = *node_.inputs[term.input];
    const Dim& columns = node_.output()->shape.back();
    const size_t last = term.view.axes.size() - 1;
    if (!bias.constant || product(bias.shape) != columns || !term.view.keeps_positions(last) ||
        bias.shape[term.view.axes[last].source] != columns) {
      return;
    }
    epilogue_.bias = &bias;
    advance(*sum);
  }

  void take_activation() {
    std::optional<Step> floor = step_after(result_, "Relu");
    if (!floor) floor = limit_after(result_, "Max", 0);
    if (!floor) return;
    advance(*floor);
    const std::optional<Step> ceiling = limit_after(result_, "Min", 6);
    if (ceiling) advance(*ceiling);
    epilogue_.activation = ceiling ? FuseCode::kRelu6 : FuseCode::kRelu;
  }

  const Node& node_;
  Expression rest_;
  size_t result_ = 0;
  Epilogue epilogue_;
};

// The host's kernel for an expression, whose term `element` reads a further input, after the
// node's.
std::unique_ptr<const Kernel> compile_pointwise(const Node& node, Expression expression,
                                                size_t element, const Dims& shape,
                                                const Backend& host, WeightStore& weights) {
  std::vector<int64_t> axes(shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  expression[element] = {
      .kind = Term::Kind::kInput, .input = node.inputs.size(), .view = AxisMap::transposing(axes)};
  Value source = {.shape = shape};
  Node pointwise = {.op = &region_op(), .name = node.name, .inputs = node.inputs};
  pointwise.inputs.push_back(&source);
  pointwise.outputs.push_back(std::make_unique<Value>(source));
  pointwise.region = std::make_shared<const Region>(Region{.store = std::move(expression)});
  pointwise.exact = node.exact;
  Node* const member = &pointwise;
  return host.compile({&member, 1}, weights).kernel;
}

class LayerKernel : public Kernel {
 public:
  // `load` and `store` may be null.
  LayerKernel(std::unique_ptr<const Kernel> load, std::unique_ptr<const Layer> layer,
              std::unique_ptr<const Kernel> store)
      : load_(std::move(load)), layer_(std::move(layer)), store_(std::move(store)) {}

  void run(const KernelCall& call) const override {
    std::vector<const TensorView*> inputs(call.inputs.begin(), call.inputs.end());
    TensorView loaded;
    if (load_) {
      loaded = scratch_like(*call.inputs[0], call);
      run_pointwise(*load_, call, *call.inputs[0], loaded);
      inputs[0] = &loaded;
    }
    const TensorView sums = store_ ? scratch_like(*call.outputs[0], call) : *call.outputs[0];
    const TensorView* output = &sums;
    KernelCall core = call;
    core.inputs = inputs;
    core.outputs = {&output, 1};
    Report report;
    layer_->run(core, report);
    if (store_) run_pointwise(*store_, call, sums, *call.outputs[0]);
    if (call.events != nullptr) describe(report, call.events->front());
  }

 private:
  static TensorView scratch_like(const TensorView& tensor, const KernelCall& call) {
    return {DType::kF32, tensor.shape, call.scratch.take<float>(tensor.elements()).data()};
  }

  static void run_pointwise(const Kernel& kernel, KernelCall call, const TensorView& source,
                            const TensorView& target) {
    if (target.elements() == 0) return;
    std::vector<const TensorView*> inputs(call.inputs.begin(), call.inputs.end());
    inputs.push_back(&source);
    const TensorView* output = &target;
    call.inputs = inputs;
    call.outputs = {&output, 1};
    call.events = nullptr;
    kernel.run(call);
  }

  void describe(const Report& report, TraceEvent& event) const {
    if (report.operation.empty()) {  // sums of nothing
      event.kernel = "zeros";
      return;
    }
    event.backend = "nnapi";
    event.kernel = fmt::format("{}{}{}{}", report.operation, report.device.empty() ? "" : "@",
                               report.device, load_ || store_ ? "+cpu" : "");
    event.flops = report.flops;
    event.executed_flops = report.executed_flops;
  }

  std::unique_ptr<const Kernel> load_;
  std::unique_ptr<const Layer> layer_;
  std::unique_ptr<const Kernel> store_;
};

std::unique_ptr<const Layer> make_layer(const Node& node, const Target& target,
                                        const Epilogue& epilogue) {
  const std::string_view name = core_of(node)->name;
  if (node.output()->dtype != DType::kF32) {
    fail(ErrorCode::kNotImplemented, "NNAPI has no products of {}", name_of(node.output()->dtype));
  }
  if (is_convolution(node)) return make_convolution(node, target, epilogue.activation);
  if (has_constant_weights(node)) return make_dense(node, target, epilogue);
  if (name == "MatMul") return make_matmul(node, target);
  if (name == "ScaledDotProductAttention") return make_attention(node, target);
  if (name == "linnet.CachedAttention") return make_cached_attention(node, target);
  fail(ErrorCode::kNotImplemented, "NNAPI has no operation for it");
}

}  // namespace

CompiledKernel compile_layer(const Node& node, const Target& target, const Backend& host,
                             WeightStore& weights) {
  std::optional<StoreSplitter> splitter;
  if (node.region) splitter.emplace(node);
  const Epilogue epilogue = splitter ? splitter->epilogue() : Epilogue();
  std::unique_ptr<const Layer> layer = make_layer(node, target, epilogue);

  std::unique_ptr<const Kernel> load;
  if (node.region && !node.region->load.empty()) {
    load = compile_pointwise(node, node.region->load, 0, node.inputs[0]->shape, host, weights);
  }
  std::unique_ptr<const Kernel> store;
  if (splitter && splitter->has_rest()) {
    store = compile_pointwise(node, splitter->rest(), splitter->result(), node.output()->shape,
                              host, weights);
  }

  std::vector<const Value*> inputs(node.inputs.begin(), node.inputs.end());
  if (has_constant_weights(node)) {
    std::fill_n(inputs.begin() + 1, core_input_count(node) - 1, nullptr);
  }
  return {std::make_unique<LayerKernel>(std::move(load), std::move(layer), std::move(store)),
          std::move(inputs)};
}

}  // namespace linnet::nnapi
