#include "runtime/program.h"

#include <algorithm>
#include <limits>
#include <unordered_map>
#include <utility>

#include "base/buffer.h"
#include "base/error.h"
#include "base/interrupt.h"
#include "ir/control.h"
#include "ir/text.h"
#include "runtime/memory_plan.h"
#include "runtime/weight_recorder.h"

namespace linnet {
namespace {

bool writes_in_place(const Node& node) {
  return node.is("linnet.WriteSlice") && node.attributes.integer("in_place", 0) != 0;
}

class ProgramBuilder {
 public:
  ProgramBuilder(const Graph& graph, const Backend& backend, WeightRecorder& weights)
      : graph_(graph), backend_(backend), weights_(weights), placement_(backend.place(graph)) {}

  // A body's graph may be shared, and is left as it is.
  std::shared_ptr<const Program> build(std::vector<SymbolId> parameters, bool is_main) {
    program_->parameters = std::move(parameters);
    program_->backend = backend_.name();
    program_->host_backend = backend_.has_device() ? "cpu" : program_->backend;
    for (const Value* input : graph_.inputs()) program_->inputs.push_back(tensor_of(input));
    const std::vector<Node*> nodes = graph_.nodes();
    program_->weights = weights_.weights();
    for (size_t first = 0, end = 0; first < nodes.size(); first = end) {
      const int chain = nodes[first]->chain;
      end = first + 1;
      while (chain != 0 && end < nodes.size() && nodes[end]->chain == chain) ++end;
      const auto members = std::span(nodes).subspan(first, end - first);
      add_step(members);
      if (is_main && weights_.packs()) free_packed_constants(members);
    }
    for (const GraphOutput& output : graph_.outputs()) {
      program_->outputs.push_back(on_host(output.value));
      const auto copy = device_tensors_.find(output.value);
      program_->device_outputs.push_back(copy != device_tensors_.end() ? copy->second
                                                                       : Program::kNone);
    }
    if (placement_) program_->accelerator = placement_->finish();
    plan_stages();
    plan_memory();
    if (is_main && !graph_.outputs().empty()) {
      program_->stream = plan_stream(*program_, origins_, *graph_.outputs().front().value);
    }
    return std::move(program_);
  }

 private:
  int add_tensor(const Value* value, bool is_on_device) {
    const auto tensor = static_cast<int>(values_.size());
    (is_on_device ? device_tensors_ : tensors_).emplace(value, tensor);
    values_.push_back(value);
    Program::TensorPlan& plan = program_->tensors.emplace_back(
        Program::TensorPlan{value->name, value->name_permutation, value->dtype, value->shape});
    if (value->constant && !is_on_device) plan.constant = weights_.keep(*value->constant);
    plan.container = container_of(*value);
    plan.is_on_device = is_on_device;
    return tensor;
  }

  int tensor_of(const Value* value) {
    if (value == nullptr) return Program::kNone;
    const auto known = tensors_.find(value);
    return known != tensors_.end() ? known->second : add_tensor(value, false);
  }

  bool is_on_device(const Node& node) const { return placement_ && placement_->is_on_device(node); }

  int on_device(const Value* value) {
    if (value == nullptr) return Program::kNone;
    if (!device_tensors_.contains(value)) add_transfer(Program::Transfer::kToDevice, {value});
    return device_tensors_.at(value);
  }

  // Each download is a wait, so it brings all that the host will want of what has been computed.
  int on_host(const Value* value) {
    if (!device_tensors_.contains(value) || tensors_.contains(value)) return tensor_of(value);
    if (std::ranges::count(awaited_, value) == 0) awaited_.push_back(value);
    add_transfer(Program::Transfer::kToHost, std::exchange(awaited_, {}));
    return tensors_.at(value);
  }

  void add_transfer(Program::Transfer transfer, const std::vector<const Value*>& values) {
    const bool to_device = transfer == Program::Transfer::kToDevice;
    Program::Step step = {.node = values.front()->name,
                          .op = to_device ? "Upload" : "Download",
                          .transfer = transfer,
                          .is_on_device = true};
    step.label =
        fmt::format("the copy of '{}' {} the device", step.node, to_device ? "to" : "from");
    for (const Value* value : values) {
      step.inputs.push_back(to_device ? tensor_of(value) : device_tensors_.at(value));
      step.outputs.push_back(add_tensor(value, to_device));
    }
    program_->steps.push_back(std::move(step));
    origins_.emplace_back();
  }

