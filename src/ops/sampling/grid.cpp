// GridSample, and AffineGrid, which makes grids for it. A grid's coordinates run from -1 to 1, and
// name the last spatial axis first.
#include <array>
#include <string>
#include <utility>

#include "base/strided.h"
#include "ops/common/elements.h"
#include "ops/common/operator.h"
#include "ops/common/sampling.h"

namespace linnet::ops {
namespace {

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
  [[maybe_unused]] const GridSampler checked(rule.attributes());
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
  const GridSampler sampler(call.attributes);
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
  const bool align_corners = call.attributes.integer("align_corners", 0) != 0;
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
