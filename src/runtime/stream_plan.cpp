#include "runtime/stream_plan.h"

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "ir/region.h"
#include "runtime/memory_plan.h"
#include "runtime/program.h"

namespace linnet {
namespace {

constexpr int kWhole = -1;
constexpr int64_t kFar = int64_t{1} << 31;  // beyond any real window, and safe to square

bool is_bounded(const Access& access) {
  return access.kind != Access::Kind::kWhole && access.kind != Access::Kind::kPrefix &&
         std::max({access.stride, access.extent, access.padding, -access.padding}) < kFar;
}

bool is_plain_tensor(const Value* value) {
  return value == nullptr || (!value->container && value->dtype != DType::kString);
}

size_t time_axis_of(const Dims& shape) {
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (!shape[axis].is_constant()) return axis;
  }
  return std::ranges::max_element(shape, {}, &Dim::constant) - shape.begin();
}

// Whether an input that is read whole may yet be indexed by the output's position, as a mask is.
bool may_follow_position(const Node& node, size_t input, size_t axis) {
  const Region* region = node.region.get();
  if (region != nullptr && input >= region->core_inputs.size()) {
    return std::ranges::any_of(region->store, [&](const Term& term) {
      return term.kind == Term::Kind::kInput && term.input == input &&
             term.view.axes[axis].source >= 0;
    });
  }
  const auto structures =
      (region != nullptr ? region->core : node.op)->profile.computation_structures;
  if (structures.has(Structure::kContraction)) return structures.has(Structure::kRescaledStreaming);
  const Dims& shape = node.inputs[input]->shape;
  return std::ranges::find(shape, node.output()->shape[axis]) != shape.end();
}

// Whether its kernel, given a window of its inputs, gives that window of its output.
bool works_on_windows(const StepOrigin& origin, size_t axis) {
  const Node& node = *origin.nodes.back();
  if (origin.nodes.size() > 1 || node.has(Structure::kRandom)) return false;
  const size_t driving =
      node.region && node.region->core != nullptr ? node.region->core_inputs.size() : SIZE_MAX;
  bool is_driven = false;
  for (size_t input = 0; input < node.inputs.size(); ++input) {
    if (node.inputs[input] == nullptr) continue;
    if (!is_bounded(node.access(input, axis))) {
      if (may_follow_position(node, input, axis)) return false;
      continue;
    }
    const bool is_packed = input >= origin.inputs.size() || origin.inputs[input] == nullptr;
    if (is_packed) return false;
    is_driven = is_driven || input < driving;
  }
  return is_driven;
}

class StreamPlanner {
 public:
  StreamPlanner(const Program& program, std::span<const StepOrigin> origins)
      : program_(program), origins_(origins), tail_axes_(origins.size()) {}

  StreamPlan plan(const Value& output) {
    plan_.in_head.resize(origins_.size());
    plan_.axis = time_axis_of(output.shape);
    demand(&output, output.rank() > 0 ? static_cast<int>(plan_.axis) : kWhole);
    for (size_t step = origins_.size(); step-- > 0;) classify(step);
    for (size_t step = 0; step < origins_.size(); ++step) {
      if (const std::optional<size_t> axis = tail_axes_[step]) add_to_tail(step, *axis);
    }
    if (plan_.tail.empty()) plan_.handed_on.push_back(program_.outputs[0]);
    std::ranges::sort(plan_.handed_on);
    const auto repeats = std::ranges::unique(plan_.handed_on);
    plan_.handed_on.erase(repeats.begin(), repeats.end());
    plan_further_outputs();
    plan_memory();
    plan_cuts();
    plan_.defers_products = defers_products();
    return std::move(plan_);
  }

 private:
  // A value streams only if all its readers go along one axis.
  void demand(const Value* value, int axis) {
    int& agreed = demands_.try_emplace(value, axis).first->second;
    if (agreed != axis) agreed = kWhole;
  }

  bool takes_portion(size_t step, size_t axis) const {
    const Kernel* kernel = program_.steps[step].kernel.get();
    return axis == kChainAxis && kernel != nullptr && kernel->takes_portions();
  }

  std::optional<size_t> streaming_axis(size_t step) const {
    const Node& last = *origins_[step].nodes.back();
    if (last.outputs.size() != 1 || !last.measured.empty() || !is_plain_tensor(last.output()) ||
        !std::ranges::all_of(last.inputs, is_plain_tensor)) {
      return std::nullopt;
    }
    const int axis = demands_.at(last.output());
    if (axis == kWhole || !program_.steps[step].bodies.empty()) return std::nullopt;
    if (!takes_portion(step, axis) && !works_on_windows(origins_[step], axis)) return std::nullopt;
    return axis;
  }

  // All of a step's readers are classified before it.
  void classify(size_t step) {
    const Node& last = *origins_[step].nodes.back();
    const auto is_demanded = [&](const auto& output) { return demands_.contains(output.get()); };
    if (last.measured.empty() && std::ranges::none_of(last.outputs, is_demanded)) return;

    const std::optional<size_t> axis = tail_axes_[step] = streaming_axis(step);
    plan_.in_head[step] = !axis;
    for (const Node* node : origins_[step].nodes) {
      for (size_t input = 0; input < node->inputs.size(); ++input) {
        if (node->inputs[input] == nullptr) continue;
        const Access access = axis ? node->access(input, *axis) : Access::whole();
        demand(node->inputs[input], is_bounded(access) ? access.axis : kWhole);
      }
    }
  }

