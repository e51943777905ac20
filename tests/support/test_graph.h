// Builds small graphs from ONNX operators, and runs them on any backend.
#pragma once

#include <functional>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "ir/builder.h"
#include "kernels/isa.h"
#include "ops/registry.h"
#include "runtime/backend.h"

namespace linnet::testing {

class TestGraph {
 public:
  explicit TestGraph(const OpSet& ops = standard_ops()) : graph_(ops), builder_(graph_) {}

  Dim size(const std::string& name);  // the same symbol for the same name
  Value* input(const Dims& shape);    // float32
  Value* weights(const Shape& shape, float deviation = 0.3F);
  Value* number(float value) { return builder_.scalar(DType::kF32, value); }
  Value* op(std::string_view name, const Values& inputs, const Attributes& attributes = {});
  void output(Value* value);

  // With "same" padding, and a bias.
  Value* conv(Value* x, int64_t channels, int64_t taps, int64_t dilation = 1);
  Value* slice(Value* x, int64_t axis, const Dim& start, const Dim& end, int64_t step = 1);

  Graph& graph() { return graph_; }

  // Seeded normal inputs, with these values for the named sizes.
  std::vector<Tensor> random_inputs(const std::map<std::string, int64_t>& sizes) const;

 private:
  Graph graph_;
  Builder builder_;
  std::map<std::string, Dim> sizes_;
  std::mt19937 random_{1};
  int64_t nodes_ = 0;
};

// Adds the same nodes each time that it is called.
using Recipe = std::function<void(TestGraph&)>;
using Sizes = std::map<std::string, int64_t>;

Tensor random_tensor(const Shape& shape, std::mt19937& random, float deviation = 1);

// The largest difference, over the root mean square of `expected`; infinite if shapes differ.
double worst_error(const TensorView& actual, const TensorView& expected);

// Expects the CPU, on every instruction set and on one and three threads, to agree with the
// reference backend at each set of sizes. One session runs them all.
void expect_cpu_matches_reference(const Recipe& recipe, const std::vector<Sizes>& runs,
                                  double tolerance = 2e-5);

// The same for one backend. Gives the events of its runs.
std::vector<TraceEvent> expect_matches_reference(const Backend& backend, const Recipe& recipe,
                                                 const std::vector<Sizes>& runs,
                                                 double tolerance = 2e-5);

// The standard operators, with a class taken from the profile of one.
OpSet without(std::string_view name, Preservation preservation);

// What the optimised graph's nodes compute, leaving out reshapes.
std::vector<std::string> optimized_ops(const Recipe& recipe, const OpSet& ops = standard_ops());

// The kernels that one run on the CPU uses.
std::vector<std::string> kernels_used(const Recipe& recipe, const Sizes& sizes,
                                      const OpSet& ops = standard_ops());

}  // namespace linnet::testing