  std::vector<Program::Body> compile_bodies(const Node& node) const {
    std::vector<Program::Body> bodies;
    for (const Body& body : control_of(node)->bodies) {
      const auto sizes =
          std::span(node.attributes.dims("sizes")).subspan(body.first_size, body.parameters.size());
      bodies.push_back({nullptr, body.failure, body.first_input, {sizes.begin(), sizes.end()}});
      try {
        if (!body.graph) continue;
        bodies.back().program = ProgramBuilder(*body.graph, backend_, weights_)
                                    .build(body.parameters, /*is_main=*/false);
      } catch (const Error& error) {
        throw error.within(node.label());
      }
    }
    return bodies;
  }

  CompiledKernel compile(std::span<Node* const> nodes) {
    throw_if_interrupted();
    const Node& last = *nodes.back();
    if (last.has(Structure::kReshape)) return {nullptr, {last.inputs[0]}};
    if (control_of(last) != nullptr) return {nullptr, {last.inputs.begin(), last.inputs.end()}};
    try {
      if (is_on_device(last)) return placement_->compile(last);
      for (const Node* node : nodes) {
        const std::string refusal = backend_.refusal(*node);
        if (!refusal.empty()) throw Error(ErrorCode::kNotImplemented, refusal);
      }
      return backend_.compile(nodes, weights_);
    } catch (const Error& error) {
      throw error.within(last.label());
    }
  }

  void add_step(std::span<Node* const> nodes) {
    const Node& last = *nodes.back();
    CompiledKernel compiled = compile(nodes);
    Program::Step step = {last.name, last.label(), op_summary(last), std::move(compiled.kernel)};
    if (nodes.size() > 1) step.op = fmt::format("Chain of {}", nodes.size());
    step.is_on_device = is_on_device(last);
    for (size_t index = 0; index < compiled.inputs.size(); ++index) {
      const Value* input = compiled.inputs[index];
      if (step.is_on_device && std::ranges::count(compiled.host_inputs, index) == 0) {
        step.inputs.push_back(on_device(input));
        continue;
      }
      step.inputs.push_back(on_host(input));
      if (input != nullptr) program_->tensors[step.inputs.back()].is_read_on_host = true;
    }
    const auto is_on_host = [this](const Node* user) { return !is_on_device(*user); };
    for (const auto& output : last.outputs) {
      step.outputs.push_back(add_tensor(output.get(), step.is_on_device));
      if (step.is_on_device &&
          (output->is_output || std::ranges::any_of(output->users, is_on_host)))
        awaited_.push_back(output.get());
    }
    for (const Value* input : compiled.inputs) {
      if (input != nullptr && input->constant) weights_.use(*input->constant);
    }
    step.blocks = weights_.end_step();
    step.measured = last.measured;
    if (control_of(last) != nullptr) step.bodies = compile_bodies(last);
    program_->steps.push_back(std::move(step));
    origins_.push_back({nodes, std::move(compiled.inputs)});
  }

  // A constant whose users have all packed it keeps only its type and shape.
  void free_packed_constants(std::span<Node* const> nodes) {
    constexpr size_t kTrimEvery = 16 << 20;
    for (const Node* node : nodes) {
      for (Value* input : node->inputs) {
        if (input == nullptr || !input->constant || ++uses_[input] < input->users.size()) continue;
        if (input->is_output || tensors_.contains(input) || !is_large(*input->constant)) continue;
        const TensorView emptied = {input->dtype, input->constant->shape()};
        input->constant.emplace(Tensor(emptied, nullptr));
        untrimmed_bytes_ += emptied.byte_size();
      }
    }
    if (untrimmed_bytes_ < kTrimEvery) return;
    trim_heap();
    untrimmed_bytes_ = 0;
  }

