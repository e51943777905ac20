#include "image/resize.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <vector>

#include "base/throwing_loop.h"
#include "kernels/pixels.h"

namespace linnet::image {
namespace {

using kernels::kBandPixels;

constexpr double kUnitWeight = 1 << kernels::kWeightBits;

double sinc(double x) {
  return x == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x);
}

double reach_of(Filter filter) {
  if (filter == Filter::kLanczos) return 3;
  if (filter == Filter::kBicubic) return 2;
  return filter == Filter::kBox ? 0.5 : 1;
}

double weight_at(Filter filter, double offset) {
  if (filter == Filter::kBox) return offset > -0.5 && offset <= 0.5 ? 1 : 0;
  const double x = std::abs(offset);
  if (x >= reach_of(filter)) return 0;
  if (filter == Filter::kLanczos) return sinc(x) * sinc(x / 3);
  if (filter == Filter::kHamming) {
    return x == 0 ? 1 : sinc(x) * (0.54F + 0.46F * std::cos(std::numbers::pi * x));
  }
  if (filter == Filter::kBilinear) return 1 - x;
  // Keys's cubic, with a = -1/2.
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * -0.5;
}

// How `count` outputs from `first` on read one axis.
class AxisFilter {
 public:
  AxisFilter(Filter filter, int inputs, int outputs, int first, int count) {
    const double scale = static_cast<double>(inputs) / outputs;
    if (filter == Filter::kNearest || inputs == outputs) {
      add_nearest(scale, inputs, first, count);
    } else {
      for (int output = first; output < first + count; ++output) {
        add_weighted(filter, (output + 0.5) * scale, std::max(scale, 1.0), inputs);
      }
    }
    start_ = taps_.front().first;
    for (kernels::Taps& taps : taps_) taps.first -= start_;
  }

  int outputs() const { return static_cast<int>(taps_.size()); }

  // The inputs that are read.
  int start() const { return start_; }
  int length() const { return taps_.back().first + taps_.back().count; }

  // `source` is at start().
  void apply(const kernels::PixelKernels& routines, const Pixel* source, int64_t source_stride,
             Pixel* target, int64_t target_stride) const {
    routines.resample_band(taps_.data(), std::ssize(taps_), weights_.data(), source, source_stride,
                           target, target_stride);
  }

 private:
  // The positions are summed, since a tie must fall as Pillow's does.
  void add_nearest(double scale, int inputs, int first, int count) {
    double position = scale / 2;
    for (int output = 0; output < first + count; ++output, position += scale) {
      if (output >= first) taps_.push_back({std::min(static_cast<int>(position), inputs - 1), 1});
    }
    weights_.assign(count, static_cast<int32_t>(kUnitWeight));
  }

  void add_weighted(Filter filter, double centre, double width, int inputs) {
    const double reach = reach_of(filter) * width;
    const int begin = std::max(static_cast<int>(std::floor(centre - reach + 0.5)), 0);
    const int end = std::min(static_cast<int>(std::floor(centre + reach + 0.5)), inputs);
    exact_.clear();
    for (int input = begin; input < end; ++input) {
      exact_.push_back(weight_at(filter, (input - centre + 0.5) * (1 / width)));
    }
    const double total = std::accumulate(exact_.begin(), exact_.end(), 0.0);
    for (const double weight : exact_) {
      const double scaled = total != 0 ? weight / total * kUnitWeight : 0;
      weights_.push_back(static_cast<int32_t>(scaled + std::copysign(0.5, scaled)));
    }
    taps_.push_back({begin, end - begin});
  }

  std::vector<kernels::Taps> taps_;
  std::vector<int32_t> weights_;
  std::vector<double> exact_;  // those of the latest output
  int start_ = 0;
};

// Of the rows from `top` on. A band is turned on its side, so that one kernel serves both axes.
Image resized_across(const Picture& picture, const AxisFilter& filter, int top, int rows,
                     ThreadPool* pool) {
  const kernels::PixelKernels routines = kernels::pixel_kernels_for(kernels::default_isa());
  Image result({filter.outputs(), rows});
  const int scratch_rows = filter.length() + filter.outputs();
  const Image scratch({kBandPixels, scratch_rows * (pool != nullptr ? pool->size() : 1)});
  picture.scan({filter.start(), top, filter.length(), rows}, pool,
               [&](const Rows& band, int thread) {
                 Pixel* turned = scratch.row(thread * scratch_rows);
                 Pixel* filtered = scratch.row(thread * scratch_rows + filter.length());
                 routines.transpose(band.pixels, band.stride, band.count, filter.length(), turned,
                                    kBandPixels);
                 filter.apply(routines, turned, kBandPixels, filtered, kBandPixels);
                 routines.transpose(filtered, kBandPixels, filter.outputs(), band.count,
                                    result.row(band.top - top), result.stride());
               });
  return result;
}

// Row `top` is the filter's first.
Image resized_down(const Image& image, const AxisFilter& filter, int top, ThreadPool* pool) {
  const kernels::PixelKernels routines = kernels::pixel_kernels_for(kernels::default_isa());
  Image result({image.size().width, filter.outputs()});
  for_each_or_throw(pool, result.stride() / kBandPixels, [&](int64_t band, int) {
    filter.apply(routines, image.row(top) + band * kBandPixels, image.stride(),
                 result.row(0) + band * kBandPixels, result.stride());
  });
  return result;
}

}  // namespace

Image resize(const Picture& picture, Size scaled, Rect window, Filter filter, ThreadPool* pool) {
  const auto [width, height] = picture.size();
  const AxisFilter across(filter, width, scaled.width, window.left, window.width);
  const AxisFilter down(filter, height, scaled.height, window.top, window.height);
  // Levels are rounded between the two axes, so their order is part of the result. This is
  // Pillow's.
  const int64_t lost_rows = height - scaled.height;
  if (lost_rows > 0 && lost_rows > int64_t{2} * (width - scaled.width)) {
    const Picture shorter(resized_down(picture.pixels(pool), down, down.start(), pool),
                          picture.name());
    return resized_across(shorter, across, 0, window.height, pool);
  }
  return resized_down(resized_across(picture, across, down.start(), down.length(), pool), down, 0,
                      pool);
}

}  // namespace linnet::image
