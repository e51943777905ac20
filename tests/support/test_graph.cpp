#include "support/test_graph.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference_backend.h"
#include "base/convert.h"
#include "engine/program_cache.h"
#include "ir/text.h"
#include "runtime/session.h"

namespace linnet::testing {
namespace {

std::vector<TensorView> views_of(const std::vector<Tensor>& tensors) {
  return {tensors.begin(), tensors.end()};
}

std::shared_ptr<const Program> compile_recipe(const Recipe& recipe, const Backend& backend,
                                              const OpSet& ops = standard_ops()) {
  TestGraph test(ops);
  recipe(test);
  return compile(std::move(test.graph()), backend);
}

class RecipeSource : public ModelSource {
 public:
  explicit RecipeSource(const Recipe& recipe) : recipe_(recipe) {}

  std::string name() const override { return "the recipe"; }

  ImportedModel import(const ImportRequest& request) const override {
    TestGraph test(request.ops);
    recipe_(test);
    return {.graph = std::move(test.graph())};
  }

 private:
  const Recipe& recipe_;
};

// With a cap, the kernels are built around blocks from a file, as they are from the cache.
std::shared_ptr<const Program> compile_through_file(const Recipe& recipe, const Backend& backend) {
  const RecipeSource source(recipe);
  return ProgramCache(source, backend, {.max_weight_bytes = 32 << 10}, Tiling::kOn, nullptr, 1)
      .compile({standard_ops()})
      .program;
}

}  // namespace

Dim TestGraph::size(const std::string& name) {
  if (!sizes_.contains(name)) sizes_.emplace(name, graph_.symbols().add_size(name));
  return sizes_.at(name);
}

Value* TestGraph::input(const Dims& shape) {
  return graph_.add_input("input" + std::to_string(graph_.inputs().size()), DType::kF32, shape);
}

Value* TestGraph::weights(const Shape& shape, float deviation) {
  return builder_.constant(random_tensor(shape, random_, deviation));
}

Value* TestGraph::op(std::string_view name, const Values& inputs, const Attributes& attributes) {
  builder_.set_name("node" + std::to_string(nodes_));
  return builder_.add_source(graph_.ops().get(name),
                             {.inputs = inputs, .attributes = attributes, .index = nodes_++})[0];
}

void TestGraph::output(Value* value) {
  graph_.add_output("output" + std::to_string(graph_.outputs().size()), value);
}

Value* TestGraph::conv(Value* x, int64_t channels, int64_t taps, int64_t dilation) {
  const int64_t depth = x->shape[1].evaluate({});
  const int64_t reach = (taps - 1) * dilation;
  const float deviation = 1 / std::sqrt(static_cast<float>(depth * taps));
  return op("Conv", {x, weights({channels, depth, taps}, deviation), weights({channels})},
            {{"dilations", Dims{dilation}}, {"pads", Dims{reach / 2, reach - reach / 2}}});
}

Value* TestGraph::slice(Value* x, int64_t axis, const Dim& start, const Dim& end, int64_t step) {
  return op(
      "Slice", {x},
      {{"starts", Dims{start}}, {"ends", Dims{end}}, {"axes", Dims{axis}}, {"steps", Dims{step}}});
}

std::vector<Tensor> TestGraph::random_inputs(const Sizes& sizes) const {
  std::vector<int64_t> symbols(graph_.symbols().size());
  for (const auto& [name, symbol] : sizes_) symbols[*symbol.as_symbol()] = sizes.at(name);
  std::mt19937 random(2);
  std::vector<Tensor> inputs;
  for (const Value* input : graph_.inputs()) {
    Shape shape;
    for (const Dim& size : input->shape) shape.push_back(size.evaluate(symbols));
    inputs.push_back(random_tensor(shape, random));
  }
  return inputs;
}

Tensor random_tensor(const Shape& shape, std::mt19937& random, float deviation) {
  Tensor tensor(DType::kF32, shape);
  std::normal_distribution<float> normal(0, deviation);
  for (float& element : tensor.span<float>()) element = normal(random);
  return tensor;
}

double worst_error(const TensorView& actual, const TensorView& expected) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (actual.dtype != expected.dtype || actual.shape != expected.shape) return kInfinity;
  std::vector<double> got(expected.elements());
  std::vector<double> wanted(expected.elements());
  convert(actual.dtype, actual.data, 1, DType::kF64, got.data(), actual.elements());
  convert(expected.dtype, expected.data, 1, DType::kF64, wanted.data(), expected.elements());
  double worst = 0;
  double squares = 0;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (std::isfinite(got[i]) && std::isfinite(wanted[i])) {
      worst = std::max(worst, std::abs(got[i] - wanted[i]));
      squares += wanted[i] * wanted[i];
    } else if (got[i] != wanted[i] && !(std::isnan(got[i]) && std::isnan(wanted[i]))) {
      return kInfinity;
    }
  }
  // A few elements that happen to be near zero say nothing of the size of the terms summed.
  return worst / std::sqrt((squares + 1) / static_cast<double>(wanted.size() + 1));
}

