// The double must refuse what Android would, or the backend's tests prove little.
#include <gmock/gmock.h>

#include <array>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>
#include <vector>

#include "base/shared_library.h"
#include "double/neural_networks.h"
#include "with_double.h"

namespace nnapi_double {
namespace {

using ::testing::ElementsAre;

// NOLINTBEGIN(readability-identifier-naming, bugprone-macro-parentheses): the names are Android's
#define DOUBLE_FUNCTION(name) \
  decltype(&nnapi_double::name) name = library.find<decltype(nnapi_double::name)>(#name)

struct Functions {
  linnet::SharedLibrary library;
  DOUBLE_FUNCTION(ANeuralNetworksModel_create);
  DOUBLE_FUNCTION(ANeuralNetworksModel_addOperand);
  DOUBLE_FUNCTION(ANeuralNetworksModel_setOperandValue);
  DOUBLE_FUNCTION(ANeuralNetworksModel_addOperation);
  DOUBLE_FUNCTION(ANeuralNetworksModel_identifyInputsAndOutputs);
  DOUBLE_FUNCTION(ANeuralNetworksModel_finish);
  DOUBLE_FUNCTION(ANeuralNetworksModel_free);
  DOUBLE_FUNCTION(ANeuralNetworksCompilation_create);
  DOUBLE_FUNCTION(ANeuralNetworksCompilation_finish);
  DOUBLE_FUNCTION(ANeuralNetworksCompilation_free);
  DOUBLE_FUNCTION(ANeuralNetworksExecution_create);
  DOUBLE_FUNCTION(ANeuralNetworksExecution_setInput);
  DOUBLE_FUNCTION(ANeuralNetworksExecution_setOutput);
  DOUBLE_FUNCTION(ANeuralNetworksExecution_startCompute);
  DOUBLE_FUNCTION(ANeuralNetworksExecution_free);
  DOUBLE_FUNCTION(ANeuralNetworksEvent_wait);
  DOUBLE_FUNCTION(ANeuralNetworksEvent_free);
};
// NOLINTEND(readability-identifier-naming, bugprone-macro-parentheses)

struct Spec {
  int32_t type = kTensorFloat32;
  std::vector<uint32_t> dimensions;
  std::vector<float> floats;
  std::vector<int32_t> integers;
};

Spec integer(int32_t value) { return {kInt32, {}, {}, {value}}; }

// The first operand is the model's input, and the last its output.
struct Draft {
  int32_t operation = 0;
  std::vector<Spec> operands;
};

// A 1 by 2 filter over a 2 by 3 image, with a column of padding on the left, a stride of 2 along
// the width, and ReLU6.
Draft convolution() {
  return {kConv2d,
          {{kTensorFloat32, {1, 2, 3, 1}},
           {kTensorFloat32, {1, 1, 2, 1}, {-1, 2}},
           {kTensorFloat32, {1}, {-2.5F}},
           integer(1),
           integer(0),
           integer(0),
           integer(0),
           integer(2),
           integer(1),
           integer(3),
           {kTensorFloat32, {1, 2, 2, 1}}}};
}

// Its weights are too long to be copied.
Draft dense() {
  return {kFullyConnected,
          {{kTensorFloat32, {1, 40}},
           {kTensorFloat32, {1, 40}, std::vector<float>(40, 1)},
           {kTensorFloat32, {1}, {0}},
           integer(0),
           {kTensorFloat32, {1, 1}}}};
}

class Double : public linnet::testing::WithDouble {
 public:
  Double() { allow_broken_rules(); }
  ~Double() override { clear(); }

 protected:
  void clear() {
    api_->ANeuralNetworksExecution_free(std::exchange(execution_, nullptr));
    api_->ANeuralNetworksCompilation_free(std::exchange(compilation_, nullptr));
    api_->ANeuralNetworksModel_free(std::exchange(model_, nullptr));
  }

  void use_level(int level) {
    clear();
    api_ = open(level);
  }

  // All but the finish. Gives the first failure.
  int write(Draft draft) {
    clear();
    draft_ = std::move(draft);
    api_->ANeuralNetworksModel_create(&model_);
    for (int32_t index = 0; index < std::ssize(draft_.operands); ++index) {
      if (const int result = add(index, draft_.operands[index])) return result;
    }
    std::vector<uint32_t> all(draft_.operands.size());
    std::iota(all.begin(), all.end(), 0);
    const int result = api_->ANeuralNetworksModel_addOperation(
        model_, draft_.operation, all.size() - 1, all.data(), 1, &all.back());
    if (result != kNoError) return result;
    return api_->ANeuralNetworksModel_identifyInputsAndOutputs(model_, 1, all.data(), 1,
                                                               &all.back());
  }

  int build(Draft draft) {
    const int result = write(std::move(draft));
    return result != kNoError ? result : api_->ANeuralNetworksModel_finish(model_);
  }

  void prepare(Draft draft) {
    ASSERT_EQ(build(std::move(draft)), kNoError);
    ASSERT_EQ(api_->ANeuralNetworksCompilation_create(model_, &compilation_), kNoError);
    ASSERT_EQ(api_->ANeuralNetworksCompilation_finish(compilation_), kNoError);
    ASSERT_EQ(api_->ANeuralNetworksExecution_create(compilation_, &execution_), kNoError);
  }

  int set_input(const float* data, size_t count, int32_t index = 0) {
    return api_->ANeuralNetworksExecution_setInput(execution_, index, nullptr, data, 4 * count);
  }
  int set_output(float* data, size_t count) {
    return api_->ANeuralNetworksExecution_setOutput(execution_, 0, nullptr, data, 4 * count);
  }
  int start() { return api_->ANeuralNetworksExecution_startCompute(execution_, &event_); }

  std::unique_ptr<Functions> api_ = open(29);
  Draft draft_;
  Model* model_ = nullptr;
  Compilation* compilation_ = nullptr;
  Execution* execution_ = nullptr;
  Event* event_ = nullptr;

 private:
  static std::unique_ptr<Functions> open(int level) {
    return std::make_unique<Functions>(Functions{{{library(level).c_str()}, "the double"}});
  }

  int add(int32_t index, const Spec& spec) {
    const OperandType type = {spec.type, static_cast<uint32_t>(spec.dimensions.size()),
                              spec.dimensions.empty() ? nullptr : spec.dimensions.data()};
    if (const int result = api_->ANeuralNetworksModel_addOperand(model_, &type)) return result;
    const auto set = [&](const void* data, size_t length) {
      return api_->ANeuralNetworksModel_setOperandValue(model_, index, data, length);
    };
    if (!spec.floats.empty()) return set(spec.floats.data(), 4 * spec.floats.size());
    return spec.integers.empty() ? kNoError : set(spec.integers.data(), spec.type == kBool ? 1 : 4);
  }
};

TEST_F(Double, ComputesTheDocumentedFormulaOnceItIsWaitedFor) {
  prepare(convolution());
  const std::array<float, 6> image = {1, 2, 3, 4, 5, 9};
  std::array<float, 4> result{};
  ASSERT_EQ(set_input(image.data(), 6), kNoError);
  ASSERT_EQ(set_output(result.data(), 4), kNoError);
  ASSERT_EQ(start(), kNoError);
  EXPECT_TRUE(std::isnan(result[0]));
  api_->ANeuralNetworksExecution_free(execution_);
  EXPECT_EQ(logged("must complete before it is freed"), 1);
  ASSERT_EQ(api_->ANeuralNetworksEvent_wait(event_), kNoError);
  api_->ANeuralNetworksEvent_free(event_);
  // The sums are 2 - 2.5, -2 + 6 - 2.5, 8 - 2.5 and -5 + 18 - 2.5.
  EXPECT_THAT(result, ElementsAre(0, 1.5, 5.5, 6));
  EXPECT_EQ(start(), kBadState);
  EXPECT_EQ(set_input(image.data(), 6), kBadState);
}

TEST_F(Double, RefusesBrokenModels) {
  using Operands = std::vector<Spec>;
  const std::vector<std::pair<std::string, std::function<void(Operands&)>>> faults = {
      {"operands of these types", [](Operands& all) { all.erase(all.begin() + 3); }},
      {"operands of these types", [](Operands& all) { all[7].type = kFloat32; }},
      {"operands of these types", [](Operands& all) { all[2].type = kTensorInt32; }},
      {"type is unknown", [](Operands& all) { all[0].type = 99; }},
      {"a scalar has no dimensions", [](Operands& all) { all[3].dimensions = {1}; }},
      {"dimension is unspecified", [](Operands& all) { all[0].dimensions[1] = 0; }},
      {"wrong rank", [](Operands& all) { all[0].dimensions.pop_back(); }},
      {"does not fit the weights", [](Operands& all) { all[0].dimensions[3] = 2; }},
      {"bias has the wrong shape", [](Operands& all) { all[2].dimensions.push_back(1); }},
      {"output has the wrong shape", [](Operands& all) { std::swap(all[7], all[8]); }},
      {"length is not", [](Operands& all) { all[1].floats.pop_back(); }},
      {"just one of", [](Operands& all) { all[2].floats.clear(); }},
      {"just one of", [](Operands& all) { all[0].floats.resize(6); }},
      {"padding must be", [](Operands& all) { all[3] = integer(2); }},
      {"padding must be", [](Operands& all) { all[4] = integer(-1); }},
      {"must be positive", [](Operands& all) { all[7] = integer(0); }},
      {"no such FuseCode", [](Operands& all) { all[9] = integer(4); }},
  };
  for (const auto& [rule, apply] : faults) {
    const int before = logged(rule);
    Draft draft = convolution();
    apply(draft.operands);
    EXPECT_EQ(build(draft), kBadData) << rule;
    EXPECT_EQ(logged(rule), before + 1) << rule;
  }
}

TEST_F(Double, KeepsToItsLevel) {
  Draft dilated = convolution();
  dilated.operands.insert(dilated.operands.end() - 1,
                          {{kBool, {}, {}, {0}}, integer(1), integer(1)});
  EXPECT_EQ(build(dilated), kNoError);
  for (const int level : {27, 28}) {
    use_level(level);
    EXPECT_EQ(build(dilated), kBadData);
    EXPECT_EQ(build(convolution()), kNoError);
    EXPECT_THROW(api_->library.find<void()>("ANeuralNetworksExecution_compute"), linnet::Error);
  }
}

TEST_F(Double, EnforcesTheOrderOfCalls) {
  EXPECT_EQ(api_->ANeuralNetworksModel_finish(nullptr), kUnexpectedNull);
  ASSERT_EQ(write(dense()), kNoError);
  EXPECT_EQ(api_->ANeuralNetworksCompilation_create(model_, &compilation_), kBadState);
  ASSERT_EQ(api_->ANeuralNetworksModel_finish(model_), kNoError);
  EXPECT_EQ(api_->ANeuralNetworksModel_finish(model_), kBadState);
  const OperandType type = {kInt32};
  EXPECT_EQ(api_->ANeuralNetworksModel_addOperand(model_, &type), kBadState);
  ASSERT_EQ(api_->ANeuralNetworksCompilation_create(model_, &compilation_), kNoError);
  EXPECT_EQ(api_->ANeuralNetworksExecution_create(compilation_, &execution_), kBadState);
  ASSERT_EQ(api_->ANeuralNetworksCompilation_finish(compilation_), kNoError);
  EXPECT_EQ(api_->ANeuralNetworksCompilation_finish(compilation_), kBadState);
}

TEST_F(Double, ChecksTheBuffersOfAnExecution) {
  prepare(dense());
  std::array<float, 41> memory{};
  EXPECT_EQ(set_input(memory.data(), 39), kBadData);
  EXPECT_EQ(set_input(memory.data(), 41), kBadData);
  EXPECT_EQ(set_input(memory.data(), 40, 1), kBadData);
  EXPECT_EQ(set_input(nullptr, 40), kUnexpectedNull);
  ASSERT_EQ(set_input(memory.data(), 40), kNoError);
  EXPECT_EQ(start(), kBadData);
  EXPECT_EQ(logged("is not set"), 1);
  ASSERT_EQ(set_output(&memory[39], 1), kNoError);
  EXPECT_EQ(start(), kBadData);
  EXPECT_EQ(logged("overlaps"), 1);
}

TEST_F(Double, EnforcesLifetimes) {
  prepare(dense());
  api_->ANeuralNetworksModel_free(model_);
  api_->ANeuralNetworksCompilation_free(compilation_);
  EXPECT_EQ(logged("must outlive"), 2);

  std::array<float, 41> memory{};
  ASSERT_EQ(set_input(memory.data(), 40), kNoError);
  ASSERT_EQ(set_output(&memory[40], 1), kNoError);
  draft_.operands[1].floats[7] = 2;
  EXPECT_EQ(start(), kBadData);
  EXPECT_EQ(logged("more than 128 bytes"), 1);
  draft_.operands[1].floats[7] = 1;

  Model* const stale = model_;
  clear();
  EXPECT_EQ(api_->ANeuralNetworksModel_finish(stale), kBadData);
}

}  // namespace
}  // namespace nnapi_double
