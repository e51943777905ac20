// Several zero paddings and crops, with reshapes between them, as one pass over the output. Models
// skew a matrix that way to turn relative positions into absolute ones, through tensors that are
// many times the size of what goes in or comes out.
//
// Stage i sees its input as shape `from`, and gives shape `to`, with `before` positions added at
// the start of each axis, or removed if negative. Those three lists hold ranks[i] entries for each
// stage.
#include <algorithm>
#include <cstring>

#include "base/range.h"
#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

struct Axis {
  int64_t from = 1;
  int64_t to = 1;
  int64_t before = 0;

  bool changes() const { return from != to || before != 0; }
};

// An axis that stays as it is joins the one before it, which makes for longer runs.
using Stage = std::vector<Axis>;

std::vector<Stage> stages_of(const Call& call) {
  const std::vector<int64_t> from = call.integers("from");
  const std::vector<int64_t> to = call.integers("to");
  const std::vector<int64_t> before = call.integers("before");
  std::vector<Stage> stages;
  size_t entry = 0;
  for (const int64_t rank : call.integers("ranks")) {
    // No stage is stored, but each must be small enough to count.
    Shape(std::span(to).subspan(entry, rank)).checked_elements();
    Stage& stage = stages.emplace_back(1);
    for (const size_t end = entry + rank; entry < end; ++entry) {
      const Axis axis = {from[entry], to[entry], before[entry]};
      check_pad(axis.before);
      if (axis.changes()) {
        stage.push_back(axis);
      } else {
        stage.back() = {stage.back().from * axis.to, stage.back().to * axis.to,
                        stage.back().before * axis.to};
      }
    }
  }
  return stages;
}

// The row of a stage's input that is this row of its output, or nothing for one of padding.
std::optional<int64_t> source_row(const Stage& stage, int64_t row) {
  int64_t source = 0;
  int64_t stride = 1;
  for (size_t index = stage.size() - 1; index-- > 0;) {
    const Axis& axis = stage[index];
    const int64_t position = (index > 0 ? row % axis.to : row) - axis.before;
    if (position < 0 || position >= axis.from) return std::nullopt;
    source += position * stride;
    stride *= axis.from;
    if (index > 0) row /= axis.to;
  }
  return source;
}

// Follows a run of the last stage's elements back to the input, and copies what it finds there.
void copy_run(std::span<const Stage> stages, Range run, const TensorView& input,
              std::byte* target) {
  const auto size = static_cast<int64_t>(size_of(input.dtype));
  if (stages.empty()) {
    std::memcpy(target, input.bytes() + run.begin * size, run.size() * size);
    return;
  }
  const Axis& last = stages.back().back();
  for (int64_t row = run.begin / last.to; row * last.to < run.end; ++row) {
    const int64_t first = row * last.to + last.before;  // where the input's row would begin
    const Range kept =
        run.intersect({row * last.to, (row + 1) * last.to}).intersect({first, first + last.from});
    const std::optional<int64_t> source =
        kept.empty() ? std::nullopt : source_row(stages.back(), row);
    if (!source) continue;
    const int64_t shift = *source * last.from - first;
    copy_run(stages.first(stages.size() - 1), {kept.begin + shift, kept.end + shift}, input,
             target + (kept.begin - run.begin) * size);
  }
}

void infer(ShapeRule& rule) {
  rule.set_output(0, rule.input(0).dtype, rule.attributes().dims("shape"));
}

void run(const Call& call) {
  const TensorView& output = call.output();
  std::memset(output.data, 0, output.byte_size());
  copy_run(stages_of(call), {0, output.elements()}, call.input(0), output.bytes());
}

}  // namespace

void define_pad_chain(OpSet& ops) {
  ops.add({
      .name = "PadChain",
      .internal = true,
      .attributes = {{"ranks"},
                     {.name = "from", .symbolic = true},
                     {.name = "to", .symbolic = true},
                     {.name = "before", .symbolic = true},
                     {.name = "shape", .symbolic = true}},
      .profile =
          movement_profile("Pads with zeros, crops and reshapes, several times over.", nullptr),
      .infer = infer,
      .run = run,
  });
}

}  // namespace linnet::ops
