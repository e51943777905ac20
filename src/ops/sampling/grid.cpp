// GridSample, and AffineGrid, which makes grids for it. A grid's coordinates run from -1 to 1, and
// name the last spatial axis first.
#include <algorithm>
#include <array>
#include <cmath>
#include <string>

#include "base/range.h"
#include "base/strided.h"
#include "ops/common/choices.h"
#include "ops/common/elements.h"
#include "ops/common/operator.h"
#include "ops/common/resampling.h"
#include "ops/common/sampling.h"

namespace linnet::ops {
namespace {

enum class Filter : uint8_t { kLinear, kNearest, kCubic };
enum class Padding : uint8_t { kZeros, kBorder, kReflection };

bool aligns_corners(const Attributes& attributes) {
  return attributes.integer("align_corners", 0) != 0;
}

class Sampler {
 public:
  explicit Sampler(const Attributes& attributes)
      : filter_(choice<Filter>(attributes, "mode", {"linear", "nearest", "cubic"})),
        padding_(choice<Padding>(attributes, "padding_mode", {"zeros", "border", "reflection"})),
        align_corners_(aligns_corners(attributes)) {}

  Taps taps_at(double coordinate, int64_t length, DType dtype) const {
    Taps taps;
    if (length == 0) return taps;
    double x = dtype == DType::kF64 ? to_position<double>(coordinate, length)
                                    : to_position<float>(coordinate, length);
    if (std::isnan(x)) {
      taps.add(0, x);
      return taps;
    }
    x = std::clamp<double>(x, -2 * kMaxElements, 2 * kMaxElements);
    if (filter_ == Filter::kNearest) {
      add_tap(std::nearbyint(x), 1, length, taps);
      return taps;
    }
    const int radius = filter_ == Filter::kLinear ? 1 : 2;
    const double below = std::floor(x);
    for (int tap = 1 - radius; tap <= radius; ++tap) {
      const double position = below + tap;
      const double distance = std::abs(position - x);
      add_tap(position, radius == 1 ? 1 - distance : cubic_weight(distance, -0.75), length, taps);
    }
    return taps;
  }

 private:
  // In the grid's own precision, which decides the nearest position.
  template <typename Real>
  Real to_position(double coordinate, int64_t length) const {
    const Real shifted = static_cast<Real>(coordinate) + 1;
    const auto size = static_cast<Real>(length);
    return align_corners_ ? shifted / 2 * (size - 1) : (shifted * size - 1) / 2;
  }

  void add_tap(double at, double weight, int64_t length, Taps& taps) const {
    auto position = static_cast<int64_t>(at);
    const bool outside = position < 0 || position >= length;
    if (outside && padding_ == Padding::kZeros) return;
    if (outside && padding_ == Padding::kReflection && length > 1) {
      // The mirrors stand on the end positions, or else half a position beyond them.
      const int64_t period = 2 * (align_corners_ ? length - 1 : length);
      position -= floor_div(position, period) * period;
      if (position >= length) position = period - position - (align_corners_ ? 0 : 1);
    }
    taps.add(std::clamp<int64_t>(position, 0, length - 1), weight);
  }

