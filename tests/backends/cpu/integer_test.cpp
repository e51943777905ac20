// Layers on 8-bit codes: every set of routines against the plain loops, bit for bit, and the
// rewritten graph against the one that the model states.
#include <gmock/gmock.h>

#include <cmath>

#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/integer_kernels.h"
#include "base/convert.h"
#include "engine/compile.h"
#include "runtime/loop_kernel.h"
#include "runtime/session.h"
#include "support/test_graph.h"

namespace linnet::testing {
namespace {

using kernels::integer::Routines;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::IsSupersetOf;
using ::testing::Not;

// The CPU backend with other routines. With none, all but its Regions run on their plain loops.
class WithRoutines : public Backend {
 public:
  explicit WithRoutines(const Routines* routines) : routines_(routines) {}

  std::string_view name() const override { return "test"; }
  const FusionLimits* fusion_limits() const override { return cpu_->fusion_limits(); }
  std::string refusal(const Node& node) const override { return cpu_->refusal(node); }

  CompiledKernel compile(std::span<Node* const> nodes, WeightStore& weights) const override {
    const Node& node = *nodes.front();
    if (node.region) return cpu_->compile(nodes, weights);
    auto kernel =
        routines_ != nullptr ? cpu::lower_integer(node, *routines_, weights) : std::nullopt;
    return kernel ? std::move(*kernel) : compile_loop(node);
  }

 private:
  std::unique_ptr<Backend> cpu_ = make_cpu_backend(kernels::default_isa());
  const Routines* routines_;
};

void expect_kernels_match_loops(const Recipe& recipe, const std::vector<Sizes>& runs) {
  static ThreadPool one_thread(1);
  static ThreadPool three_threads(3);
  const auto program_for = [&](const Routines* routines) {
    TestGraph test;
    recipe(test);
    return compile(std::move(test.graph()), WithRoutines(routines));
  };
  TestGraph test;
  recipe(test);
  Session loops(program_for(nullptr), one_thread);
  for (const Sizes& sizes : runs) {
    const std::vector<Tensor> inputs = test.random_inputs(sizes);
    const std::vector<TensorView> views(inputs.begin(), inputs.end());
    const auto expected = loops.run(views);
    for (const Routines& routines : kernels::integer::routines_within(kernels::default_isa())) {
      const auto program = program_for(&routines);
      for (ThreadPool* pool : {&one_thread, &three_threads}) {
        Session session(program, *pool);
        session.run(views);
        const int64_t allocations = session.allocations();
        const auto outputs = session.run(views);
        EXPECT_EQ(session.allocations(), allocations);
        for (size_t i = 0; i < outputs.size(); ++i) {
          ASSERT_EQ(worst_error(outputs[i], expected[i]), 0)
              << "output " << i << " with " << routines.name << " on " << pool->size()
              << " threads, at " << ::testing::PrintToString(sizes);
        }
      }
    }
  }
}

// Builds graphs as a quantiser writes them. The scales are powers of two unless a test says
// otherwise, so that the reference rounds just as the integer layers do, ties included.
class Quantized {
 public:
  explicit Quantized(TestGraph& g, DType codes = DType::kU8) : g_(g), codes_(codes) {}

  // `zero` is an unsigned code.
  Value* codes(Value* reals, float scale, int zero) {
    return g_.op("QuantizeLinear", {reals, g_.number(scale), zero_point(zero)});
  }

  Value* rounded(Value* reals, float scale = 1.0F / 32, int zero = 121) {
    return g_.op("DequantizeLinear",
                 {codes(reals, scale, zero), g_.number(scale), zero_point(zero)});
  }

  Value* input(const Dims& shape) { return rounded(g_.input(shape)); }

  template <typename Make>
  Value* constant(DType dtype, const Shape& shape, const Make& make) {
    std::vector<double> numbers(shape.elements());
    for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = make(i);
    const Tensor tensor(dtype, shape);
    convert(DType::kF64, numbers.data(), 1, dtype, tensor.data, tensor.elements());
    return g_.graph().add_constant(Constant(tensor));
  }

  Value* random(DType dtype, const Shape& shape, int low, int high) {
    return constant(dtype, shape,
                    [&](size_t) { return std::uniform_int_distribution(low, high)(random_); });
  }

