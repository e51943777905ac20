// Einsum becomes a series of matrix products, with transposes and reshapes between them.
#include <algorithm>
#include <bitset>
#include <limits>

#include "ops/common/expr.h"

namespace linnet::ops {
namespace {

constexpr size_t kMaxOperands = 64;

// Each axis has a label: its letter, or below kMaxRank, its place in the ellipsis.
using Labels = std::string;
using LabelSet = std::bitset<128>;

constexpr std::string_view kEllipsis = "...";

LabelSet set_of(const Labels& labels) {
  LabelSet set;
  for (const char label : labels) set.set(label);
  return set;
}

// Those of `labels` that are in `set`, in their order.
Labels among(Labels labels, const LabelSet& set) {
  std::erase_if(labels, [&](char label) { return !set[label]; });
  return labels;
}

// The ellipsis stands for `ellipsis_rank` axes. They line up at the right, as in broadcasting.
Labels parse_term(std::string_view term, size_t ellipsis_rank) {
  const size_t dots = term.find(kEllipsis);
  Labels labels(term);
  if (dots != std::string_view::npos) labels.erase(dots, kEllipsis.size());
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  if (!std::ranges::all_of(labels, is_letter)) {
    fail(ErrorCode::kModel, "the term '{}' may have only letters and one ellipsis", term);
  }
  if (dots == std::string_view::npos) return labels;
  for (size_t i = 1; i <= ellipsis_rank; ++i)
    labels.insert(dots, 1, static_cast<char>(kMaxRank - i));
  return labels;
}

// A tensor whose axes have labels.
struct Factor {
  const Dim& size(char label) const { return value.size(labels.find(label)); }

  Dims sizes(const Labels& some) const {
    Dims result;
    for (const char label : some) result.push_back(size(label));
    return result;
  }

  // With its axes in the order that they have in `order`, and size 1 for the labels it lacks.
  Expr arranged(const Labels& order) const {
    std::vector<int64_t> permutation;
    Dims shape;
    for (const char label : order) {
      const size_t axis = labels.find(label);
      if (axis != Labels::npos) permutation.push_back(static_cast<int64_t>(axis));
      shape.push_back(axis != Labels::npos ? value.size(axis) : Dim(1));
    }
    return value.transpose(permutation).reshape(shape);
  }

  // Sums over the axes whose labels are not in `kept`.
  Factor keeping(const LabelSet& kept) const {
    Dims axes;
    for (const int64_t axis : all_axes(labels.size())) {
      if (!kept[labels[axis]] && value.size(axis) != 1) axes.emplace_back(axis);
    }
    const Expr sums = axes.empty() ? value : value.apply("ReduceSum", {{"axes", axes}});
    const Labels rest = among(labels, kept);
    return {sums.reshape(sizes(rest)), rest};
  }