  int member_of(const Value* value) const {
    const auto found = members_.find(value);
    return found != members_.end() ? found->second : StreamPlan::kNone;
  }

  void add_member(const Node& node, size_t axis) {
    StreamPlan::Member member = {.axis = axis, .length = node.output()->shape[axis]};
    for (size_t input = 0; input < node.inputs.size(); ++input) {
      const int source = member_of(node.inputs[input]);
      if (source == StreamPlan::kNone) continue;
      member.reads.push_back({static_cast<size_t>(source), node.access(input, axis)});
    }
    members_[node.output()] = static_cast<int>(plan_.members.size());
    plan_.members.push_back(std::move(member));
  }

  void add_to_tail(size_t index, size_t axis) {
    const StepOrigin& origin = origins_[index];
    for (const Node* node : origin.nodes) add_member(*node, axis);
    plan_.members.back().tensor = program_.steps[index].outputs[0];

    StreamPlan::Step step = {index, plan_.members.size() - 1, {}, takes_portion(index, axis)};
    for (size_t input = 0; input < origin.inputs.size(); ++input) {
      StreamPlan::Input& entry = step.inputs.emplace_back();
      if (origin.inputs[input] == nullptr) continue;
      entry.member = member_of(origin.inputs[input]);
      if (entry.member == StreamPlan::kNone) {
        plan_.handed_on.push_back(program_.steps[index].inputs[input]);
      }
      if (step.takes_portion) continue;
      const Access access = origin.nodes.back()->access(input, axis);
      if (is_bounded(access)) entry.access = access;
    }
    plan_.tail.push_back(std::move(step));
  }

  bool has_product(size_t step) const {
    return std::ranges::any_of(origins_[step].nodes, [](const Node* node) {
      const OpDef* op =
          node->region && node->region->core != nullptr ? node->region->core : node->op;
      return op->profile.computation_structures.has(Structure::kContraction);
    });
  }

  // Adds the steps that it still needs to the head, unless one of them is costly.
  bool join_head(int tensor) {
    std::unordered_set<int> needed = {tensor};
    std::vector<size_t> steps;
    for (size_t index = origins_.size(); index-- > 0;) {
      const Program::Step& step = program_.steps[index];
      const auto is_needed = [&](int output) { return needed.contains(output); };
      if (plan_.in_head[index] || std::ranges::none_of(step.outputs, is_needed)) continue;
      if (tail_axes_[index] || has_product(index) || !step.bodies.empty()) return false;
      steps.push_back(index);
      needed.insert(step.inputs.begin(), step.inputs.end());
    }
    for (const size_t index : steps) plan_.in_head[index] = true;
    return true;
  }

  void plan_further_outputs() {
    plan_.outputs_in_head.resize(program_.outputs.size());
    for (size_t index = 1; index < program_.outputs.size(); ++index) {
      plan_.outputs_in_head[index] = join_head(program_.outputs[index]);
    }
  }

  bool defers_products() const {
    const auto has_product = [this](size_t step) { return this->has_product(step); };
    if (std::ranges::any_of(plan_.tail, has_product, &StreamPlan::Step::step)) return true;
    for (size_t step = 0; step < origins_.size(); ++step) {
      if (plan_.in_head[step] && has_product(step)) return false;
    }
    return !plan_.tail.empty();
  }

  void plan_cuts() {
    plan_.best_cuts.resize(origins_.size());
    if (plan_.tail.empty()) return;
    std::vector<ChainMember> endless;
    for (const StreamPlan::Member& member : plan_.members) endless.push_back({member.reads, kFar});
    constexpr Range kAnyPiece = {0, 1 << 16};
    const std::vector<Range> needed = needed_rows(endless, kAnyPiece);
    for (const StreamPlan::Step& step : plan_.tail)
      plan_.best_cuts[step.step] = needed[step.member].end;
  }

  void plan_memory() {
    std::vector<Lifetime> lifetimes;
    std::vector<size_t> lifetime_of(plan_.members.size());
    for (const StreamPlan::Step& step : plan_.tail) {
      const size_t now = lifetime_of[step.member] = lifetimes.size();
      lifetimes.push_back({now, now, origins_[step.step].nodes.back()->output()->typical_bytes()});
      for (const StreamPlan::Input& input : step.inputs) {
        if (input.member != StreamPlan::kNone) lifetimes[lifetime_of[input.member]].last = now;
      }
    }
    const std::vector<int> slots = assign_slots(lifetimes);
    for (size_t index = 0; index < slots.size(); ++index) {
      plan_.members[plan_.tail[index].member].slot = slots[index];
      plan_.slot_count = std::max(plan_.slot_count, slots[index] + 1);
    }
  }

  const Program& program_;
  std::span<const StepOrigin> origins_;
  std::vector<std::optional<size_t>> tail_axes_;
  std::unordered_map<const Value*, int> demands_;  // an axis, or kWhole
  std::unordered_map<const Value*, int> members_;
  StreamPlan plan_;
};

}  // namespace

StreamPlan plan_stream(const Program& program, std::span<const StepOrigin> origins,
                       const Value& output) {
  if (!program.accelerator) return StreamPlanner(program, origins).plan(output);
  // A piece is too little work to fill a GPU, and each would cost a wait.
  return {.axis = time_axis_of(output.shape),
          .in_head = std::vector<bool>(origins.size(), true),
          .outputs_in_head = std::vector<bool>(program.outputs.size(), true),
          .handed_on = {program.outputs[0]}};
}

}  // namespace linnet