  Filter filter_;
  Padding padding_;
  bool align_corners_;
};

// Opset 20 renamed two modes.
Values expand_sample(Builder& builder, const SourceNode& source) {
  Attributes attributes = source.attributes;
  const std::string_view mode = source.attributes.text("mode", "linear");
  if (mode == "bilinear" || mode == "bicubic") attributes.set("mode", std::string(mode.substr(2)));
  return {builder.add("GridSample", source.inputs, std::move(attributes))};
}

void infer_sample(ShapeRule& rule) {
  const Value& input = rule.input(0);
  const Value& grid = rule.input(1);
  [[maybe_unused]] const Sampler checked(rule.attributes());
  input_type(rule, 1, Types::kFloats);
  check_rank_at_least(input, 3, "the input");
  if (grid.rank() != input.rank()) {
    fail(ErrorCode::kModel, "the input has rank {}, but the grid has rank {}", input.rank(),
         grid.rank());
  }
  rule.require_equal(grid.shape[0], input.shape[0], "the grid and the input differ in batch size");
  rule.require_equal(grid.shape.back(), std::ssize(input.shape) - 2,
                     "the grid must have a coordinate for each spatial axis");
  rule.set_output(
      0, input_type(rule, 0, Types::kNumbers),
      joined(sizes_between(input.shape, 0, 2), sizes_between(grid.shape, 1, grid.rank() - 1)));
}

void run_sample(const Call& call) {
  const Sampler sampler(call.attributes);
  const Shape& shape = call.input(0).shape;
  const TensorView& grid = call.input(1);
  const size_t rank = shape.rank() - 2;
  const int64_t positions = grid.shape.elements(1, rank + 1);
  const Images images(call, call.input(0));
  const double* coordinate = load<double>(call, grid).data();
  ChannelWriter writer(call, call.output());
  std::array<Taps, kMaxRank> taps;
  for (int64_t row = 0; row < shape[0] * positions; ++row) {
    for (size_t axis = rank; axis-- > 0;) {
      taps[axis] = sampler.taps_at(*coordinate++, shape[2 + axis], grid.dtype);
    }
    images.add_sample(row / positions, std::span(taps).first(rank), 1, 0, writer.next());
  }
  writer.finish();
}

Access sample_access(const Node& /*node*/, size_t input, size_t axis) {
  if (axis == 0) return Access::same(0);
  if (input == 0) return axis == 1 ? Access::same(1) : Access::whole();
  return axis == 1 ? Access::whole() : Access::same(axis - 1);
}

void infer_affine(ShapeRule& rule) {
  const Value& theta = rule.input(0);
  const Dims& size = rule.attributes().dims("size");
  if (size.size() != 4 && size.size() != 5) {
    fail(ErrorCode::kModel, "'size' must have length 4 or 5, not {}", size.size());
  }
  if (theta.rank() != 3) fail(ErrorCode::kModel, "theta must have rank 3, not {}", theta.rank());
  const int64_t rank = std::ssize(size) - 2;
  rule.require_equal(theta.shape[0], size[0], "theta and 'size' differ in batch size");
  rule.require_equal(theta.shape[1], rank, "theta must have a row for each spatial axis");
  rule.require_equal(theta.shape[2], rank + 1, "theta must have one more column than it has rows");
  const Dims spatial = sizes_between(size, 2, size.size());
  rule.set_output(0, input_type(rule, 0, Types::kFloats),
                  joined(joined({theta.shape[0]}, spatial), {rank}));
}

void run_affine(const Call& call) {
  const Shape& shape = call.output().shape;
  const size_t rank = shape.back();
  const bool align_corners = aligns_corners(call.attributes);
  const auto coordinate_of = [&](int64_t position, int64_t length) {
    const auto twice = static_cast<double>(2 * position);
    if (!align_corners) return (twice + 1) / static_cast<double>(length) - 1;
    return length == 1 ? -1 : twice / static_cast<double>(length - 1) - 1;
  };
  const std::span<const double> theta = load<double>(call, call.input(0));
  const std::span<double> grid = call.scratch.take<double>(shape.elements());
  Shape index = Shape::filled(shape.rank(), 0);
  for (double& result : grid) {
    const double* row = &theta[(index[0] * rank + index.back()) * (rank + 1)];
    result = row[rank];
    for (size_t column = 0; column < rank; ++column) {
      result += row[column] * coordinate_of(index[rank - column], shape[rank - column]);
    }
    next_index(index, shape, shape.rank());
  }
  store(grid, call.output());
}

}  // namespace

void define_grid(OpSet& ops) {
  Profile profile = sampling_profile("Reads an image at the coordinates in a grid.");
  profile.access = sample_access;
  ops.add({
      .name = "GridSample",
      .inputs = {2, 2},
      .attributes = {{"align_corners"}, {"mode"}, {"padding_mode"}},
      .profile = std::move(profile),
      .expand = expand_sample,
      .infer = infer_sample,
      .run = run_sample,
  });
  ops.add({
      .name = "AffineGrid",
      .inputs = {2, 2},
      .attributes = {{"align_corners"}, {.name = "size", .input = 1, .symbolic = true}},
      .profile = generator_profile("Makes the grid of coordinates that affine maps give."),
      .infer = infer_affine,
      .run = run_affine,
  });
}

}  // namespace linnet::ops
