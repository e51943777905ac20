// TopK, ArgMax and ArgMin. Of equal elements, the one with the lower index ranks first. NaN is
// larger than any number for TopK, and wins in both of the others, as in NumPy and PyTorch.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <optional>
#include <type_traits>

#include "ops/common/elements.h"
#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

constexpr uint64_t kSignBit = uint64_t{1} << 63;
constexpr uint64_t kNanKey = ~uint64_t{0};

// Unsigned keys in the order of the elements, so that one loop serves all types.
uint64_t key_of(uint64_t value) { return value; }
uint64_t key_of(int64_t value) { return static_cast<uint64_t>(value) ^ kSignBit; }
uint64_t key_of(double value) {
  const auto bits = std::bit_cast<uint64_t>(value + 0.0);  // -0 becomes 0
  const uint64_t flips = static_cast<uint64_t>(static_cast<int64_t>(bits) >> 63) | kSignBit;
  return std::isnan(value) ? kNanKey : bits ^ flips;
}

// For the elements first + i * stride. A greater key is better.
void load_keys(const TensorView& tensor, int64_t first, int64_t stride, bool largest, bool nan_wins,
               std::span<uint64_t> keys) {
  with_wide_type(tensor.dtype, [&]<typename Wide>(Wide) {
    convert(tensor.dtype, tensor.bytes() + first * size_of(tensor.dtype), stride, dtype_of<Wide>(),
            keys.data(), std::ssize(keys));
    for (uint64_t& key : keys) {
      Wide value;
      std::memcpy(&value, &key, sizeof(value));
      key = key_of(value);
      const bool stays_first = std::is_floating_point_v<Wide> && nan_wins && key == kNanKey;
      if (!largest && !stays_first) key = ~key;
    }
  });
}

struct Ranked {
  bool operator<(const Ranked& other) const {
    return key > other.key || (key == other.key && index < other.index);
  }

  uint64_t key;
  int64_t index;
};

// Leaves the best `count` in order at the front of `room`, which is longer than `count`. Each time
// that it fills up it is cut to the best, and the last of those then turns most others away.
template <typename KeyAt>
void select_best(KeyAt key_at, int64_t length, int64_t count, std::span<Ranked> room) {
  const auto cut = room.begin() + count;
  auto end = room.begin();
  std::optional<uint64_t> threshold;
  for (int64_t index = 0; index < length; ++index) {
    const uint64_t key = key_at(index);
    if (threshold && key <= *threshold) continue;
    *end++ = {key, index};
    if (end != room.end()) continue;
    std::nth_element(room.begin(), cut - 1, end);
    threshold = (cut - 1)->key;
    end = cut;
  }
  std::nth_element(room.begin(), cut - 1, end);
  std::sort(room.begin(), cut);
}

// The result is always sorted, which `sorted` = 0 allows too.
Values expand_top(Builder& builder, const SourceNode& source) {
  Value* input = required_input(source, 0);
  const Attributes& given = source.attributes;
  const Dims count = source.opset < 10 ? Dims{given.integer("k")} : given.dims("k");
  const Attributes attributes = {{"axis", axis_attribute(source, -1, input->rank())},
                                 {"k", count},
                                 {"largest", given.integer("largest", 1)}};
  return builder.add(builder.ops().get("TopK"), {input}, attributes, 2);
}

void infer_top(ShapeRule& rule) {
  Dims shape = rule.input(0).shape;
  const Dims& count = rule.attributes().dims("k");
  check_count(count.size(), 1, "k");
  Dim& length = shape[canonical_axis(rule.attributes().integer("axis"), shape.size())];
  rule.require_at_least(count[0], 0, "'k' must not be negative");
  rule.require_at_least(length, count[0], "the axis has fewer than 'k' elements");
  length = count[0];
  rule.set_output(0, input_type(rule, 0, Types::kNumbers), shape);
  rule.set_output(1, DType::kI64, shape);
}

