#include "backends/gpu/placement.h"

#include <algorithm>
#include <set>

#include "backends/gpu/lower/lowering.h"
#include "backends/gpu/lower/writer.h"
#include "backends/gpu/min_cut.h"
#include "base/error.h"
#include "base/log.h"

namespace linnet::gpu {
namespace {

// What a side gets through in a microsecond. Only the order of magnitude matters.
struct Rates {
  double flops;
  double bytes;
};

constexpr Rates kHost = {1e5, 1e4};
constexpr Rates kDiscrete = {1e7, 4e5};
constexpr Rates kIntegrated = {5e5, 3e4};
constexpr double kCopiedBytes = 8e3;
constexpr double kHostStepUs = 0.5;
// A table that is only looked up is not worth much of the device's memory.
constexpr double kTableBytes = 2e6;

int64_t cost_of(double microseconds) {
  return static_cast<int64_t>(std::min(microseconds, 1e9) * 100);
}

bool is_storable(const Value& value) {
  return !value.container && !value.constant &&
         (value.dtype == DType::kF32 || value.dtype == DType::kBool);
}

// On a device, a bool is a float. A first axis of several symbols is more than the batch.
double bytes_of(const Value& value) {
  constexpr double kTypicalLength = 256;
  std::set<SymbolId> symbols;
  if (value.rank() > 1) value.shape[0].for_each_symbol([&](SymbolId id) { symbols.insert(id); });
  return value.typical_bytes() * (value.dtype == DType::kBool ? 4 : 1) *
         (symbols.size() > 1 ? kTypicalLength : 1);
}

bool is_product(const Node& node) {
  const OpDef* core = core_of(node);
  if (core == nullptr || product(node.output()->shape) == 0) return false;
  const EnumSet<Structure>& structures = core->profile.computation_structures;
  return structures.has(Structure::kContraction) && !structures.has(Structure::kScan);
}

// The plan's flops for each element, as if all symbols were equal, times the typical elements.
double typical_flops(const Node& node, const Plan& plan) {
  const auto typical = [](const Dim& size) {
    return static_cast<double>(size.substitute([](SymbolId) { return Dim(64); }).evaluate({}));
  };
  try {
    return typical(plan.flops) / std::max(typical(product(node.output()->shape)), 1.0) *
           bytes_of(*node.output()) / sizeof(float);
  } catch (const Error&) {
    return static_cast<double>(INT64_MAX);  // it overflows
  }
}

class Placer {
 public:
  Placer(const Target& target, Demand demand) : target_(target), demand_(demand) {}

  std::unordered_map<const Node*, Plan> place(const Graph& graph) {
    const std::vector<Node*> nodes = graph.nodes();
    for (const Node* node : nodes) add_node(*node);
    for (const Value* input : graph.inputs()) add_copies(*input);
    for (const Node* node : nodes) {
      for (const auto& output : node->outputs) add_copies(*output);
    }
    const std::vector<bool> on_device = cut_.solve();
    std::erase_if(plans_, [&](const auto& entry) { return !on_device[vertex_of(entry.first)]; });
    return std::move(plans_);
  }

 private:
  int vertex_of(const Node* node) const {
    const auto found = vertices_.find(node);
    return found != vertices_.end() ? found->second : MinCut::kSink;
  }

  std::optional<Plan> plan_for(const Node& node) {
    if (node.has(Structure::kReshape)) {
      const bool can_stay = node.measured.empty() && is_storable(*node.inputs[0]);
      return can_stay ? std::optional(Plan()) : std::nullopt;
    }
    try {
      return lower(node, target_);
    } catch (const Error& error) {
      const std::string problem =
          fmt::format("{} cannot run on {} ({})", node.label(), target_.traits.api, error.what());
      if (demand_ == Demand::kProducts && is_product(node)) throw Error(error.code(), problem);
      const bool is_news =
          error.code() == ErrorCode::kHardware && told_.insert(error.what()).second;
      log_message(is_news ? LogLevel::kWarning : LogLevel::kDebug,
                  problem + ", so the CPU runs it");
      return std::nullopt;
    }
  }

  void add_node(const Node& node) {
    std::optional<Plan> made = plan_for(node);
    if (!made) return;
    const Plan& plan = plans_[&node] = std::move(*made);
    const int vertex = vertices_[&node] = cut_.add_vertex();
    if (plan.variants.empty()) return;
    if (demand_ == Demand::kAll || (demand_ == Demand::kProducts && is_product(node))) {
      cut_.add_edge(MinCut::kSource, vertex, MinCut::kUncuttable);
      return;
    }
    const double output_bytes = bytes_of(*node.output());
    double bytes = output_bytes + static_cast<double>(plan.packed_bytes);
    double fixed_us = target_.traits.launch_us * (plan.prepare ? 2 : 1);
    if (node.is("Gather")) {
      bytes += output_bytes;
      if (node.inputs[0]->constant) fixed_us += bytes_of(*node.inputs[0]) / kTableBytes;
    } else {
      for (size_t index = 0; index < node.inputs.size(); ++index) {
        if (node.has_input(index) && is_storable(*node.inputs[index]) && !is_on_host(node, index))
          bytes += bytes_of(*node.inputs[index]);
      }
    }
    const double flops = typical_flops(node, plan);
    const Rates& device = target_.traits.kind == Kind::kIntegrated ? kIntegrated : kDiscrete;
    cut_.add_edge(MinCut::kSource, vertex,
                  cost_of(kHostStepUs + flops / kHost.flops + bytes / kHost.bytes));
    cut_.add_edge(vertex, MinCut::kSink,
                  cost_of(fixed_us + flops / device.flops + bytes / device.bytes));
  }

  bool is_on_host(const Node& node, size_t input) const {
    const auto found = plans_.find(&node);
    return found == plans_.end() || std::ranges::count(found->second.host_inputs, input) > 0;
  }

  // A value is copied once, however many read it on the other side.
  void add_copies(const Value& value) {
    if (!is_storable(value)) return;
    const double copy_us = bytes_of(value) / kCopiedBytes;
    const int producer = vertex_of(value.producer);
    const int download = cut_.add_vertex();
    const int upload = cut_.add_vertex();
    cut_.add_edge(producer, download, cost_of(target_.traits.wait_us + copy_us));
    cut_.add_edge(upload, producer, cost_of(target_.traits.launch_us + copy_us));
    if (value.is_output) cut_.add_edge(download, MinCut::kSink, MinCut::kUncuttable);
    for (const Node* user : value.users) {
      const size_t input = std::ranges::find(user->inputs, &value) - user->inputs.begin();
      const int reader = is_on_host(*user, input) ? MinCut::kSink : vertex_of(user);
      cut_.add_edge(download, reader, MinCut::kUncuttable);
      cut_.add_edge(reader, upload, MinCut::kUncuttable);
    }
  }

  const Target& target_;
  Demand demand_;
  MinCut cut_;  // the source is the device, and the sink the host
  std::unordered_map<const Node*, int> vertices_;
  std::unordered_map<const Node*, Plan> plans_;
  std::set<std::string> told_;
};

}  // namespace

std::unordered_map<const Node*, Plan> place_nodes(const Graph& graph, const Target& target,
                                                  Demand demand) {
  return Placer(target, demand).place(graph);
}

}  // namespace linnet::gpu
