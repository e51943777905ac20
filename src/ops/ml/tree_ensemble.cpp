#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <numbers>
#include <utility>

#include "ops/common/elements.h"
#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

// In the order of their numbers in files.
enum class Test : uint8_t { kAtMost, kLess, kAtLeast, kGreater, kEqual, kNotEqual, kMember };
enum class Aggregate : uint8_t { kAverage, kSum, kMin, kMax };
enum class Transform : uint8_t { kNone, kSoftmax, kLogistic, kSoftmaxZero, kProbit };

int64_t checked_index(int64_t index, int64_t count, std::string_view attribute) {
  if (index < 0 || index >= count) {
    fail(ErrorCode::kModel, "'{}' holds {}, but must be from 0 to {}", attribute, index, count - 1);
  }
  return index;
}

template <typename Enum>
Enum enum_of(int64_t number, Enum last, std::string_view attribute) {
  return static_cast<Enum>(checked_index(number, static_cast<int64_t>(last) + 1, attribute));
}

std::vector<double> reals_of(const Attributes& attributes, std::string_view name) {
  const Tensor tensor = attributes.tensor(name).load();
  std::vector<double> reals(tensor.elements());
  convert(tensor.dtype, tensor.data, 1, DType::kF64, reals.data(), tensor.elements());
  return reals;
}

