// The little of Android's NeuralNetworks.h that the backend uses, so that no NDK is needed to
// build.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "base/error.h"
#include "base/shared_library.h"

namespace linnet::nnapi {

struct ModelHandle;
struct CompilationHandle;
struct ExecutionHandle;
struct EventHandle;
struct DeviceHandle;

// Feature levels, which at first were numbered as Android's own API.
inline constexpr int64_t kFirstLevel = 27;
inline constexpr int64_t kLevelWithHalves = 28;
inline constexpr int64_t kLevelWithDevices = 29;  // and with dilation and groups

enum class OperandCode : int32_t { kInt32 = 1, kTensorFloat32 = 3, kBool = 6 };

enum class OperationCode : int32_t {
  kConv2d = 3,
  kDepthwiseConv2d = 4,
  kFullyConnected = 9,
  kGroupedConv2d = 55,
};

enum class FuseCode : int32_t { kNone = 0, kRelu = 1, kRelu6 = 3 };

enum class DeviceType : int32_t { kUnknown = 0, kOther = 1, kCpu = 2, kGpu = 3, kAccelerator = 4 };

struct OperandType {
  OperandCode code = OperandCode::kInt32;
  uint32_t rank = 0;
  const uint32_t* dimensions = nullptr;
  float scale = 0;
  int32_t zero_point = 0;
};

// Throws, with ErrorCode::kHardware, unless `result` is that of success.
void check_result(const char* function, int result);

// One of the library's functions, or nothing if the library is too old for it. A call throws if
// the function fails.
template <typename Signature>
class Function;

template <typename Result, typename... Args>
class Function<Result(Args...)> {
 public:
  Function(const SharedLibrary& library, const char* name) : name_(name) {
    try {
      address_ = library.find<Result(Args...)>(name);
    } catch (const Error&) {
      address_ = nullptr;
    }
  }

  bool exists() const { return address_ != nullptr; }

  void operator()(Args... args) const {
    if constexpr (std::is_void_v<Result>) {
      if (exists()) address_(args...);  // these free, and so run in destructors
    } else {
      if (!exists()) fail(ErrorCode::kHardware, "NNAPI's library lacks {}", name_);
      check_result(name_, address_(args...));
    }
  }

 private:
  const char* name_;
  Result (*address_)(Args...) = nullptr;
};

struct Api {
  SharedLibrary library;

  Function<int(ModelHandle**)> create_model{library, "ANeuralNetworksModel_create"};
  Function<int(ModelHandle*, const OperandType*)> add_operand{library,
                                                              "ANeuralNetworksModel_addOperand"};
  // A value of more than 128 bytes is not copied, and must outlive the model.
  Function<int(ModelHandle*, int32_t, const void*, size_t)> set_value{
      library, "ANeuralNetworksModel_setOperandValue"};
  Function<int(ModelHandle*, OperationCode, uint32_t, const uint32_t*, uint32_t, const uint32_t*)>
      add_operation{library, "ANeuralNetworksModel_addOperation"};
  Function<int(ModelHandle*, uint32_t, const uint32_t*, uint32_t, const uint32_t*)> identify_ports{
      library, "ANeuralNetworksModel_identifyInputsAndOutputs"};
  Function<int(ModelHandle*)> finish_model{library, "ANeuralNetworksModel_finish"};
  Function<void(ModelHandle*)> free_model{library, "ANeuralNetworksModel_free"};

  Function<int(ModelHandle*, CompilationHandle**)> create_compilation{
      library, "ANeuralNetworksCompilation_create"};
  Function<int(CompilationHandle*)> finish_compilation{library,
                                                       "ANeuralNetworksCompilation_finish"};
  Function<void(CompilationHandle*)> free_compilation{library, "ANeuralNetworksCompilation_free"};

  Function<int(CompilationHandle*, ExecutionHandle**)> create_execution{
      library, "ANeuralNetworksExecution_create"};
  Function<int(ExecutionHandle*, int32_t, const OperandType*, const void*, size_t)> set_input{
      library, "ANeuralNetworksExecution_setInput"};
  Function<int(ExecutionHandle*, int32_t, const OperandType*, void*, size_t)> set_output{
      library, "ANeuralNetworksExecution_setOutput"};
  Function<int(ExecutionHandle*, EventHandle**)> start_compute{
      library, "ANeuralNetworksExecution_startCompute"};
  Function<void(ExecutionHandle*)> free_execution{library, "ANeuralNetworksExecution_free"};
  Function<int(EventHandle*)> wait{library, "ANeuralNetworksEvent_wait"};
  Function<void(EventHandle*)> free_event{library, "ANeuralNetworksEvent_free"};

  // From kLevelWithHalves.
  Function<int(ModelHandle*, bool)> relax{library,
                                          "ANeuralNetworksModel_relaxComputationFloat32toFloat16"};

  // From kLevelWithDevices.
  Function<int(uint32_t*)> count_devices{library, "ANeuralNetworks_getDeviceCount"};
  Function<int(uint32_t, DeviceHandle**)> get_device{library, "ANeuralNetworks_getDevice"};
  Function<int(const DeviceHandle*, const char**)> get_name{library,
                                                            "ANeuralNetworksDevice_getName"};
  Function<int(const DeviceHandle*, DeviceType*)> get_type{library,
                                                           "ANeuralNetworksDevice_getType"};
  Function<int(const DeviceHandle*, int64_t*)> get_level{library,
                                                         "ANeuralNetworksDevice_getFeatureLevel"};
  Function<int(const ModelHandle*, const DeviceHandle* const*, uint32_t, bool*)> get_support{
      library, "ANeuralNetworksModel_getSupportedOperationsForDevices"};
  Function<int(ModelHandle*, const DeviceHandle* const*, uint32_t, CompilationHandle**)>
      create_compilation_for{library, "ANeuralNetworksCompilation_createForDevices"};
  Function<int(ExecutionHandle*)> compute{library, "ANeuralNetworksExecution_compute"};
};

}  // namespace linnet::nnapi
