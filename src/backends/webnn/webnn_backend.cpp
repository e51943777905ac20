#include "backends/webnn/webnn_backend.h"

#include <algorithm>
#include <list>
#include <mutex>
#include <utility>

#include "backends/webnn/recipe.h"
#include "base/error.h"
#include "ir/patch.h"
#include "ir/shape_rule.h"
#include "runtime/node_claimer.h"

namespace linnet {
namespace webnn {
namespace {

constexpr std::string_view kAttribute = "graph";
constexpr size_t kMaxBuilds = 4;  // each may hold its own copy of the weights

Host::Bytes bytes_of(const TensorView& tensor) { return {tensor.bytes(), tensor.byte_size()}; }

std::vector<Host::Bytes> bytes_of(std::span<const TensorView* const> tensors) {
  std::vector<Host::Bytes> list;
  for (const TensorView* tensor : tensors) list.push_back(bytes_of(*tensor));
  return list;
}

// One of the host's graphs.
class Build {
 public:
  Build(std::shared_ptr<Host> host, const Description& description) : host_(std::move(host)) {
    std::vector<Host::Bytes> constants;
    constants.reserve(description.constants.size());
    for (const Tensor& constant : description.constants) constants.push_back(bytes_of(constant));
    id_ = host_->build(description.json, constants);
  }
  ~Build() { host_->release(id_); }
  Build(const Build&) = delete;
  Build& operator=(const Build&) = delete;

  void run(const KernelCall& call) const {
    host_->run(id_, bytes_of(call.inputs), bytes_of(call.outputs));
  }

 private:
  std::shared_ptr<Host> host_;
  Host::GraphId id_ = 0;
};

// What the node that replaces a graph stands for. Thread-safe.
class ClaimedGraph : public AttributeObject {
 public:
  struct Result {
    DType dtype;
    Dims shape;
  };

  ClaimedGraph(std::shared_ptr<Host> host, Recipe recipe, const Values& outputs)
      : host_(std::move(host)), recipe_(std::move(recipe)) {
    for (const Value* output : outputs) results_.push_back({output->dtype, output->shape});
    if (recipe_.symbols().empty()) {
      build_for({});
    } else {
      host_->check(recipe_.outline());
    }
  }

  const std::vector<Result>& results() const { return results_; }

  // The lock is not held while the host works, since its thread may then start another run.
  std::shared_ptr<const Build> build_for(std::span<const int64_t> symbols) const {
    std::vector<int64_t> sizes;
    for (const SymbolId id : recipe_.symbols()) sizes.push_back(symbols[id]);
    {
      const std::lock_guard lock(mutex_);
      const auto found = std::ranges::find(builds_, sizes, &Entry::sizes);
      if (found != builds_.end()) {
        builds_.splice(builds_.begin(), builds_, found);
        return found->build;
      }
    }
    auto build = std::make_shared<const Build>(host_, recipe_.describe(symbols));
    const std::lock_guard lock(mutex_);
    builds_.push_front({std::move(sizes), build});
    if (builds_.size() > kMaxBuilds) builds_.pop_back();
    return build;
  }

 private:
  struct Entry {
    std::vector<int64_t> sizes;
    std::shared_ptr<const Build> build;
  };

  std::shared_ptr<Host> host_;
  Recipe recipe_;
  std::vector<Result> results_;
  mutable std::mutex mutex_;
  mutable std::list<Entry> builds_;  // the most recently used first
};

void infer(ShapeRule& rule) {
  size_t index = 0;
  for (const auto& [dtype, shape] : rule.attributes().object<ClaimedGraph>(kAttribute).results()) {
    rule.set_output(index++, dtype, shape);
  }
}

// No model file can name it, so it is in no OpSet.
const OpDef& graph_op() {
  static const OpDef kOp = {.name = "WebNN",
                            .internal = true,
                            .attributes = {{kAttribute}},
                            .profile = {.summary = "Runs a whole graph on WebNN."},
                            .infer = infer};
  return kOp;
}

class GraphKernel : public Kernel {
 public:
  explicit GraphKernel(Attributes attributes) : attributes_(std::move(attributes)) {}

  void run(const KernelCall& call) const override {
    attributes_.object<ClaimedGraph>(kAttribute).build_for(call.symbols)->run(call);
    if (call.events == nullptr) return;
    call.events->front().backend = "webnn";
    call.events->front().kernel = "graph";
  }

 private:
  Attributes attributes_;  // they own the ClaimedGraph
};

class WebnnBackend : public Backend, public NodeClaimer {
 public:
  WebnnBackend(std::shared_ptr<Host> host, std::unique_ptr<Backend> cpu)
      : host_(std::move(host)), cpu_(std::move(cpu)) {}

  std::string_view name() const override { return "webnn"; }
  const FusionLimits* fusion_limits() const override { return cpu_->fusion_limits(); }
  bool has_device() const override { return true; }

  std::string refusal(const Node& node) const override {
    return node.op == &graph_op() ? "" : cpu_->refusal(node);
  }

  void claim(Graph& graph) const override {
    Recipe::Terminals terminals;
    Recipe recipe(graph, terminals);
    if (terminals.outputs.empty()) return;
    auto claimed = std::make_shared<ClaimedGraph>(host_, std::move(recipe), terminals.outputs);
    // An output may feed other nodes, which read the new one until they go. So it comes first.
    Patch patch(graph, "claim for WebNN", *graph.nodes().front());
    patch.set_name("graph");
    const Values results =
        patch.add(graph_op(), terminals.inputs, {{std::string(kAttribute), std::move(claimed)}},
                  terminals.outputs.size());
    for (size_t index = 0; index < results.size(); ++index) {
      patch.replace(terminals.outputs[index], results[index]);
    }
    if (!patch.apply()) fail(ErrorCode::kHardware, "WebNN cannot take the graph's outputs");
    graph.sweep();
  }

  CompiledKernel compile(std::span<Node* const> nodes, WeightStore& weights) const override {
    const Node& node = *nodes.back();
    if (node.op != &graph_op()) return cpu_->compile(nodes, weights);
    return {std::make_unique<GraphKernel>(node.attributes),
            {node.inputs.begin(), node.inputs.end()}};
  }

 private:
  std::shared_ptr<Host> host_;
  std::unique_ptr<Backend> cpu_;
};

}  // namespace
}  // namespace webnn

std::unique_ptr<Backend> make_webnn_backend(std::shared_ptr<webnn::Host> host,
                                            std::unique_ptr<Backend> cpu) {
  return std::make_unique<webnn::WebnnBackend>(std::move(host), std::move(cpu));
}

}  // namespace linnet