// The inverse of the normal distribution function, by Newton's method on the logarithm of the
// nearer tail. That is concave, so the steps close in from one side.
double probit(double p) {
  constexpr int kSteps = 12;
  const double tail = std::min(p, 1 - p);
  double x = -std::sqrt(-2 * std::log(tail));
  for (int step = 0; step < kSteps && std::isfinite(x); ++step) {
    const double below = std::erfc(-x / std::numbers::sqrt2) / 2;
    const double density = std::exp(-x * x / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
    x -= std::log(below / tail) * below / density;
  }
  return p < 0.5 ? x : -x;
}

void softmax(std::span<double> scores, bool keeps_zeros) {
  constexpr double kZero = 1e-7;
  const double largest = std::ranges::max(scores);
  double sum = 0;
  for (double& score : scores) {
    score = keeps_zeros && std::abs(score) <= kZero ? 0 : std::exp(score - largest);
    sum += score;
  }
  for (double& score : scores)
    score = sum == 0 ? 1.0 / static_cast<double>(scores.size()) : score / sum;
}

class Forest : public AttributeObject {
 public:
  explicit Forest(const Attributes& attributes)
      : targets_(checked_index(attributes.integer("n_targets"), kMaxElements, "n_targets")),
        aggregate_(enum_of(attributes.integer("aggregate_function", 1), Aggregate::kMax,
                           "aggregate_function")),
        transform_(
            enum_of(attributes.integer("post_transform", 0), Transform::kProbit, "post_transform")),
        roots_(attributes.integers("tree_roots")),
        leaf_targets_(attributes.integers("leaf_targetids")),
        leaf_weights_(reals_of(attributes, "leaf_weights")) {
    check_count(leaf_targets_.size(), leaf_weights_.size(), "leaf_targetids");
    for (const int64_t target : leaf_targets_) checked_index(target, targets_, "leaf_targetids");
    read_branches(attributes);
    read_children(attributes, "nodes_falseleafs", "nodes_falsenodeids", 0);
    read_children(attributes, "nodes_trueleafs", "nodes_truenodeids", 1);
    read_members(attributes);
    for (const int64_t root : roots_) checked_index(root, std::ssize(branches_), "tree_roots");
    refuse_cycles();
  }

  int64_t targets() const { return targets_; }
  int64_t features() const { return features_; }  // how many it reads, at least

  // `reached` is working memory, with an element for each target.
  void score(const double* features, std::span<double> scores, std::span<bool> reached) const {
    std::ranges::fill(scores, 0);
    std::ranges::fill(reached, false);
    for (const int64_t root : roots_) {
      const int64_t leaf = leaf_for(root, features);
      const double weight = leaf_weights_[leaf];
      double& score = scores[leaf_targets_[leaf]];
      if (!std::exchange(reached[leaf_targets_[leaf]], true)) {
        score = weight;
      } else if (aggregate_ == Aggregate::kMin || aggregate_ == Aggregate::kMax) {
        score = aggregate_ == Aggregate::kMin ? std::min(score, weight) : std::max(score, weight);
      } else {
        score += weight;
      }
    }
    for (double& score : scores) {
      if (aggregate_ == Aggregate::kAverage) score /= static_cast<double>(roots_.size());
      if (transform_ == Transform::kLogistic) score = 1 / (1 + std::exp(-score));
      if (transform_ == Transform::kProbit) score = probit(score);
    }
    if (transform_ == Transform::kSoftmax || transform_ == Transform::kSoftmaxZero) {
      softmax(scores, transform_ == Transform::kSoftmaxZero);
    }
  }

 private:
  struct Branch {
    int64_t feature = 0;
    double threshold = 0;
    std::array<int64_t, 2> children = {};  // if false and if true; leaf i is ~i
    Test test = Test::kAtMost;
    bool missing_is_true = false;
    size_t members = 0;  // which list of them, for kMember
  };

  std::vector<int64_t> for_each_branch(const Attributes& attributes, std::string_view name) const {
    std::vector<int64_t> entries = attributes.integers(name);
    check_count(entries.size(), branches_.size(), name);
    return entries;
  }

  void read_branches(const Attributes& attributes) {
    const std::vector<double> thresholds = reals_of(attributes, "nodes_splits");
    const std::vector<double> tests = reals_of(attributes, "nodes_modes");
    branches_.resize(thresholds.size());
    check_count(tests.size(), branches_.size(), "nodes_modes");
    const std::vector<int64_t> features = for_each_branch(attributes, "nodes_featureids");
    constexpr std::string_view kMissing = "nodes_missing_value_tracks_true";
    const std::vector<int64_t> missing = attributes.has(kMissing)
                                             ? for_each_branch(attributes, kMissing)
                                             : std::vector<int64_t>(branches_.size());
    for (size_t i = 0; i < branches_.size(); ++i) {
      branches_[i] = {
          .feature = checked_index(features[i], kMaxElements, "nodes_featureids"),
          .threshold = thresholds[i],
          .test = enum_of(read_as<int64_t>(DType::kF64, &tests[i]), Test::kMember, "nodes_modes"),
          .missing_is_true = missing[i] != 0};
      features_ = std::max(features_, features[i] + 1);
    }
  }

  void read_children(const Attributes& attributes, std::string_view flags, std::string_view ids,
                     size_t side) {
    const std::vector<int64_t> are_leaves = for_each_branch(attributes, flags);
    const std::vector<int64_t> children = for_each_branch(attributes, ids);
    for (size_t i = 0; i < branches_.size(); ++i) {
      branches_[i].children[side] =
          are_leaves[i] != 0 ? ~checked_index(children[i], std::ssize(leaf_weights_), ids)
                             : checked_index(children[i], std::ssize(branches_), ids);
    }
  }

  // The lists follow each other, and a NaN ends each.
  void read_members(const Attributes& attributes) {
    std::vector<double> values;
    if (attributes.has("membership_values")) values = reals_of(attributes, "membership_values");
    auto next = values.begin();
    for (Branch& branch : branches_) {
      if (branch.test != Test::kMember) continue;
      if (next == values.end()) fail(ErrorCode::kModel, "'membership_values' has too few lists");
      const auto end = std::find_if(next, values.end(), [](double x) { return std::isnan(x); });
      branch.members = members_.size();
      std::ranges::sort(members_.emplace_back(next, end));
      next = end == values.end() ? end : end + 1;
    }
  }

  // Peels off branches that nothing leads to. What remains lies on a cycle, or below one.
  void refuse_cycles() const {
    std::vector<int64_t> parents(branches_.size());
    for (const Branch& branch : branches_) {
      for (const int64_t child : branch.children) {
        if (child >= 0) ++parents[child];
      }
    }
    std::vector<int64_t> peeled;
    for (int64_t i = 0; i < std::ssize(parents); ++i) {
      if (parents[i] == 0) peeled.push_back(i);
    }
    for (size_t i = 0; i < peeled.size(); ++i) {
      for (const int64_t child : branches_[peeled[i]].children) {
        if (child >= 0 && --parents[child] == 0) peeled.push_back(child);
      }
    }
    if (peeled.size() != branches_.size())
      fail(ErrorCode::kModel, "a tree's branches form a cycle");
  }

  bool passes(const Branch& branch, double x) const {
    if (std::isnan(x)) return branch.missing_is_true;
    switch (branch.test) {
      case Test::kAtMost:
        return x <= branch.threshold;
      case Test::kLess:
        return x < branch.threshold;
      case Test::kAtLeast:
        return x >= branch.threshold;
      case Test::kGreater:
        return x > branch.threshold;
      case Test::kEqual:
        return x == branch.threshold;
      case Test::kNotEqual:
        return x != branch.threshold;
      case Test::kMember:
        break;
    }
    return std::ranges::binary_search(members_[branch.members], x);
  }

  int64_t leaf_for(int64_t node, const double* features) const {
    while (node >= 0) {
      const Branch& branch = branches_[node];
      node = branch.children[passes(branch, features[branch.feature]) ? 1 : 0];
    }
    return ~node;
  }

  int64_t targets_;
  int64_t features_ = 0;
  Aggregate aggregate_;
  Transform transform_;
  std::vector<int64_t> roots_;
  std::vector<int64_t> leaf_targets_;
  std::vector<double> leaf_weights_;
  std::vector<Branch> branches_;
  std::vector<std::vector<double>> members_;  // each sorted
};

constexpr std::string_view kName = "ai.onnx.ml.TreeEnsemble";

Values expand(Builder& builder, const SourceNode& source) {
  return {
      builder.add(kName, source.inputs, {{"forest", std::make_shared<Forest>(source.attributes)}})};
}

void infer(ShapeRule& rule) {
  const auto& forest = rule.attributes().object<Forest>("forest");
  const Dims& shape = rule.input(0).shape;
  if (shape.size() != 2)
    fail(ErrorCode::kModel, "the input must have rank 2, not {}", shape.size());
  rule.require_at_least(shape[1], forest.features(), "the input has too few features");
  rule.set_output(0, input_type(rule, 0, Types::kFloats), {shape[0], forest.targets()});
}

void run(const Call& call) {
  const auto& forest = call.attributes.object<Forest>("forest");
  const Shape& shape = call.input(0).shape;
  const std::span<const double> features = load<double>(call, call.input(0));
  const std::span<double> scores = call.scratch.take<double>(call.output().elements());
  const std::span<bool> reached = call.scratch.take<bool>(forest.targets());
  for (int64_t row = 0; row < shape[0]; ++row) {
    forest.score(features.data() + row * shape[1],
                 scores.subspan(row * forest.targets(), forest.targets()), reached);
  }
  store(scores, call.output());
}

}  // namespace

void define_tree_ensemble(OpSet& ops) {
  ops.add({
      .name = kName,
      .attributes = {{"aggregate_function"},
                     {"leaf_targetids"},
                     {"leaf_weights"},
                     {"membership_values"},
                     {"n_targets"},
                     {"nodes_falseleafs"},
                     {"nodes_falsenodeids"},
                     {"nodes_featureids"},
                     {"nodes_hitrates"},
                     {"nodes_missing_value_tracks_true"},
                     {"nodes_modes"},
                     {"nodes_splits"},
                     {"nodes_trueleafs"},
                     {"nodes_truenodeids"},
                     {"post_transform"},
                     {"tree_roots"},
                     {.name = "forest", .internal = true}},
      .profile = {.possible_primitives = {"tree_walk"},
                  .pipeline = {"find leaves", "aggregate", "transform"},
                  .summary = "Scores each row of features with decision trees."},
      .expand = expand,
      .infer = infer,
      .run = run,
  });
}

}  // namespace linnet::ops