  // Unsigned ones have zero points that take them beyond int8.
  Value* weights(const Shape& shape, DType dtype = DType::kI8, int64_t axis = 0) {
    const int exponent = -6 - std::ilogb(shape.elements() / shape[axis]) / 2;
    Value* scales = constant(DType::kF32, {shape[axis]}, [&](size_t i) {
      return std::ldexp(1.0, exponent - static_cast<int>(i % 3));
    });
    const bool is_signed = dtype == DType::kI8;
    return g_.op("DequantizeLinear",
                 {is_signed ? random(dtype, shape, -128, 127) : random(dtype, shape, 0, 255),
                  scales, is_signed ? nullptr : random(dtype, {shape[axis]}, 100, 150)},
                 {{"axis", axis}});
  }

  Value* bias(int64_t channels) {
    return constant(DType::kF32, {channels},
                    [&](size_t) { return std::uniform_int_distribution(-64, 64)(random_) / 64.0; });
  }

  Value* conv(Value* x, const Shape& filter, const Attributes& attributes = {},
              DType dtype = DType::kI8) {
    return g_.op("Conv", {x, weights(filter, dtype), bias(filter[0])}, attributes);
  }

 private:
  Value* zero_point(int zero) {
    return constant(codes_, {}, [&](size_t) { return zero - (codes_ == DType::kI8 ? 128 : 0); });
  }