  void plan_stages() {
    const Symbols& symbols = graph_.symbols();
    for (size_t id = 0; id < symbols.size(); ++id) {
      program_->symbol_names.push_back(symbols.name(static_cast<SymbolId>(id)));
    }
    constexpr size_t kNever = std::numeric_limits<size_t>::max();
    std::vector<size_t> known_in(symbols.size(), kNever);
    for (const SymbolId parameter : program_->parameters) known_in[parameter] = 0;
    for (const Value* input : graph_.inputs()) {
      for (const Dim& size : input->shape)
        size.for_each_symbol([&](SymbolId s) { known_in[s] = 0; });
    }
    std::vector<Program::Stage>& stages = program_->stages;
    stages.emplace_back();
    for (size_t index = 0; index < program_->steps.size(); ++index) {
      const std::vector<SymbolId>& measured = program_->steps[index].measured;
      if (!measured.empty()) stages.push_back({index});
      for (const SymbolId symbol : measured) known_in[symbol] = stages.size() - 1;
      stages.back().end_step = index + 1;
    }
    // What speaks of a symbol that nothing defines came from code that is now dead.
    const auto stage_of = [&](const Dim& dim) {
      size_t stage = 0;
      dim.for_each_symbol([&](SymbolId symbol) { stage = std::max(stage, known_in[symbol]); });
      return stage;
    };
    for (SymbolId id = 0; id < std::ssize(known_in); ++id) {
      const Dim* definition = symbols.definition(id);
      if (definition == nullptr) continue;
      known_in[id] = stage_of(*definition);
      if (known_in[id] != kNever) stages[known_in[id]].abbreviations.emplace_back(id, *definition);
    }
    for (const Requirement& requirement : symbols.requirements()) {
      const size_t stage = std::max(stage_of(requirement.a), stage_of(requirement.b));
      if (stage != kNever) stages[stage].requirements.push_back(requirement);
    }
  }

  void plan_memory() {
    std::vector<Lifetime> lifetimes;
    std::vector<int> owners;                                   // the tensor of each lifetime
    std::vector<int> storage(values_.size(), Program::kNone);  // the lifetime of each tensor
    const auto keep_until = [&](int tensor, size_t step) {
      if (tensor != Program::kNone && storage[tensor] != Program::kNone) {
        lifetimes[storage[tensor]].last = step;
      }
    };
    for (size_t index = 0; index < program_->steps.size(); ++index) {
      const Program::Step& step = program_->steps[index];
      for (const int input : step.inputs) keep_until(input, index);
      for (const int output : step.outputs) {
        if (values_[output]->container) {
          program_->tensors[output].slot = program_->container_count++;
          continue;
        }
        const std::span<Node* const> nodes = origins_[index].nodes;
        if (step.is_reshape() || (!nodes.empty() && writes_in_place(*nodes.back()))) {
          storage[output] = storage[step.inputs[0]];
          continue;
        }
        storage[output] = static_cast<int>(lifetimes.size());
        lifetimes.push_back({index, index, values_[output]->typical_bytes(),
                             program_->tensors[output].is_on_device});
        owners.push_back(output);
      }
    }
    for (const int output : program_->outputs) keep_until(output, program_->steps.size());
    for (const int output : program_->device_outputs) keep_until(output, program_->steps.size());

    const std::vector<int> slots = assign_slots(lifetimes);
    for (size_t i = 0; i < slots.size(); ++i) {
      program_->tensors[owners[i]].slot = slots[i];
      program_->slot_count = std::max(program_->slot_count, slots[i] + 1);
    }
  }

  const Graph& graph_;
  const Backend& backend_;
  WeightRecorder& weights_;
  std::unique_ptr<Placement> placement_;
  std::shared_ptr<Program> program_ = std::make_shared<Program>();
  std::unordered_map<const Value*, int> tensors_;
  std::unordered_map<const Value*, int> device_tensors_;
  std::vector<const Value*> awaited_;  // on the device alone so far, and wanted on the host
  std::vector<const Value*> values_;
  std::vector<StepOrigin> origins_;
  std::unordered_map<const Value*, size_t> uses_;  // of each constant, by the steps so far
  size_t untrimmed_bytes_ = 0;
};

}  // namespace

std::shared_ptr<const Program> compile_program(Graph graph, const Backend& backend) {
  MemoryRecorder weights(graph);
  return compile_program(graph, backend, weights);
}

std::shared_ptr<const Program> compile_program(Graph& graph, const Backend& backend,
                                               WeightRecorder& weights) {
  return ProgramBuilder(graph, backend, weights).build({}, /*is_main=*/true);
}

}  // namespace linnet
