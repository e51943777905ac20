#include <algorithm>
#include <array>
#include <cstring>

#include "base/range.h"
#include "ops/common/elements.h"
#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

enum class Mode : uint8_t { kConstant, kReflect, kEdge, kWrap };

Mode mode_of(const Attributes& attributes) {
  const std::string_view mode = attributes.text("mode", "constant");
  if (mode == "constant") return Mode::kConstant;
  if (mode == "reflect") return Mode::kReflect;
  if (mode == "edge") return Mode::kEdge;
  if (mode == "wrap") return Mode::kWrap;
  fail(ErrorCode::kModel, "'mode' must be constant, reflect, edge or wrap, not '{}'", mode);
}

Values expand(Builder& builder, const SourceNode& source) {
  const Attributes& attributes = source.attributes;
  Value* data = required_input(source, 0);
  const size_t rank = data->rank();
  const auto axes = normalize_axes(integers_or(attributes, "axes", all_axes(rank)), rank);
  const Dims& given = attributes.dims("pads");
  check_count(given.size(), 2 * axes.size(), "pads");
  Dims pads(2 * rank);
  for (size_t i = 0; i < axes.size(); ++i) {
    pads[axes[i]] = given[i];
    pads[rank + axes[i]] = given[axes.size() + i];
  }

  Values inputs = {data};
  if (mode_of(attributes) == Mode::kConstant) {
    if (Value* value = optional_input(source, 1)) {
      inputs.push_back(as_scalar(builder, value, "the constant value"));
    } else if (attributes.has("value")) {
      inputs.push_back(builder.scalar(data->dtype, attributes.real("value", 0)));
    }
  }
  const std::string mode(attributes.text("mode", "constant"));
  return {builder.add("Pad", std::move(inputs), {{"pads", std::move(pads)}, {"mode", mode}})};
}

void infer(ShapeRule& rule) {
  Dims shape = rule.input(0).shape;
  const Dims& pads = rule.attributes().dims("pads");
  check_count(pads.size(), 2 * shape.size(), "pads");
  check_constant_pads(pads);
  mode_of(rule.attributes());
  if (rule.has_input(1)) {
    rule.require_equal(product(rule.input(1).shape), 1, "the constant value must have one element");
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    shape[axis] = shape[axis] + pads[axis] + pads[shape.size() + axis];
    rule.require_at_least(shape[axis], 0, "negative pads remove more than the axis has");
  }
  rule.set_output(0, common_type(rule, Types::kAny), std::move(shape));
}

// The position in [0, length) that a margin repeats at `position`, which lies outside it.
int64_t repeated_position(Mode mode, int64_t position, int64_t length) {
  if (mode == Mode::kEdge || length == 1) return std::clamp<int64_t>(position, 0, length - 1);
  const int64_t period = mode == Mode::kWrap ? length : 2 * (length - 1);
  const int64_t phase = position - floor_div(position, period) * period;
  return phase < length ? phase : period - phase;
}

// Writes the output once, axis by axis: first the part that comes from the input, and then the
// margins, which are filled or copied from that part.
class Padder {
 public:
  explicit Padder(const Call& call)
      : mode_(mode_of(call.attributes)),
        element_size_(size_of(call.output().dtype)),
        value_(call.has_input(1) ? call.input(1).bytes() : kZero.data()),
        value_is_zero_(std::memcmp(value_, kZero.data(), element_size_) == 0) {
    const Shape& from = call.input(0).shape;
    const Shape& to = call.output().shape;
    const Dims& pads = call.attributes.dims("pads");
    for (size_t index = 0; index < from.rank(); ++index) {
      const int64_t before = pads[index].evaluate(call.symbols);
      check_pad(before);
      const Range kept = Range{before, before + from[index]}.intersect({0, to[index]});
      if (kept.empty() && mode_ != Mode::kConstant) {
        fail(ErrorCode::kInvalidArgument, "axis {} has no elements for its padding to repeat",
             index);
      }
      axes_[index] = {
          .length = to[index],
          .before = before,
          .kept = kept.empty() ? Range{} : kept,
          .source_bytes =
              static_cast<size_t>(from.elements(index + 1, from.rank())) * element_size_,
          .target_bytes = static_cast<size_t>(to.elements(index + 1, to.rank())) * element_size_};
      if (before != 0 || to[index] != from[index]) last_padded_ = index;
    }
  }