void run_top(const Call& call) {
  constexpr int64_t kSpareRoom = 16;
  const TensorView& input = call.input(0);
  const size_t axis = call.attributes.integer("axis");
  const auto [outer, length, inner] = AroundAxis(input.shape, axis);
  const bool in_place = input.dtype == DType::kF32 && inner == 1;
  const int64_t count = call.output().shape[axis];
  const bool largest = call.attributes.integer("largest") != 0;
  const size_t size = size_of(input.dtype);
  const std::span<uint64_t> keys = call.scratch.take<uint64_t>(in_place ? 0 : length);
  const std::span<Ranked> room = call.scratch.take<Ranked>(2 * count + kSpareRoom);
  for (int64_t line = 0; line < outer * inner; ++line) {
    const int64_t source = line / inner * length * inner + line % inner;
    const int64_t target = line / inner * count * inner + line % inner;
    if (in_place) {
      const float* scores = input.as<float>() + source;
      const uint64_t flips = largest ? 0 : ~uint64_t{0};
      select_best([=](int64_t i) { return key_of(double{scores[i]}) ^ flips; }, length, count,
                  room);
    } else {
      load_keys(input, source, inner, largest, false, keys);
      select_best([=](int64_t i) { return keys[i]; }, length, count, room);
    }
    for (int64_t rank = 0; rank < count; ++rank) {
      call.output(1).as<int64_t>()[target + rank * inner] = room[rank].index;
      std::memcpy(call.output().bytes() + (target + rank * inner) * size,
                  input.bytes() + (source + room[rank].index * inner) * size, size);
    }
  }
}

Values expand_arg(Builder& builder, const SourceNode& source, std::string_view op) {
  Value* input = required_input(source, 0);
  const int64_t axis = axis_attribute(source, 0, input->rank());
  const int64_t last = source.attributes.integer("select_last_index", 0);
  Value* result = builder.add(op, {input}, {{"axis", axis}, {"select_last_index", last}});
  if (source.attributes.integer("keepdims", 1) != 0) return {result};
  Dims shape = input->shape;
  shape.erase(shape.begin() + axis);
  return {reshape(builder, result, std::move(shape))};
}

void infer_arg(ShapeRule& rule) {
  input_type(rule, 0, Types::kNumbers);
  Dims shape = rule.input(0).shape;
  shape[canonical_axis(rule.attributes().integer("axis"), shape.size())] = 1;
  rule.set_output(0, DType::kI64, std::move(shape));
}

void run_arg(const Call& call, bool largest) {
  const TensorView& input = call.input(0);
  const auto [outer, length, inner] = AroundAxis(input.shape, call.attributes.integer("axis"));
  if (length == 0) fail(ErrorCode::kInvalidArgument, "the axis has no elements to choose from");
  const bool last = call.attributes.integer("select_last_index") != 0;
  const std::span<uint64_t> keys = call.scratch.take<uint64_t>(length);
  auto* indices = call.output().as<int64_t>();
  for (int64_t line = 0; line < outer * inner; ++line) {
    load_keys(input, line / inner * length * inner + line % inner, inner, largest, true, keys);
    indices[line] = last ? keys.rend() - std::max_element(keys.rbegin(), keys.rend()) - 1
                         : std::ranges::max_element(keys) - keys.begin();
  }
}

template <bool kLargest>
OpDef arg_extreme(std::string_view summary) {
  static constexpr std::string_view kName = kLargest ? "ArgMax" : "ArgMin";
  return {
      .name = kName,
      .attributes = {{"axis", Role::kAxes}, {"keepdims"}, {"select_last_index"}},
      .profile = reduction_profile(summary, same_except_on_axis, {"compare", "keep the index"}),
      .expand = [](Builder& builder,
                   const SourceNode& source) { return expand_arg(builder, source, kName); },
      .infer = infer_arg,
      .run = [](const Call& call) { run_arg(call, kLargest); },
      .follows_layout = true,
  };
}

}  // namespace

void define_ranking(OpSet& ops) {
  ops.add({
      .name = "TopK",
      .inputs = {1, 2},
      .outputs = {2, 2},
      .attributes = {{"axis", Role::kAxes},
                     {.name = "k", .input = 1, .symbolic = true},
                     {"largest"},
                     {"sorted"}},
      .profile = {.computation_structures = {Structure::kReduction, Structure::kSummaryState},
                  .preservation_classes = {Preservation::kSummaryState},
                  .access = same_except_on_axis,
                  .possible_primitives = {"partial_selection", "heap", "sort"},
                  .pipeline = {"select", "sort"},
                  .summary = "Takes the k largest or smallest elements along an axis."},
      .expand = expand_top,
      .infer = infer_top,
      .run = run_top,
  });
  ops.add(arg_extreme<true>("Finds the position of the largest element along an axis."));
  ops.add(arg_extreme<false>("Finds the position of the smallest element along an axis."));
}

}  // namespace linnet::ops
