// All the passes together must keep the meaning of graphs that nobody thought of.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "backends/cpu/cpu_backend.h"
#include "engine/compile.h"
#include "support/test_graph.h"

namespace linnet::testing {
namespace {

class RandomGraph {
 public:
  RandomGraph(TestGraph& g, unsigned seed) : g_(g), random_(seed) {
    values_ = {g.input({g.size("batch"), 6, g.size("time")}),
               g.input({g.size("batch"), 1, g.size("time")})};
    for (int step = 0; step < 14; ++step) values_.push_back(next(pick()));
    g.output(values_.back());
    g.output(pick());
    g.output(values_[below(std::ssize(values_))]);
  }

 private:
  int64_t below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }

  // Mostly a recent one, so that the graph is deep.
  Value* pick() {
    return values_[values_.size() - 1 - below(std::min<int64_t>(3, std::ssize(values_)))];
  }

  // A value that broadcasts to x.
  Value* partner(Value* x) {
    Values fitting = {g_.number(static_cast<float>(below(3)))};
    if (x->shape[1].is_constant()) fitting.push_back(g_.weights({x->shape[1].evaluate({}), 1}));
    for (Value* other : values_) {
      if (std::ranges::equal(other->shape, x->shape,
                             [](const Dim& a, const Dim& b) { return a == 1 || a == b; })) {
        fitting.push_back(other);
      }
    }
    return fitting[below(std::ssize(fitting))];
  }

  Value* next(Value* x) {
    const int64_t axis = below(3);
    const int64_t choice = below(6);
    switch (below(14)) {
      case 0:
      case 1:
        if (!x->shape[1].is_constant()) return g_.op("Transpose", {x}, {{"perm", Dims{0, 2, 1}}});
        return g_.conv(x, choice < 3 ? 6 : choice * 3, 1 + 2 * axis);
      case 2:
      case 3:
        return g_.op(std::array{"Relu", "LeakyRelu", "Tanh", "Sigmoid", "Neg", "Gelu"}[choice],
                     {x});
      case 4:
      case 5:
        return g_.op(std::array{"Add", "Sub", "Mul"}[axis],
                     choice < 3 ? Values{x, partner(x)} : Values{partner(x), x});
      case 6: {
        Dims order = {0, 1, 2};
        std::ranges::shuffle(order, random_);
        return g_.op("Transpose", {x}, {{"perm", order}});
      }
      case 7:
        return choice < 3 ? g_.slice(x, axis, 0, INT64_MAX, 1 + choice)
                          : g_.slice(x, axis, -1, INT64_MIN, -1);
      case 8:
        return g_.op("Concat", {x, g_.op("Neg", {x})}, {{"axis", axis}});
      case 9: {
        Dims pads(6, 0);
        pads[choice] = 1 + axis;
        return g_.op("Pad", {x}, {{"pads", pads}});
      }
      case 10:
        return g_.op(choice < 3 ? "ReduceMean" : "ReduceMax", {x}, {{"axes", Dims{axis}}});
      case 11:
        return g_.op("Softmax", {x}, {{"axis", axis}});
      case 12:
        return g_.op("Tanh",
                     {g_.op("MatMul", {x, g_.op("Transpose", {x}, {{"perm", Dims{0, 2, 1}}})})});
      default: {
        const Dims& shape = x->shape;
        Value* split = g_.op("Reshape", {x}, {{"shape", Dims{shape[0], shape[1], 1, shape[2]}}});
        Value* repeated = g_.op("Expand", {split}, {{"shape", Dims{1, 1, 2, 1}}});
        return g_.op("Reshape", {g_.op("Abs", {repeated})},
                     {{"shape", Dims{shape[0], 2 * shape[1], shape[2]}}});
      }
    }
  }

  TestGraph& g_;
  std::mt19937 random_;
  Values values_;
};

// Networks on images: windows, residuals, gates, and what changes the layout between them.
class RandomNetwork {
 public:
  RandomNetwork(TestGraph& g, unsigned seed) : g_(g), random_(seed) {
    Value* x = g.input({g.size("batch"), 8, g.size("height"), g.size("width")});
    for (int step = 0; step < 9; ++step) {
      earlier_.push_back(x);
      x = next(x);
    }
    g.output(x);
    if (below(3) == 0) g.output(earlier_[below(std::ssize(earlier_))]);
  }

 private:
  int64_t below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }

  Attributes window(int64_t taps) {
    const int64_t stride = below(4) == 0 ? 2 : 1;
    return {{"kernel_shape", Dims{taps, taps}},
            {"strides", Dims{stride, stride}},
            {"pads", Dims(4, taps / 2)}};
  }