OpSet without(std::string_view name, Preservation preservation) {
  OpSet ops = standard_ops();
  for (OpDef& op : ops.all()) {
    if (op.name == name) op.profile.preservation_classes.remove(preservation);
  }
  return ops;
}

void expect_cpu_matches_reference(const Recipe& recipe, const std::vector<Sizes>& runs,
                                  double tolerance) {
  static ThreadPool one_thread(1);
  static ThreadPool three_threads(3);
  TestGraph test;
  recipe(test);
  Session reference(compile_recipe(recipe, *make_reference_backend()), one_thread);
  std::vector<std::vector<Tensor>> inputs;
  std::vector<std::vector<Tensor>> expected(runs.size());
  for (size_t run = 0; run < runs.size(); ++run) {
    inputs.push_back(test.random_inputs(runs[run]));
    for (const TensorView& output : reference.run(views_of(inputs.back()))) {
      expected[run].push_back(Tensor::copy_of(output));
    }
  }

  for (const kernels::Isa isa : kernels::supported_isas()) {
    const auto backend = make_cpu_backend(isa);
    const auto program = compile_recipe(recipe, *backend);
    for (ThreadPool* pool : {&one_thread, &three_threads}) {
      const bool is_from_file = isa == kernels::default_isa() && pool == &one_thread;
      Session session(is_from_file ? compile_through_file(recipe, *backend) : program, *pool);
      for (size_t run = 0; run < runs.size(); ++run) {
        const auto outputs = session.run(views_of(inputs[run]));
        for (size_t i = 0; i < outputs.size(); ++i) {
          ASSERT_LE(worst_error(outputs[i], expected[run][i]), tolerance)
              << "output " << i << " on " << kernels::name_of(isa) << " with " << pool->size()
              << " threads, at " << ::testing::PrintToString(runs[run]) << ", of\n"
              << to_text(test.graph());
        }
      }
    }
  }
}

std::vector<TraceEvent> expect_matches_reference(const Backend& backend, const Recipe& recipe,
                                                 const std::vector<Sizes>& runs, double tolerance) {
  ThreadPool pool(1);
  TestGraph test;
  recipe(test);
  Session reference(compile_recipe(recipe, *make_reference_backend()), pool);
  Session session(compile_recipe(recipe, backend), pool);
  Trace trace;
  for (const Sizes& sizes : runs) {
    const std::vector<Tensor> inputs = test.random_inputs(sizes);
    const auto expected = reference.run(views_of(inputs));
    // A trace waits after each step, which would hide a race between two.
    for (Trace* const tracing : {static_cast<Trace*>(nullptr), &trace}) {
      const auto outputs = session.run(views_of(inputs), {.trace = tracing});
      for (size_t i = 0; i < outputs.size(); ++i) {
        EXPECT_LE(worst_error(outputs[i], expected[i]), tolerance)
            << "output " << i << " on " << backend.name() << ", at "
            << ::testing::PrintToString(sizes);
      }
    }
  }
  return trace.events;
}

std::vector<std::string> optimized_ops(const Recipe& recipe, const OpSet& ops) {
  TestGraph test(ops);
  recipe(test);
  optimize(test.graph(), *make_cpu_backend(kernels::Isa::kScalar));
  std::vector<std::string> summaries;
  for (const Node* node : test.graph().nodes()) {
    if (!node->has(Structure::kReshape)) summaries.push_back(op_summary(*node));
  }
  return summaries;
}

std::vector<std::string> kernels_used(const Recipe& recipe, const Sizes& sizes, const OpSet& ops) {
  TestGraph test(ops);
  recipe(test);
  const std::vector<Tensor> inputs = test.random_inputs(sizes);
  ThreadPool pool(1);
  Session session(compile_recipe(recipe, *make_cpu_backend(kernels::default_isa()), ops), pool);
  Trace trace;
  session.run(views_of(inputs), {.trace = &trace});
  std::vector<std::string> names;
  for (const TraceEvent& event : trace.events) names.push_back(event.kernel);
  return names;
}

}  // namespace linnet::testing
