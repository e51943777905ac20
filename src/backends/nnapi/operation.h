#pragma once

#include <array>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>

#include "backends/nnapi/system.h"
#include "base/tensor.h"

namespace linnet::nnapi {

// What one run of a layer has done.
struct Report {
  std::string_view operation;
  std::string_view device;  // of its last piece; empty if Android chose
  double flops = 0;
  double executed_flops = 0;  // with the zeros that fill its pieces
};

// All of an operation but its tensors. Convolutions are channels-last, and have no padding.
struct Form {
  OperationCode code = OperationCode::kFullyConnected;
  FuseCode activation = FuseCode::kNone;
  bool is_relaxed = false;                  // it may compute in 16 bits
  std::array<int32_t, 2> strides = {1, 1};  // height, then width
  std::array<int32_t, 2> dilations = {1, 1};
  int32_t groups = 1;
};

// float32 tensors, laid out as NNAPI has them.
struct Operands {
  TensorView input;
  TensorView weights;
  TensorView bias;
  TensorView output;
};

// Throws, with ErrorCode::kHardware, if float32 of this shape is too large to be an operand.
void check_size(const Shape& shape);

// One NNAPI operation. A compilation holds for one set of shapes, so it keeps one for each of the
// sets that it has met last. Threads share it. Failures have ErrorCode::kHardware.
class Operation {
 public:
  static constexpr size_t kMaxCompilations = 32;

  struct Constants {
    Tensor weights;
    Tensor bias;
  };

  // Without constants, the weights and the bias are inputs of each run.
  Operation(std::shared_ptr<const System> system, const Form& form,
            std::optional<Constants> constants = std::nullopt);

  bool has_constants() const { return constants_.has_value(); }

  // These read only the shapes. The first asks whether a device supports them, and the second
  // compiles for them.
  void check_support(const Operands& operands) const;
  void prepare(const Operands& operands) const;

  // If it has constants, it reads only the shapes of the weights and the bias.
  void run(const Operands& operands, Report& report) const;

 private:
  struct Compiled;
  struct FreeModel {
    const Api* api;
    void operator()(ModelHandle* model) const { api->free_model(model); }
  };
  using Model = std::unique_ptr<ModelHandle, FreeModel>;

  Model build_model(const Operands& operands) const;
  std::vector<const Device*> devices_for(const Model& model) const;
  std::shared_ptr<const Compiled> compile(const Operands& operands) const;
  std::shared_ptr<const Compiled> find_or_compile(const Operands& operands) const;

  std::shared_ptr<const System> system_;
  Form form_;
  std::optional<Constants> constants_;  // models point into them, so they are freed last
  mutable std::mutex mutex_;
  mutable std::list<std::shared_ptr<const Compiled>> compiled_;  // the last used first
};

}  // namespace linnet::nnapi