  void write(size_t index, const std::byte* source, std::byte* target) const {
    const Axis& axis = axes_[index];
    if (index < last_padded_) {
      for (int64_t position = axis.kept.begin; position < axis.kept.end; ++position) {
        write(index + 1, source + (position - axis.before) * axis.source_bytes,
              target + position * axis.target_bytes);
      }
    } else if (!axis.kept.empty()) {
      std::memcpy(target + axis.kept.begin * axis.target_bytes,
                  source + (axis.kept.begin - axis.before) * axis.source_bytes,
                  axis.kept.size() * axis.target_bytes);
    }
    write_margin(axis, {0, axis.kept.begin}, target);
    write_margin(axis, {axis.kept.end, axis.length}, target);
  }

 private:
  static constexpr std::array<std::byte, sizeof(double)> kZero{};

  // Positions are those of the output.
  struct Axis {
    int64_t length = 0;
    int64_t before = 0;
    Range kept;
    size_t source_bytes = 0;  // from one position to the next
    size_t target_bytes = 0;
  };

  void write_margin(const Axis& axis, Range margin, std::byte* target) const {
    if (margin.empty()) return;
    if (mode_ == Mode::kConstant) {
      fill(target + margin.begin * axis.target_bytes, margin.size() * axis.target_bytes);
      return;
    }
    for (int64_t position = margin.begin; position < margin.end; ++position) {
      const int64_t repeated =
          axis.kept.begin + repeated_position(mode_, position - axis.kept.begin, axis.kept.size());
      std::memcpy(target + position * axis.target_bytes, target + repeated * axis.target_bytes,
                  axis.target_bytes);
    }
  }

  void fill(std::byte* target, size_t bytes) const {
    if (value_is_zero_) {
      std::memset(target, 0, bytes);
      return;
    }
    std::memcpy(target, value_, element_size_);
    for (size_t done = element_size_; done < bytes; done *= 2) {
      std::memcpy(target + done, target, std::min(done, bytes - done));
    }
  }

  Mode mode_;
  size_t element_size_;
  const std::byte* value_;
  bool value_is_zero_;
  std::array<Axis, kMaxRank> axes_;
  size_t last_padded_ = 0;  // the axes after it are copied as one block
};

void run(const Call& call) {
  if (call.input(0).shape.rank() == 0) return copy_input(call);
  Padder(call).write(0, call.input(0).bytes(), call.output().bytes());
}

Access access(const Node& node, size_t input, size_t axis) {
  if (input != 0) return Access::whole();
  const Dims& pads = node.attributes.dims("pads");
  const std::optional<int64_t> before = pads[axis].constant();
  const std::optional<int64_t> after = pads[pads.size() / 2 + axis].constant();
  if (before == 0 && after == 0) return Access::same(axis);
  const Mode mode = mode_of(node.attributes);
  if (!before || !after || mode == Mode::kWrap) return Access::whole();
  if (mode == Mode::kConstant) return strided_access(axis, -*before, 1);
  if (*before < 0 || *after < 0) return Access::whole();
  // A margin repeats what lies within its own width of the edge.
  return {.kind = Access::Kind::kWindow,
          .axis = static_cast<int>(axis),
          .extent = 2 * (*before + *after) + 1,
          .padding = *before + 2 * *after};
}

}  // namespace

void define_pad(OpSet& ops) {
  ops.add({
      .name = "Pad",
      .inputs = {1, 4},
      .attributes = {{.name = "pads", .role = Role::kPerAxis, .input = 1, .symbolic = true},
                     {.name = "axes", .role = Role::kAxes, .input = 3},
                     {"mode"},
                     {"value"}},
      .profile = movement_profile("Adds or removes positions at the ends of axes.", access),
      .expand = expand,
      .infer = infer,
      .run = run,
      .follows_layout = true,
  });
}

}  // namespace linnet::ops
