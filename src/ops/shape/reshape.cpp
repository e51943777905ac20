#include "ops/common/elements.h"
#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

// Whether `entry` is never negative. Ranges cannot show that of a size such as 2*n*n - n, but it is
// so if the input has axes that multiply to it.
bool is_size(const Symbols& symbols, const Dim& entry, const Dims& input) {
  if (symbols.proves_at_least(entry, 0)) return true;
  for (size_t first = 0; first < input.size(); ++first) {
    Dim run = 1;
    for (size_t last = first; last < input.size(); ++last) {
      run = run * input[last];
      if (run == entry) return true;
    }
  }
  return false;
}

// One entry of the requested shape.
struct Entry {
  Dim size;          // 1 where it is inferred
  Dim inferred = 0;  // 1 if the entry is -1, and otherwise 0
};

// For an entry that may be -1, 0 or a size, depending on the run.
Entry undecided_entry(Builder& builder, const Dim& entry, const Dim& meaning_of_zero) {
  builder.require_at_least(entry, -1, "an entry of the new shape is below -1");
  const Symbols& symbols = builder.symbols();
  const Dim absolute = symbols.max(entry, -entry);
  const Dim is_zero = 1 - symbols.min(absolute, 1);
  return {symbols.max(absolute, is_zero * meaning_of_zero), symbols.max(-entry, 0)};
}

Values expand(Builder& builder, const SourceNode& source) {
  Value* input = required_input(source, 0);
  const Dims& requested = source.attributes.dims("shape");
  const bool zero_copies = source.attributes.integer("allowzero", 0) == 0;
  if (requested.size() > kMaxRank) {
    fail(ErrorCode::kNotImplemented, "the new shape has more than {} axes, the limit", kMaxRank);
  }

  // Copied axes stay out of the division that gives the inferred size, since they may be empty.
  Dims uncopied = input->shape;
  Dim divisor = 1;
  Dim inferred_count = 0;
  std::vector<Entry> entries;
  for (size_t axis = 0; axis < requested.size(); ++axis) {
    const Dim& entry = requested[axis];
    const bool can_copy = zero_copies && axis < input->rank();
    if (entry == 0 && zero_copies) {
      if (!can_copy) fail(ErrorCode::kModel, "the 0 at axis {} has no input axis to copy", axis);
      entries.push_back({input->shape[axis]});
      uncopied[axis] = 1;
      continue;
    }
    if (entry == -1) {
      entries.push_back({1, 1});
    } else if (is_size(builder.symbols(), entry, input->shape)) {
      entries.push_back({entry});
    } else {
      entries.push_back(undecided_entry(builder, entry, can_copy ? input->shape[axis] : Dim(0)));
    }
    divisor = divisor * entries.back().size;
    inferred_count = inferred_count + entries.back().inferred;
  }
  builder.require_at_least(1, inferred_count, "the new shape has more than one -1");
  if (divisor == 0 && inferred_count == 1) {
    fail(ErrorCode::kModel, "the -1 in the new shape is ambiguous beside a size of 0");
  }

  Dims shape;
  for (const auto& [size, inferred] : entries) {
    if (inferred == 0) {
      shape.push_back(size);
      continue;
    }
    const Dim rest = divisor == 0 ? Dim(0) : floor_div(product(uncopied), divisor);
    shape.push_back(inferred == 1 ? rest : builder.symbols().max(size - inferred, inferred * rest));
  }
  return {reshape(builder, input, std::move(shape))};
}

void infer(ShapeRule& rule) {
  const Value& input = rule.input(0);
  const Dims& shape = rule.attributes().dims("shape");
  rule.set_output(0, input.dtype, shape);
  rule.require_equal(product(input.shape), product(shape),
                     "the input and the new shape differ in their number of elements");
}

// An axis is carried over if the input has one of its size, with as many elements before it.
Access access(const Node& node, size_t /*input*/, size_t axis) {
  const Dims& from = node.inputs[0]->shape;
  const Dims& to = node.output()->shape;
  const Dim wanted = product(std::span(to).first(axis));
  const std::optional<int64_t> to_row = product(std::span(to).subspan(axis + 1)).constant();
  Access found = Access::whole();
  Dim before = 1;
  for (size_t candidate = 0; candidate < from.size(); before = before * from[candidate++]) {
    if (before != wanted) continue;
    if (from[candidate] == to[axis]) return Access::same(candidate);
    // A position may also split into several, or several may join.
    const std::optional<int64_t> from_row =
        product(std::span(from).subspan(candidate + 1)).constant();
    if (!from_row || !to_row) continue;
    const auto [small, large] = std::minmax(*from_row, *to_row);
    if (small == 0 || large % small != 0) continue;
    found = {.kind = *from_row > *to_row ? Access::Kind::kUpsample : Access::Kind::kWindow,
             .axis = static_cast<int>(candidate),
             .stride = large / small,
             .extent = large / small};
  }
  return found;
}

}  // namespace

void define_reshape(OpSet& ops) {
  ops.add({
      .name = "Reshape",
      .inputs = {2, 2},
      .attributes = {{.name = "shape", .input = 1, .symbolic = true}, {"allowzero"}},
      .profile = reshape_profile("Gives the same elements another shape.", access),
      .expand = expand,
      .infer = infer,
      .run = copy_input,
  });
}

}  // namespace linnet::ops
