// Models, compilations and executions: the functions of Android 8.1.
#include <algorithm>
#include <cmath>
#include <string_view>

#include "double.h"

namespace nnapi_double {
namespace {

constexpr size_t kMostBytesCopied = 128;

size_t checksum_of(const void* buffer, size_t length) {
  return std::hash<std::string_view>()({static_cast<const char*>(buffer), length});
}

void require_values_unchanged(const Model& model) {
  for (const Operand& operand : model.operands) {
    require(operand.borrowed == nullptr ||
                checksum_of(operand.borrowed, operand.bytes()) == operand.checksum,
            kBadData, "a value of more than 128 bytes has changed, or not outlived its model");
  }
}

Operand read_type(const OperandType* type) {
  require_pointer(type);
  const bool is_tensor = type->type == kTensorFloat32 || type->type == kTensorInt32;
  require(is_tensor || type->type == kFloat32 || type->type == kInt32 ||
              (type->type == kBool && library_level() >= 29),
          kBadData, "the operand type is unknown at this level");
  require(type->scale == 0 && type->zero_point == 0, kBadData, "the type takes no quantisation");
  if (!is_tensor) {
    require(type->dimension_count == 0 && type->dimensions == nullptr, kBadData,
            "a scalar has no dimensions");
    return {type->type};
  }
  require(type->dimension_count > 0, kBadData, "the rank is unspecified");
  require_pointer(type->dimensions);
  Operand operand = {type->type, {type->dimensions, type->dimensions + type->dimension_count}};
  double bytes = 4;
  for (const uint32_t size : operand.dimensions) bytes *= size;
  require(bytes > 0, kBadData, "a dimension is unspecified");
  require(bytes <= UINT32_MAX, kBadData, "the operand's size overflows 32 bits");
  return operand;
}

std::vector<uint32_t> read_indexes(const Model& model, uint32_t count, const uint32_t* indexes) {
  require(count > 0, kBadData, "a list of operands is empty");
  require_pointer(indexes);
  std::vector<uint32_t> list(indexes, indexes + count);
  require(std::ranges::max(list) < model.operands.size(), kBadData, "an operand was never added");
  return list;
}

void check_lifetimes(const Model& model) {
  for (uint32_t index = 0; index < model.operands.size(); ++index) {
    const auto sources = std::ranges::count(model.inputs, index) +
                         (model.operands[index].is_constant ? 1 : 0) +
                         (model.operation->output == index ? 1 : 0);
    require(sources == 1, kBadData,
            "an operand must be just one of an input, a constant and an operation's output");
  }
  require(model.outputs == std::vector{model.operation->output}, kBadData,
          "the model's output must be its operation's");
  require(std::ranges::count(model.operation->inputs, model.operation->output) == 0, kBadData,
          "the graph has a cycle");
}

// The operand of an input or an output that is about to be given a buffer.
void check_buffer(const Execution& execution, const std::vector<uint32_t>& ports, int32_t index,
                  const OperandType* type, const void* buffer, size_t length) {
  require(execution.state == Execution::State::kPreparation, kBadState, "it has been scheduled");
  require(index >= 0 && index < std::ssize(ports), kBadData, "the model has no such port");
  require_pointer(buffer);
  const Operand& operand = execution.compilation->model->operands[ports[index]];
  if (type != nullptr) {
    const Operand given = read_type(type);
    require(given.type == operand.type && given.dimensions == operand.dimensions, kBadData,
            "the type is not the model's");
  }
  require(length == operand.bytes(), kBadData, "the length is not the operand's");
  require(reinterpret_cast<uintptr_t>(buffer) % 4 == 0, kBadData, "the buffer is misaligned");
}

bool overlap(const void* a, size_t a_length, const void* b, size_t b_length) {
  const auto first = reinterpret_cast<uintptr_t>(a);
  const auto second = reinterpret_cast<uintptr_t>(b);
  return first < second + b_length && second < first + a_length;
}

}  // namespace

size_t Operand::elements() const {
  size_t count = 1;
  for (const uint32_t size : dimensions) count *= size;
  return count;
}

void require_unfinished(const Model* model) {
  require_object(model, "model");
  require(!model->is_finished, kBadState, "the model is finished");
}

void require_finished(const Model* model) {
  require_object(model, "model");
  require(model->is_finished, kBadState, "the model is not finished");
}

void create_compilation(const Compilation& settings, Compilation** compilation) {
  require_pointer(static_cast<const void*>(compilation));
  *compilation = nullptr;
  require_finished(settings.model);
  *compilation = new Compilation(settings);
  ++settings.model->compilations;
  add_object(*compilation, "compilation");
}

void start(Execution* execution) {
  require_object(execution, "execution");
  require(execution->state == Execution::State::kPreparation, kBadState, "it runs only once");
  require(execution->output != nullptr && std::ranges::count(execution->inputs, nullptr) == 0,
          kBadData, "an input or the output is not set");
  const Model& model = *execution->compilation->model;
  const Operand& output = model.operands[model.outputs[0]];
  for (size_t index = 0; index < model.inputs.size(); ++index) {
    require(!overlap(execution->inputs[index], model.operands[model.inputs[index]].bytes(),
                     execution->output, output.bytes()),
            kBadData, "the output overlaps an input");
  }
  require_values_unchanged(model);
  execution->state = Execution::State::kComputation;
  // So that whoever does not wait finds no result.
  std::fill_n(static_cast<float*>(execution->output), output.elements(), NAN);
}

void complete(Execution* execution, Lock& lock) {
  const Model& model = *execution->compilation->model;
  std::vector<const float*> tensors;
  for (size_t position = 0; position < 3; ++position) {
    const uint32_t index = model.operation->inputs[position];
    const auto port = std::ranges::find(model.inputs, index);
    tensors.push_back(static_cast<const float*>(port != model.inputs.end()
                                                    ? execution->inputs[port - model.inputs.begin()]
                                                    : model.operands[index].value()));
  }
  lock.unlock();
  const size_t multiply_adds = compute(model, tensors, static_cast<float*>(execution->output));
  lock.lock();
  execution->state = Execution::State::kCompleted;
  log_line("compute " + name_of(*model.operation) + " " + execution->compilation->device +
           (model.is_relaxed ? " f16 " : " f32 ") + std::to_string(multiply_adds));
}

extern "C" {

int ANeuralNetworksModel_create(Model** model) {
  return guarded(__func__, [&](Lock&) {
    require_pointer(static_cast<const void*>(model));
    *model = new Model;
    add_object(*model, "model");
  });
}

int ANeuralNetworksModel_addOperand(Model* model, const OperandType* type) {
  return guarded(__func__, [&](Lock&) {
    require_unfinished(model);
    model->operands.push_back(read_type(type));
  });
}

int ANeuralNetworksModel_setOperandValue(Model* model, int32_t index, const void* buffer,
                                         size_t length) {
  return guarded(__func__, [&](Lock&) {
    require_unfinished(model);
    require(index >= 0 && index < std::ssize(model->operands), kBadData,
            "an operand was never added");
    require_pointer(buffer);
    Operand& operand = model->operands[index];
    require(length == operand.bytes(), kBadData, "the length is not the operand's");
    operand.is_constant = true;
    if (length <= kMostBytesCopied) {
      const auto* bytes = static_cast<const char*>(buffer);
      operand.copy.assign(bytes, bytes + length);
    } else {
      operand.borrowed = buffer;
      operand.checksum = checksum_of(buffer, length);
    }
  });
}

int ANeuralNetworksModel_addOperation(Model* model, int32_t type, uint32_t input_count,
                                      const uint32_t* inputs, uint32_t output_count,
                                      const uint32_t* outputs) {
  return guarded(__func__, [&](Lock&) {
    require_unfinished(model);
    require(!model->operation, kBadData, "the double takes one operation");
    require(output_count == 1, kBadData, "the operation has one output");
    const Operation operation = {type, read_indexes(*model, input_count, inputs),
                                 read_indexes(*model, output_count, outputs)[0]};
    require(check_signature(*model, operation) <= library_level(), kBadData,
            "the operation needs a higher level");
    model->operation = operation;
  });
}

int ANeuralNetworksModel_identifyInputsAndOutputs(Model* model, uint32_t input_count,
                                                  const uint32_t* inputs, uint32_t output_count,
                                                  const uint32_t* outputs) {
  return guarded(__func__, [&](Lock&) {
    require_unfinished(model);
    const std::vector<uint32_t> ins = read_indexes(*model, input_count, inputs);
    const std::vector<uint32_t> outs = read_indexes(*model, output_count, outputs);
    require(std::ranges::find_first_of(ins, outs) == ins.end(), kBadData,
            "an operand is both an input and an output");
    model->inputs = ins;
    model->outputs = outs;
  });
}

int ANeuralNetworksModel_finish(Model* model) {
  return guarded(__func__, [&](Lock&) {
    require_unfinished(model);
    require(model->operation && !model->inputs.empty(), kBadData,
            "the model needs an operation, an input and an output");
    check_lifetimes(*model);
    check_shapes(*model);
    require_values_unchanged(*model);
    model->is_finished = true;
  });
}

void ANeuralNetworksModel_free(Model* model) {
  if (model == nullptr) return;
  guarded(__func__, [&](Lock&) {
    require_object(model, "model");
    require(model->compilations == 0, kBadState, "a model must outlive its compilations");
    require_values_unchanged(*model);
    remove_object(model, "model");
    delete model;
  });
}

int ANeuralNetworksCompilation_create(Model* model, Compilation** compilation) {
  return guarded(__func__, [&](Lock&) { create_compilation({model}, compilation); });
}

int ANeuralNetworksCompilation_finish(Compilation* compilation) {
  return guarded(__func__, [&](Lock&) {
    require_object(compilation, "compilation");
    require(!compilation->is_finished, kBadState, "the compilation is finished");
    require(compilation->is_supported, kBadData, "the devices do not support the model");
    require_values_unchanged(*compilation->model);
    compilation->is_finished = true;
  });
}

void ANeuralNetworksCompilation_free(Compilation* compilation) {
  if (compilation == nullptr) return;
  guarded(__func__, [&](Lock&) {
    require_object(compilation, "compilation");
    require(compilation->executions == 0, kBadState, "a compilation must outlive its executions");
    --compilation->model->compilations;
    remove_object(compilation, "compilation");
    delete compilation;
  });
}

int ANeuralNetworksExecution_create(Compilation* compilation, Execution** execution) {
  return guarded(__func__, [&](Lock&) {
    require_pointer(static_cast<const void*>(execution));
    *execution = nullptr;
    require_object(compilation, "compilation");
    require(compilation->is_finished, kBadState, "the compilation is not finished");
    *execution =
        new Execution{compilation, std::vector<const void*>(compilation->model->inputs.size())};
    ++compilation->executions;
    add_object(*execution, "execution");
  });
}

int ANeuralNetworksExecution_setInput(Execution* execution, int32_t index, const OperandType* type,
                                      const void* buffer, size_t length) {
  return guarded(__func__, [&](Lock&) {
    require_object(execution, "execution");
    check_buffer(*execution, execution->compilation->model->inputs, index, type, buffer, length);
    require(execution->inputs[index] == nullptr, kBadState, "the input is set already");
    execution->inputs[index] = buffer;
  });
}

int ANeuralNetworksExecution_setOutput(Execution* execution, int32_t index, const OperandType* type,
                                       void* buffer, size_t length) {
  return guarded(__func__, [&](Lock&) {
    require_object(execution, "execution");
    check_buffer(*execution, execution->compilation->model->outputs, index, type, buffer, length);
    require(execution->output == nullptr, kBadState, "the output is set already");
    execution->output = buffer;
  });
}

int ANeuralNetworksExecution_startCompute(Execution* execution, Event** event) {
  return guarded(__func__, [&](Lock&) {
    require_pointer(static_cast<const void*>(event));
    *event = nullptr;
    start(execution);
    *event = new Event{execution};
    add_object(*event, "event");
  });
}

void ANeuralNetworksExecution_free(Execution* execution) {
  if (execution == nullptr) return;
  guarded(__func__, [&](Lock&) {
    require_object(execution, "execution");
    require(execution->state != Execution::State::kComputation, kBadState,
            "an execution must complete before it is freed");
    --execution->compilation->executions;
    remove_object(execution, "execution");
    delete execution;
  });
}

int ANeuralNetworksEvent_wait(Event* event) {
  return guarded(__func__, [&](Lock& lock) {
    require_object(event, "event");
    if (event->execution != nullptr) complete(event->execution, lock);
    event->execution = nullptr;
  });
}

void ANeuralNetworksEvent_free(Event* event) {
  if (event == nullptr) return;
  guarded(__func__, [&](Lock&) {
    require_object(event, "event");
    require(event->execution == nullptr, kBadState, "an event must be waited for");
    remove_object(event, "event");
    delete event;
  });
}

}  // extern "C"
}  // namespace nnapi_double