  Expr value;
  Labels labels;
};

// Takes the diagonal wherever a label is repeated.
Factor without_repeats(Factor factor) {
  for (size_t second = 1; second < factor.labels.size(); ++second) {
    const char label = factor.labels[second];
    const size_t first = factor.labels.find(label);
    if (first == second) continue;
    const Dim size = factor.value.size(first);
    factor.value.builder().require_equal(size, factor.value.size(second),
                                         "two axes with the same letter differ in size");
    std::vector<int64_t> permutation = all_axes(factor.labels.size());
    for (const size_t axis : {second, first}) {
      permutation.erase(permutation.begin() + static_cast<int64_t>(axis));
      permutation.push_back(static_cast<int64_t>(axis));
      factor.labels.erase(axis, 1);
    }
    const Expr moved = factor.value.transpose(permutation);
    const size_t last = factor.labels.size();
    const Expr flat = moved.reshape(joined(sizes_between(moved->shape, 0, last), {size * size}));
    return without_repeats({flat.slice(last, 0, size, size + 1), factor.labels + label});
  }
  return factor;
}

Factor parse_factor(std::string_view term, const Expr& value) {
  const size_t letters = parse_term(term, 0).size();
  const Labels labels = parse_term(term, value->rank() - std::min(letters, value->rank()));
  if (labels.size() != value->rank()) {
    fail(ErrorCode::kModel, "the term '{}' does not fit an input of rank {}", term, value->rank());
  }
  return {value, labels};
}

// The equation's right side. Without one, it is the ellipsis and the letters that appear once.
Labels output_labels(std::string_view equation, const Labels& all_labels) {
  const LabelSet known = set_of(all_labels);
  size_t ellipsis_rank = 0;
  for (size_t label = 0; label < kMaxRank; ++label) ellipsis_rank += known[label] ? 1 : 0;
  const size_t arrow = equation.find("->");
  if (arrow == std::string_view::npos) {
    Labels labels = parse_term(kEllipsis, ellipsis_rank);
    for (char letter = 'A'; letter <= 'z'; ++letter) {
      if (std::ranges::count(all_labels, letter) == 1) labels += letter;
    }
    return labels;
  }
  Labels labels = parse_term(equation.substr(arrow + 2), ellipsis_rank);
  if (set_of(labels).count() != labels.size() || (set_of(labels) & ~known).any()) {
    fail(ErrorCode::kModel, "the output of '{}' repeats a letter, or has one that no input has",
         equation);
  }
  return labels;
}

// The product of two factors, summed over the labels that are not `needed` later.
Factor contract(Factor a, Factor b, const LabelSet& needed) {
  if (a.value->constant && !b.value->constant) std::swap(a, b);  // weights are packed on the right
  LabelSet shared = set_of(a.labels) & set_of(b.labels);
  for (const char label : among(a.labels, shared & ~needed)) {
    // An axis of size 1 broadcasts, so the other factor can be summed alone.
    if (a.size(label) == 1 || b.size(label) == 1) shared.reset(label);
  }
  a = a.keeping(shared | needed);
  b = b.keeping(shared | needed);
  const Labels batch = among(a.labels, shared & needed);
  const Labels summed = among(a.labels, shared & ~needed);
  const Labels rows = among(a.labels, ~shared);
  const Labels columns = among(b.labels, ~shared);
  if (summed.empty()) {
    const Labels labels = a.labels + columns;
    return {a.arranged(labels) * b.arranged(labels), labels};
  }

  for (const char label : summed) {
    a.value.builder().require_equal(a.size(label), b.size(label),
                                    "two axes with the same letter differ in size");
  }
  const Expr left =
      a.arranged(batch + rows + summed)
          .reshape(joined(a.sizes(batch), {product(a.sizes(rows)), product(a.sizes(summed))}));
  const Expr right =
      b.arranged(batch + summed + columns)
          .reshape(joined(b.sizes(batch), {product(b.sizes(summed)), product(b.sizes(columns))}));
  const Expr result = left.apply("MatMul", right);
  const Dims front = joined(sizes_between(result->shape, 0, batch.size()), a.sizes(rows));
  return {result.reshape(joined(front, b.sizes(columns))), batch + rows + columns};
}

// A guess at the number of elements in the product of two factors.
double result_elements(const Factor& a, const Factor& b, const LabelSet& needed) {
  constexpr int64_t kTypicalSize = 100;
  double elements = 1;
  for (const Dim& size : joined(a.sizes(among(a.labels, needed)),
                                b.sizes(among(b.labels, needed & ~set_of(a.labels))))) {
    elements *= static_cast<double>(size.constant().value_or(kTypicalSize));
  }
  return elements;
}

// Replaces the two factors whose product is smallest by that product.
void contract_cheapest(std::vector<Factor>& factors, const Labels& output) {
  const auto needed_beside = [&](size_t first, size_t second) {
    LabelSet needed = set_of(output);
    for (size_t other = 0; other < factors.size(); ++other) {
      if (other != first && other != second) needed |= set_of(factors[other].labels);
    }
    return needed;
  };
  std::pair<size_t, size_t> best = {0, 1};
  double smallest = std::numeric_limits<double>::infinity();
  for (size_t second = 1; second < factors.size(); ++second) {
    for (size_t first = 0; first < second; ++first) {
      const double elements =
          result_elements(factors[first], factors[second], needed_beside(first, second));
      if (elements < smallest) {
        smallest = elements;
        best = {first, second};
      }
    }
  }
  const auto [first, second] = best;
  factors[first] = contract(factors[first], factors[second], needed_beside(first, second));
  factors.erase(factors.begin() + static_cast<int64_t>(second));
}

Values expand(Builder& builder, const SourceNode& source) {
  if (!source.attributes.has("equation")) fail(ErrorCode::kModel, "'equation' is missing");
  std::string equation(source.attributes.text("equation", ""));
  std::erase(equation, ' ');
  std::string_view terms = std::string_view(equation).substr(0, equation.find("->"));
  if (std::ranges::count(terms, ',') + 1 != std::ssize(source.inputs)) {
    fail(ErrorCode::kModel, "'{}' does not have one term for each of the {} inputs", equation,
         source.inputs.size());
  }

  const Inputs inputs(builder, source);
  const DType dtype = inputs[0]->dtype;
  std::vector<Factor> factors;
  Labels all_labels;
  for (size_t index = 0; index < source.inputs.size(); ++index) {
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(term.size() + 1, terms.size()));
    const Factor factor =
        parse_factor(term, inputs[index].require_type(dtype, "every input").widened());
    all_labels += factor.labels;
    factors.push_back(without_repeats(factor));
  }
  const Labels output = output_labels(equation, all_labels);
  while (factors.size() > 1) contract_cheapest(factors, output);
  return {factors[0].keeping(set_of(output)).arranged(output).cast(dtype)};
}

}  // namespace

void define_einsum(OpSet& ops) {
  ops.add({
      .name = "Einsum",
      .inputs = {1, kMaxOperands},
      .attributes = {{"equation"}},
      .profile = contraction_profile("Sums products of tensors, as an equation directs.", nullptr,
                                     {"packed_gemm", "gemv", "shared_memory_staging"}),
      .expand = expand,
  });
}

}  // namespace linnet::ops
