// RoiAlign and MaxRoiPool: each region of an image is cut into a fixed grid of bins.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <string>

#include "base/range.h"
#include "ops/common/choices.h"
#include "ops/common/elements.h"
#include "ops/common/operator.h"
#include "ops/common/sampling.h"

namespace linnet::ops {
namespace {

constexpr int64_t kMaxSamplingRatio = 64;
constexpr double kLowest = -std::numeric_limits<double>::infinity();

enum class Mode : uint8_t { kAverage, kMax };
enum class Origin : uint8_t { kHalfPixel, kOutputHalfPixel };

struct AlignSettings {
  explicit AlignSettings(const Attributes& attributes)
      : mode(choice<Mode>(attributes, "mode", {"avg", "max"})),
        origin(choice<Origin>(attributes, "coordinate_transformation_mode",
                              {"half_pixel", "output_half_pixel"})),
        sampling_ratio(attributes.integer("sampling_ratio", 0)),
        scale(attributes.real("spatial_scale", 1)) {
    if (sampling_ratio > kMaxSamplingRatio) {
      fail(ErrorCode::kNotImplemented, "'sampling_ratio' is {}, but the limit is {}",
           sampling_ratio, kMaxSamplingRatio);
    }
  }

  Mode mode;
  Origin origin;
  int64_t sampling_ratio;
  float scale;
};

void set_pooled_output(ShapeRule& rule, int64_t columns, int64_t height, int64_t width) {
  const Value& input = rule.input(0);
  const Value& regions = rule.input(1);
  if (input.rank() != 4 || regions.rank() != 2) {
    fail(ErrorCode::kModel, "the input and the regions must have ranks 4 and 2, not {} and {}",
         input.rank(), regions.rank());
  }
  if (height < 1 || width < 1) {
    fail(ErrorCode::kModel, "the output's height and width must be positive, not {} and {}", height,
         width);
  }
  input_type(rule, 1, Types::kFloats);
  rule.require_equal(regions.shape[1], columns, "a region has the wrong number of entries");
  rule.set_output(0, input_type(rule, 0, Types::kFloats),
                  {regions.shape[0], input.shape[1], height, width});
}

int64_t image_number(double index, int64_t images) {
  if (index >= 0 && index < static_cast<double>(images)) return static_cast<int64_t>(index);
  fail(ErrorCode::kInvalidArgument, "batch index {} is out of range for a batch of {}", index,
       images);
}

// In float32, whose rounding decides how many samples or positions a bin has.
float scaled_corner(double corner, float scale) {
  const float scaled = static_cast<float>(corner) * scale;
  if (std::abs(scaled) <= kMaxElements) return scaled;
  fail(ErrorCode::kInvalidArgument, "a region's corner is at {}, beyond the limit of 2^40", scaled);
}

// The regions had no half-pixel shift before opset 16.
Values expand_align(Builder& builder, const SourceNode& source) {
  Attributes attributes = source.attributes;
  if (source.opset < 16) attributes.set("coordinate_transformation_mode", "output_half_pixel");
  return {builder.add("RoiAlign", source.inputs, std::move(attributes))};
}

void infer_align(ShapeRule& rule) {
  const Attributes& attributes = rule.attributes();
  [[maybe_unused]] const AlignSettings checked(attributes);
  set_pooled_output(rule, 4, attributes.integer("output_height", 1),
                    attributes.integer("output_width", 1));
  input_type(rule, 2, Types::kIndices);
  rule.require_equal(product(rule.input(2).shape), rule.input(1).shape[0],
                     "there must be one batch index for each region");
}

// The evenly spaced samples of a region's bins, along one axis.
class AxisSamples {
 public:
  AxisSamples(const AlignSettings& settings, double low, double high, int64_t bins, int64_t length)
      : length_(length) {
    const float shift = settings.origin == Origin::kHalfPixel ? 0.5F : 0;
    const float start = scaled_corner(low, settings.scale) - shift;
    float size = scaled_corner(high, settings.scale) - shift - start;
    if (settings.origin == Origin::kOutputHalfPixel) size = std::max(size, 1.0F);
    const float bin = size / static_cast<float>(bins);
    per_bin_ = settings.sampling_ratio > 0 ? settings.sampling_ratio
                                           : static_cast<int64_t>(std::max(std::ceil(bin), 0.0F));
    start_ = start;
    step_ = bin / static_cast<double>(std::max<int64_t>(per_bin_, 1));
  }