  TestGraph& g_;
  DType codes_;
  std::mt19937 random_{3};
};

const Attributes kSame = {{"pads", Dims{1, 1, 1, 1}}};

Attributes with(Attributes attributes, std::string_view name, Attribute value) {
  attributes.set(name, std::move(value));
  return attributes;
}

void check(const Recipe& recipe, const std::vector<Sizes>& runs) {
  EXPECT_THAT(kernels_used(recipe, runs.back()), Not(Contains("loop")));
  expect_kernels_match_loops(recipe, runs);
  expect_cpu_matches_reference(recipe, runs, 0);
}

struct ConvCase {
  int64_t channels;
  Shape filter;
  Attributes attributes;
  DType weights = DType::kI8;
};

void check_convolutions(const std::vector<ConvCase>& cases, const std::string& kernel) {
  for (const ConvCase& each : cases) {
    SCOPED_TRACE(each.filter.to_string());
    const Recipe recipe = [&](TestGraph& g) {
      Quantized q(g);
      Dims shape = {g.size("batch"), each.channels, g.size("height"), g.size("width")};
      shape.resize(each.filter.rank());
      Value* x = q.input(shape);
      const auto conv = [&] { return q.conv(x, each.filter, each.attributes, each.weights); };
      g.output(q.rounded(conv(), 1.0F / 64, 77));
      g.output(g.op("Relu", {conv()}));
    };
    const std::vector<Sizes> runs = {{{"batch", 2}, {"height", 7}, {"width", 5}},
                                     {{"batch", 1}, {"height", 29}, {"width", 24}}};
    EXPECT_THAT(kernels_used(recipe, runs[0]), Contains(kernel));
    check(recipe, runs);
  }
}

TEST(IntegerLayers, Convolutions) {
  const Attributes strided = {{"strides", Dims{2, 2}}};
  check_convolutions(
      {{3, {24, 3, 7, 7}, with(strided, "pads", Dims{3, 3, 3, 3})},
       {1, {1, 1, 2, 3}, with(strided, "auto_pad", "SAME_LOWER")},
       {16, {97, 16, 1, 1}},
       {33, {40, 33, 1, 1}, {}, DType::kU8},
       {12, {64, 12, 1, 1}, strided},
       {8, {17, 8, 3, 2}},
       {5, {9, 5, 1, 1}, {{"pads", Dims{4, 0, 0, 9}}}},
       {6, {20, 6, 3, 3}, with(kSame, "dilations", Dims{3, 2})},
       {14, {42, 7, 3, 3}, with(kSame, "group", int64_t{2})},
       {24, {24, 4, 3, 3}, with(kSame, "group", int64_t{6})},
       {10, {30, 1, 3, 3}, with(kSame, "group", int64_t{10})},
       {7, {35, 7, 5}, {{"pads", Dims{4, 1}}, {"strides", Dims{2}}, {"dilations", Dims{2}}}}},
      "int8 gemm");
}

TEST(IntegerLayers, DepthwiseFilters) {
  const auto filter = [](int64_t channels, Shape taps, const Attributes& attributes,
                         DType dtype = DType::kI8) {
    Shape shape = {channels, 1};
    for (const int64_t size : taps) shape.push_back(size);
    return ConvCase{channels, shape, with(attributes, "group", channels), dtype};
  };
  check_convolutions({filter(80, {3, 3}, kSame), filter(3, {3, 3}, kSame, DType::kU8),
                      filter(32, {3, 3}, kSame), filter(16, {3, 3}, {}),
                      filter(40, {5, 5}, {{"strides", Dims{2, 2}}, {"auto_pad", "SAME_UPPER"}}),
                      filter(64, {2, 3}, with(kSame, "dilations", Dims{2, 2})),
                      filter(21, {1, 1}, {}), filter(70, {7}, {{"pads", Dims{3, 3}}})},
                     "int8 depthwise");
}

TEST(IntegerLayers, WinogradIsExact) {
  // Large images take tiles of six points, and small ones tiles of four where they take any.
  for (const auto& [side, channels, columns] :
       {std::tuple{45, 49, 70}, std::tuple{4, 96, 64}, std::tuple{6, 64, 24}}) {
    check(
        [&](TestGraph& g) {
          Quantized q(g);
          Value* x = q.input({g.size("batch"), channels, side, side + 2});
          g.output(q.rounded(q.conv(x, {columns, channels, 3, 3}, kSame)));
          g.output(q.conv(x, {columns, channels, 3, 3}, {{"pads", Dims{0, 2, 1, 0}}}));
        },
        {{{"batch", 2}}});
  }
  const Recipe large = [](TestGraph& g) {
    Quantized q(g);
    g.output(q.conv(q.input({1, 64, 56, 56}), {64, 64, 3, 3}, kSame));
  };
  EXPECT_THAT(kernels_used(large, {}), Contains("int8 winograd"));
}

// Inputs and weights all lie at the ends of their ranges. With 227 channels the sums just fit
// Winograd's larger tiles, and with 228 they do not.
TEST(IntegerLayers, NoSumSaturates) {
  for (const int64_t channels : {227, 228}) {
    const Recipe recipe = [&](TestGraph& g) {
      Quantized q(g);
      const auto extreme = [&](const Shape& shape) {
        const int64_t depth = shape.elements(1, shape.rank());
        return q.constant(DType::kI8, shape, [&](int64_t i) {
          return i / depth % 4 == 0 || (i / depth % 4 == 1 && i % 2 == 0) ? -128 : 127;
        });
      };
      // Each pixel is all 0 or all 255, and so are the whole first and last images.
      Value* noise = g.op("Mul", {g.input({3, 1, 12, 12}), g.number(1e6)});
      Value* push = q.constant(DType::kF32, {3, channels, 1, 1}, [&](int64_t i) {
        const int64_t image = i / channels;
        return 1e9 * static_cast<double>(image - 1);
      });
      Value* x = q.codes(g.op("Add", {noise, push}), 1, 0);
      g.output(g.op("ConvInteger", {x, extreme({16, channels, 3, 3})}, kSame));
      g.output(g.op("ConvInteger", {x, extreme({8, channels, 2, 2})}));
      g.output(g.op("ConvInteger", {x, extreme({channels, 1, 3, 3})}, {{"group", channels}}));
    };
    EXPECT_THAT(optimized_ops(recipe), Contains("linnet.IntegerConv").Times(3));
    expect_kernels_match_loops(recipe, {{}});
    expect_cpu_matches_reference(recipe, {{}}, 0);
  }
}

// Pairs that add up to 128 just fit the 16 bits of x86's product of bytes, and one of 129 does not.
TEST(IntegerLayers, PairsOfWeightsAtTheLimit) {
  const Recipe recipe = [](TestGraph& g) {
    Quantized q(g);
    Value* x = q.codes(g.op("Mul", {g.input({1, 22, 9, 11}), g.number(1e3)}), 1, 200);
    for (const int excess : {0, 1, -1}) {
      for (const Shape& shape : {Shape{75, 22, 1, 1}, Shape{9, 22, 2, 1}}) {
        const int64_t taps = shape[2];
        Value* weights = q.constant(DType::kI8, shape, [&](int64_t i) {
          const int64_t channel = i / taps;
          const int64_t first = 2 + channel / 2 % 125;
          const int64_t sign = channel / 2 % 2 == 0 ? 1 : -1;
          const int64_t more = channel / 2 == (excess > 0 ? 40 : 41) ? excess : 0;
          return static_cast<double>(channel % 2 == 0 ? sign * first + more : sign * (128 - first));
        });
        g.output(g.op("ConvInteger", {x, weights}));
      }
    }
  };
  expect_kernels_match_loops(recipe, {{}});
  expect_cpu_matches_reference(recipe, {{}}, 0);
}

TEST(IntegerLayers, MatrixProducts) {
  for (const DType codes : {DType::kU8, DType::kI8}) {
    check(
        [&](TestGraph& g) {
          Quantized q(g, codes);
          Value* x = q.input({g.size("rows"), 70});
          Value* hidden = q.rounded(g.op("Gemm", {x, q.weights({200, 70}), q.bias(200)},
                                         {{"transB", int64_t{1}}, {"alpha", 0.5F}}));
          Value* back = q.rounded(g.op("MatMul", {hidden, q.weights({200, 70}, DType::kU8, 1)}));
          g.output(q.codes(g.op("Add", {x, back}), 1.0F / 16, 130));
          g.output(
              g.op("MatMul", {q.input({2, g.size("rows"), 8}), q.weights({8, 3}, DType::kI8, 1)}));
          g.output(g.op("MatMul", {q.input({5}), q.weights({5, 33}, DType::kI8, 1)}));
        },
        {{{"rows", 0}}, {{"rows", 1}}, {{"rows", 4}}, {{"rows", 11}}, {{"rows", 301}}});
  }
}

// The blocks of an EfficientNet and a feature pyramid.
void network(TestGraph& g, DType codes, float scale) {
  Quantized q(g, codes);
  const auto rounded = [&](Value* x, int zero = 100) { return q.rounded(x, scale, zero); };
  const auto silu = [&](Value* x) {
    return rounded(g.op("Mul", {x, q.rounded(g.op("Sigmoid", {x}), 1.0F / 256, 0)}), 20);
  };
  Value* x = q.input({g.size("batch"), 3, g.size("side"), 20});
  x = rounded(g.op("Clip", {q.conv(x, {24, 3, 3, 3}, kSame), g.number(0), g.number(1.5)}), 9);
  x = rounded(
      g.op("MaxPool", {x}, with(with(kSame, "kernel_shape", Dims{3, 3}), "strides", Dims{2, 2})),
      9);
  Value* y = silu(rounded(q.conv(x, {72, 24, 1, 1})));
  y = rounded(
      g.op("HardSwish", {rounded(q.conv(y, {72, 1, 3, 3}, with(kSame, "group", int64_t{72})))}));
  Value* gate = rounded(g.op("GlobalAveragePool", {y}));
  gate = q.rounded(g.op("Sigmoid", {rounded(q.conv(gate, {72, 72, 1, 1}))}), 1.0F / 256, 0);
  y = rounded(q.conv(rounded(g.op("Mul", {y, gate})), {24, 72, 1, 1}));
  x = rounded(g.op("Relu", {g.op("Add", {y, x})}), 3);
  Value* small =
      rounded(g.op("AveragePool", {x}, {{"kernel_shape", Dims{2, 2}}, {"strides", Dims{2, 2}}}));
  Value* large = g.op("Resize", {small}, {{"sizes", x->shape}});
  Value* map = rounded(q.conv(x, {1, 24, 1, 1}));
  Value* masked = q.rounded(g.op("Sub", {rounded(g.op("Mul", {map, x})), large}), 2 * scale, 140);
  g.output(rounded(
      q.conv(rounded(g.op("Concat", {masked, large, x}, {{"axis", int64_t{1}}})), {5, 72, 1, 1})));
}

TEST(IntegerLayers, CodesStayBytesFromEndToEnd) {
  const std::vector<Sizes> runs = {{{"batch", 2}, {"side", 4}}, {{"batch", 1}, {"side", 127}}};
  for (const DType codes : {DType::kU8, DType::kI8}) {
    const Recipe recipe = [&](TestGraph& g) { network(g, codes, 1.0F / 32); };
    check(recipe, runs);
    const std::vector<std::string> ops = optimized_ops(recipe);
    EXPECT_EQ(std::ranges::count(ops, "linnet.Quantize"), 1);
    EXPECT_EQ(std::ranges::count(ops, "linnet.Dequantize"), 1);
    EXPECT_EQ(std::ranges::count(ops, "linnet.IntegerAdd"), 1) << "the residual is fused";
    EXPECT_THAT(ops, IsSupersetOf({"linnet.IntegerMul", "linnet.IntegerMean"}));
  }
  expect_kernels_match_loops([](TestGraph& g) { network(g, DType::kU8, 0.0371F); }, runs);
}

TEST(IntegerLayers, PoolsAndPadding) {
  const Attributes window = {{"kernel_shape", Dims{3, 2}},
                             {"strides", Dims{2, 1}},
                             {"pads", Dims{2, 1, 0, 1}},
                             {"ceil_mode", int64_t{1}}};
  const Recipe recipe = [&](TestGraph& g) {
    Quantized q(g, DType::kI8);
    Value* x = q.rounded(q.conv(q.input({2, 4, g.size("side"), g.size("side")}), {70, 4, 1, 1}));
    g.output(g.op("MaxPool", {x}, window));
    g.output(g.op("MaxPool", {g.op("Neg", {x})}, window));
    g.output(g.op("Tanh", {g.op("Pad", {x}, {{"pads", Dims{0, 1, 2, 0, 0, 0, 1, 3}}})}));
    g.output(g.op("Pad", {x, g.number(0.01F)}, {{"pads", Dims{0, 0, 1, 0, 0, 0, 0, 1}}}));
    g.output(q.rounded(g.op("AveragePool", {x}, window), 0.0123F));
    g.output(q.rounded(g.op("AveragePool", {x}, with(window, "count_include_pad", int64_t{1})),
                       0.0123F));
    for (const Dims& axes : {Dims{1}, Dims{2}, Dims{0, 3}}) {
      g.output(q.rounded(g.op("ReduceMean", {x}, {{"axes", axes}}), 0.0123F));
    }
  };
  const std::vector<Sizes> runs = {{{"side", 1}}, {{"side", 14}}};
  expect_kernels_match_loops(recipe, runs);
  expect_cpu_matches_reference(recipe, runs, 0.0123 * 4);  // one code, where a mean is nearly a tie
}

TEST(IntegerLayers, AValueWithOtherReadersIsStillRight) {
  check(
      [](TestGraph& g) {
        Quantized q(g);
        Value* x = q.input({1, 8, 6, 6});
        Value* sums = q.conv(x, {8, 8, 1, 1});
        Value* first = q.rounded(q.conv(q.rounded(sums), {8, 8, 1, 1}), 1.0F / 4, 9);
        Value* second = q.rounded(first, 1.0F / 64, 200);
        for (Value* value : {sums, first, second, q.rounded(g.op("Add", {first, x}))})
          g.output(value);
      },
      {{}});
}

TEST(IntegerLayers, WeightsAloneChangeNothing) {
  const Recipe recipe = [](TestGraph& g) {
    g.output(g.op("MatMul", {g.input({4, 8}), Quantized(g).weights({8, 8}, DType::kI8, 1)}));
  };
  EXPECT_THAT(optimized_ops(recipe), ElementsAre("MatMul"));
  expect_cpu_matches_reference(recipe, {{}});
}

TEST(IntegerLayers, ScalesAlongTheDepthStayFloats) {
  const Recipe recipe = [](TestGraph& g) {
    Quantized q(g);
    g.output(g.op("MatMul", {q.input({4, 8}), q.weights({8, 8}, DType::kI8, 0)}));
  };
  EXPECT_THAT(optimized_ops(recipe), Contains("MatMul"));
  expect_cpu_matches_reference(recipe, {{}});
}

TEST(IntegerLayers, NeedTheirPreservationClasses) {
  const Recipe recipe = [](TestGraph& g) {
    Quantized q(g);
    g.output(q.conv(q.input({1, 8, 6, 6}), {8, 8, 1, 1}));
  };
  EXPECT_THAT(optimized_ops(recipe), Contains("linnet.IntegerConv"));
  for (const Preservation lacking : {Preservation::kOrder, Preservation::kRepresentation}) {
    EXPECT_THAT(optimized_ops(recipe, without("Conv", lacking)),
                Not(Contains("linnet.IntegerConv")));
  }
}

}  // namespace
}  // namespace linnet::testing