  Value* convolved(Value* x, int64_t groups, int64_t columns) {
    const int64_t taps = 1 + 2 * below(3);
    Attributes attributes = window(taps);
    attributes.set("group", groups);
    const Shape shape = {columns, x->shape[1].evaluate({}) / groups, taps, taps};
    const float deviation = 1 / std::sqrt(static_cast<float>(shape.elements(1, 4)));
    return g_.op("Conv", {x, g_.weights(shape, deviation), g_.weights({columns})}, attributes);
  }

  // The earliest value with the same shape.
  Value* twin(Value* x) { return *std::ranges::find(earlier_, x->shape, &Value::shape); }

  Value* next(Value* x) {
    const int64_t channels = x->shape[1].evaluate({});
    switch (below(13)) {
      case 0:
      case 1:
      case 2:
        return convolved(x, 1 + below(2), 8 + 4 * below(3));
      case 3:
        return convolved(x, channels, channels);
      case 4:
        return g_.op(below(2) == 0 ? "MaxPool" : "AveragePool", {x}, window(3));
      case 5:
        return g_.op(std::array{"Relu", "HardSwish", "Gelu"}[below(3)], {x});
      case 6:
        return g_.op("Clip", {x, g_.number(-0.5F), g_.number(1)});
      case 7:
        return g_.op("Add", {x, twin(x)});
      case 8:
        return g_.op("Mul",
                     {x, g_.op("Sigmoid", {below(2) == 0 ? x : g_.op("GlobalAveragePool", {x})})});
      case 9:
        return g_.op("Sigmoid", {g_.op("Concat", {g_.op("Neg", {x}), g_.op("Abs", {twin(x)})},
                                       {{"axis", 1 + below(3)}})});
      case 10:
        return g_.op(
            "Add", {g_.op("Mul", {x, g_.weights({channels, 1, 1})}), g_.weights({channels, 1, 1})});
      case 11:
        return g_.op("ConvTranspose", {x, g_.weights({channels, 8, 2, 3})},
                     {{"strides", Dims{2, 1}}});
      default: {
        const Dims& shape = x->shape;
        Value* flat =
            g_.op("Reshape", {x}, {{"shape", Dims{shape[0], shape[1], shape[2] * shape[3]}}});
        return g_.op("Reshape", {g_.op("Tanh", {flat})}, {{"shape", shape}});
      }
    }
  }

  TestGraph& g_;
  std::mt19937 random_;
  Values earlier_;
};

TEST(RandomGraphs, NetworksOnImagesAgreeToo) {
  for (unsigned seed = 0; seed < 150 && !HasFailure(); ++seed) {
    expect_cpu_matches_reference(
        [seed](TestGraph& g) { RandomNetwork(g, seed); },
        {{{"batch", 1}, {"height", 1}, {"width", 2}}, {{"batch", 2}, {"height", 11}, {"width", 9}}},
        1e-4);
  }
}

std::vector<Rewrite> rewrites_of(unsigned seed, const OpSet& ops) {
  TestGraph g(ops);
  seed % 2 == 0 ? static_cast<void>(RandomGraph(g, seed))
                : static_cast<void>(RandomNetwork(g, seed));
  optimize(g.graph(), *make_cpu_backend(kernels::default_isa()));
  return g.graph().rewrites();
}

TEST(RandomGraphs, WithoutAClassNothingThatNeedsItIsApplied) {
  for (const Preservation taken :
       {Preservation::kOrder, Preservation::kRepresentation, Preservation::kRematerialization}) {
    OpSet ops = standard_ops();
    for (OpDef& op : ops.all()) op.profile.preservation_classes.remove(taken);
    const auto relies = [&](const Rewrite& r) { return r.refusal.empty() && r.needed.has(taken); };
    const auto is_stopped = [&](const Rewrite& r) { return r.lacking.has(taken); };
    int64_t before = 0;
    int64_t stopped = 0;
    for (unsigned seed = 0; seed < 40; ++seed) {
      before += std::ranges::count_if(rewrites_of(seed, standard_ops()), relies);
      const std::vector<Rewrite> after = rewrites_of(seed, ops);
      EXPECT_EQ(std::ranges::count_if(after, relies), 0) << name_of(taken) << ", seed " << seed;
      stopped += std::ranges::count_if(after, is_stopped);
    }
    EXPECT_GT(before, 0) << name_of(taken);
    EXPECT_GT(stopped, 0) << name_of(taken);
  }
}

TEST(RandomGraphs, TheCpuAgreesWithTheReference) {
  for (unsigned seed = 0; seed < 200 && !HasFailure(); ++seed) {
    expect_cpu_matches_reference([seed](TestGraph& g) { RandomGraph(g, seed); },
                                 {{{"batch", 1}, {"time", 1}}, {{"batch", 2}, {"time", 19}}}, 5e-4);
  }
}

}  // namespace
}  // namespace linnet::testing