  int64_t per_bin() const { return per_bin_; }

  // Those of a bin that may touch the image, so that a huge region costs no more than the image.
  Range near_image(int64_t bin) const {
    const Range all = {bin * per_bin_, (bin + 1) * per_bin_};
    if (per_bin_ <= kMaxSamplingRatio) return all;
    const auto number_at = [&](double x) { return static_cast<int64_t>((x - start_) / step_); };
    return all.intersect({number_at(-1) - 2, number_at(static_cast<double>(length_)) + 2});
  }

  // Up to one position outside, the image's edge repeats.
  Taps taps(int64_t sample) const {
    const double x = start_ + (static_cast<double>(sample) + 0.5) * step_;
    Taps taps;
    if (x < -1 || x > static_cast<double>(length_) || length_ == 0) return taps;
    const double inside = std::clamp(x, 0.0, static_cast<double>(length_ - 1));
    const auto below = static_cast<int64_t>(inside);
    const double fraction = inside - static_cast<double>(below);
    taps.add(below, 1 - fraction);
    taps.add(std::min(below + 1, length_ - 1), fraction);
    return taps;
  }

 private:
  int64_t length_;
  int64_t per_bin_ = 0;
  double start_ = 0;
  double step_ = 0;
};

// The mode `max` takes the largest of a sample's four weighted corners, not their sum.
void keep_largest_corner(const Images& images, int64_t image, int64_t width,
                         const std::array<Taps, 2>& taps, std::span<double> maxima) {
  const auto& [rows, columns] = taps;
  for (size_t row = 0; row < rows.count; ++row) {
    for (size_t column = 0; column < columns.count; ++column) {
      const double* corner =
          images.at(image, rows.positions[row] * width + columns.positions[column]);
      const double weight = rows.weights[row] * columns.weights[column];
      for (size_t i = 0; i < maxima.size(); ++i)
        maxima[i] = std::max(maxima[i], weight * corner[i]);
    }
  }
}

void run_align(const Call& call) {
  const AlignSettings settings(call.attributes);
  const Shape& input = call.input(0).shape;
  const Shape& output = call.output().shape;
  const Images images(call, call.input(0));
  const std::span<const double> regions = load<double>(call, call.input(1));
  const std::span<const double> indices = load<double>(call, call.input(2));
  ChannelWriter writer(call, call.output());
  for (int64_t region = 0; region < output[0]; ++region) {
    const int64_t image = image_number(indices[region], input[0]);
    const double* corners = &regions[4 * region];
    const AxisSamples rows(settings, corners[1], corners[3], output[2], input[2]);
    const AxisSamples columns(settings, corners[0], corners[2], output[3], input[3]);
    const double samples =
        static_cast<double>(rows.per_bin()) * static_cast<double>(columns.per_bin());
    for (int64_t bin = 0; bin < output[2] * output[3]; ++bin) {
      const std::span<double> result = writer.next();
      if (samples == 0) continue;
      if (settings.mode == Mode::kMax) std::ranges::fill(result, kLowest);
      const Range ys = rows.near_image(bin / output[3]);
      const Range xs = columns.near_image(bin % output[3]);
      double inside = 0;
      for (int64_t sample = 0; sample < ys.size() * xs.size(); ++sample) {
        const std::array taps = {rows.taps(ys.begin + sample / xs.size()),
                                 columns.taps(xs.begin + sample % xs.size())};
        if (taps[0].count == 0 || taps[1].count == 0) continue;
        ++inside;
        if (settings.mode == Mode::kMax) {
          keep_largest_corner(images, image, input[3], taps, result);
        } else {
          images.add_sample(image, taps, 1 / samples, 0, result);
        }
      }
      // Samples outside the image are zero.
      if (settings.mode == Mode::kMax && inside < samples) {
        for (double& value : result) value = std::max(value, 0.0);
      }
    }
  }
  writer.finish();
}

void infer_max(ShapeRule& rule) {
  const std::vector<int64_t> pooled = rule.attributes().integers("pooled_shape");
  check_count(pooled.size(), 2, "pooled_shape");
  set_pooled_output(rule, 5, pooled[0], pooled[1]);
}

// The whole positions in one of `bins` parts of the corners' span, both ends included.
Range positions_in_bin(float low, float high, int64_t bin, int64_t bins, int64_t length) {
  const auto start = static_cast<int64_t>(std::round(low));
  const int64_t size = std::max<int64_t>(static_cast<int64_t>(std::round(high)) - start + 1, 1);
  const float step = static_cast<float>(size) / static_cast<float>(bins);
  const auto first = static_cast<int64_t>(std::floor(static_cast<float>(bin) * step));
  const auto last = static_cast<int64_t>(std::ceil(static_cast<float>(bin + 1) * step));
  return Range{start + first, start + last}.intersect({0, length});
}

void run_max(const Call& call) {
  const Shape& input = call.input(0).shape;
  const Shape& output = call.output().shape;
  const float scale = call.attributes.real("spatial_scale", 1);
  const Images images(call, call.input(0));
  const std::span<const double> regions = load<double>(call, call.input(1));
  ChannelWriter writer(call, call.output());
  for (int64_t region = 0; region < output[0]; ++region) {
    const int64_t image = image_number(regions[5 * region], input[0]);
    const auto corner = [&](int64_t i) { return scaled_corner(regions[5 * region + i], scale); };
    for (int64_t bin = 0; bin < output[2] * output[3]; ++bin) {
      const Range ys = positions_in_bin(corner(2), corner(4), bin / output[3], output[2], input[2]);
      const Range xs = positions_in_bin(corner(1), corner(3), bin % output[3], output[3], input[3]);
      const std::span<double> maxima = writer.next();
      if (!ys.empty() && !xs.empty()) std::ranges::fill(maxima, kLowest);
      for (int64_t y = ys.begin; y < ys.end; ++y) {
        for (int64_t x = xs.begin; x < xs.end; ++x) {
          const double* channels = images.at(image, y * input[3] + x);
          for (size_t i = 0; i < maxima.size(); ++i) maxima[i] = std::max(maxima[i], channels[i]);
        }
      }
    }
  }
  writer.finish();
}

Access access(const Node& /*node*/, size_t input, size_t axis) {
  return axis == (input == 0 ? 1 : 0) ? Access::same(axis) : Access::whole();
}

}  // namespace

void define_roi_pooling(OpSet& ops) {
  Profile align = sampling_profile("Pools interpolated samples in each bin of each region.");
  align.access = access;
  ops.add({
      .name = "RoiAlign",
      .inputs = {3, 3},
      .attributes = {{"coordinate_transformation_mode"},
                     {"mode"},
                     {"output_height"},
                     {"output_width"},
                     {"sampling_ratio"},
                     {"spatial_scale"}},
      .profile = std::move(align),
      .expand = expand_align,
      .infer = infer_align,
      .run = run_align,
  });
  ops.add({
      .name = "MaxRoiPool",
      .inputs = {2, 2},
      .attributes = {{"pooled_shape"}, {"spatial_scale"}},
      .profile = reduction_profile("Takes the largest element in each bin of each region.", access,
                                   {"locate", "max"}),
      .infer = infer_max,
      .run = run_max,
  });
}

}  // namespace linnet::ops
