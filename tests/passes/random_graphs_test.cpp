// All the passes together must keep the meaning of graphs that nobody thought of.
#include <gtest/gtest.h>

#include <algorithm>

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

TEST(RandomGraphs, TheCpuAgreesWithTheReference) {
  for (unsigned seed = 0; seed < 200 && !HasFailure(); ++seed) {
    expect_cpu_matches_reference([seed](TestGraph& g) { RandomGraph(g, seed); },
                                 {{{"batch", 1}, {"time", 1}}, {{"batch", 2}, {"time", 19}}}, 5e-4);
  }
}

}  // namespace
}  // namespace linnet::testing
