// The part of NNAPI that the double has, declared apart from the backend's own header, so that a
// slip in one shows against the other.
#pragma once

#include <cstddef>
#include <cstdint>

namespace nnapi_double {

struct Model;
struct Compilation;
struct Execution;
struct Event;
struct Device;

enum Result : int {
  kNoError = 0,
  kOutOfMemory = 1,
  kUnexpectedNull = 3,
  kBadData = 4,
  kOpFailed = 5,
  kBadState = 6,
  kDeadObject = 14,
};

enum OperandCode : int32_t {
  kFloat32 = 0,
  kInt32 = 1,
  kTensorFloat32 = 3,
  kTensorInt32 = 4,
  kBool = 6,
};

enum OperationCode : int32_t {
  kConv2d = 3,
  kDepthwiseConv2d = 4,
  kFullyConnected = 9,
  kGroupedConv2d = 55,
};

struct OperandType {
  int32_t type = 0;
  uint32_t dimension_count = 0;
  const uint32_t* dimensions = nullptr;
  float scale = 0;
  int32_t zero_point = 0;
};

// NOLINTBEGIN(readability-identifier-naming): the names are Android's
#pragma GCC visibility push(default)
extern "C" {

// Level 27.
int ANeuralNetworksModel_create(Model** model);
int ANeuralNetworksModel_addOperand(Model* model, const OperandType* type);
int ANeuralNetworksModel_setOperandValue(Model* model, int32_t index, const void* buffer,
                                         size_t length);
int ANeuralNetworksModel_addOperation(Model* model, int32_t type, uint32_t input_count,
                                      const uint32_t* inputs, uint32_t output_count,
                                      const uint32_t* outputs);
int ANeuralNetworksModel_identifyInputsAndOutputs(Model* model, uint32_t input_count,
                                                  const uint32_t* inputs, uint32_t output_count,
                                                  const uint32_t* outputs);
int ANeuralNetworksModel_finish(Model* model);
void ANeuralNetworksModel_free(Model* model);
int ANeuralNetworksCompilation_create(Model* model, Compilation** compilation);
int ANeuralNetworksCompilation_finish(Compilation* compilation);
void ANeuralNetworksCompilation_free(Compilation* compilation);
int ANeuralNetworksExecution_create(Compilation* compilation, Execution** execution);
int ANeuralNetworksExecution_setInput(Execution* execution, int32_t index, const OperandType* type,
                                      const void* buffer, size_t length);
int ANeuralNetworksExecution_setOutput(Execution* execution, int32_t index, const OperandType* type,
                                       void* buffer, size_t length);
int ANeuralNetworksExecution_startCompute(Execution* execution, Event** event);
void ANeuralNetworksExecution_free(Execution* execution);
int ANeuralNetworksEvent_wait(Event* event);
void ANeuralNetworksEvent_free(Event* event);

// Level 28.
int ANeuralNetworksModel_relaxComputationFloat32toFloat16(Model* model, bool allow);

// Level 29.
int ANeuralNetworks_getDeviceCount(uint32_t* count);
int ANeuralNetworks_getDevice(uint32_t index, Device** device);
int ANeuralNetworksDevice_getName(const Device* device, const char** name);
int ANeuralNetworksDevice_getType(const Device* device, int32_t* type);
int ANeuralNetworksDevice_getFeatureLevel(const Device* device, int64_t* level);
int ANeuralNetworksModel_getSupportedOperationsForDevices(const Model* model,
                                                          const Device* const* devices,
                                                          uint32_t count, bool* supported);
int ANeuralNetworksCompilation_createForDevices(Model* model, const Device* const* devices,
                                                uint32_t count, Compilation** compilation);
int ANeuralNetworksExecution_compute(Execution* execution);
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)

}  // namespace nnapi_double
