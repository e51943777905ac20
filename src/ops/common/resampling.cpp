#include "ops/common/resampling.h"

#include <algorithm>
#include <cmath>

#include "base/strided.h"
#include "ops/common/choices.h"
#include "ops/common/elements.h"

namespace linnet::ops {
namespace {

enum class Filter : uint8_t { kNearest, kLinear, kCubic };
enum class Rounding : uint8_t { kHalfDown, kHalfUp, kDown, kUp };
enum class Mapping : uint8_t {
  kHalfPixel,
  kHalfPixelSymmetric,
  kPyTorchHalfPixel,
  kAlignCorners,
  kAsymmetric,
  kHalfPixelForNearest,
  kCrop,
};

struct Settings {
  explicit Settings(const Attributes& attributes)
      : filter(choice<Filter>(attributes, "mode", {"nearest", "linear", "cubic"})),
        rounding(choice<Rounding>(attributes, "nearest_mode",
                                  {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
        mapping(choice<Mapping>(
            attributes, "coordinate_transformation_mode",
            {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
             "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
        round_up_to_shrink(attributes.integer("round_up_to_shrink", 0) != 0),
        antialias(attributes.integer("antialias", 0) != 0),
        exclude_outside(attributes.integer("exclude_outside", 0) != 0),
        cubic_slope(attributes.real("cubic_coeff_a", -0.75F)) {}

  Filter filter;
  Rounding rounding;
  Mapping mapping;
  bool round_up_to_shrink;
  bool antialias;
  bool exclude_outside;
  double cubic_slope;
};

struct Axis {
  int64_t from = 0;
  int64_t to = 0;
  double scale = 1;
  double roi_begin = 0;
  double roi_end = 1;
};

Axis read_axis(const Call& call, size_t index, int64_t entry) {
  const auto read = [&](size_t input, int64_t position) {
    return read_as<double>(call.input(input).dtype, call.input(input).data, position);
  };
  Axis axis = {call.input(0).shape[index], call.output().shape[index]};
  if (axis.from == 0) {
    fail(ErrorCode::kInvalidArgument, "axis {} is empty, so it cannot grow to {}", index, axis.to);
  }
  axis.scale = call.has_input(1) ? read(1, entry)
                                 : static_cast<double>(axis.to) / static_cast<double>(axis.from);
  if (!(axis.scale * kMaxElements >= 1 && axis.scale <= kMaxElements)) {
    fail(ErrorCode::kInvalidArgument, "the scale {} is out of range", axis.scale);
  }
  if (call.has_input(2)) {
    axis.roi_begin = read(2, entry);
    axis.roi_end = read(2, call.input(2).elements() / 2 + entry);
  }
  return axis;
}

template <typename Real>
Real map_position(Mapping mapping, const Axis& axis, int64_t position) {
  constexpr Real kHalf = 0.5;
  const auto x = static_cast<Real>(position);
  const auto from = static_cast<Real>(axis.from);
  const auto to = static_cast<Real>(axis.to);
  const auto scale = static_cast<Real>(axis.scale);
  const auto begin = static_cast<Real>(axis.roi_begin);
  const auto end = static_cast<Real>(axis.roi_end);
  switch (mapping) {
    case Mapping::kHalfPixelSymmetric:
      return from / 2 * (1 - to / (scale * from)) + (x + kHalf) / scale - kHalf;
    case Mapping::kAlignCorners:
      return axis.to == 1 ? 0 : x * (from - 1) / (to - 1);
    case Mapping::kAsymmetric:
      return x / scale;
    case Mapping::kHalfPixelForNearest:
      return (x + kHalf) / scale;
    case Mapping::kCrop:
      if (axis.to == 1) return kHalf * (begin + end) * (from - 1);
      return begin * (from - 1) + x * (end - begin) * (from - 1) / (to - 1);
    case Mapping::kPyTorchHalfPixel:
      if (axis.to == 1) return 0;
      break;
    case Mapping::kHalfPixel:
      break;
  }
  return (x + kHalf) / scale - kHalf;
}

// Models are trained and tested with float32 coordinates, whose rounding decides which position is
// nearest. So they are used here too, for as long as they can tell positions apart.
double source_coordinate(Mapping mapping, const Axis& axis, int64_t position) {
  constexpr int64_t kLongestInFloat = int64_t{1} << 22;
  return std::max(axis.from, axis.to) <= kLongestInFloat
             ? map_position<float>(mapping, axis, position)
             : map_position<double>(mapping, axis, position);
}

double rounded(double x, Rounding rounding) {
  if (rounding == Rounding::kHalfDown) return std::ceil(x - 0.5);
  if (rounding == Rounding::kHalfUp) return std::floor(x + 0.5);
  return rounding == Rounding::kDown ? std::floor(x) : std::ceil(x);
}

// Fills in the taps of one output position, which lies at `x` in the input. The filter is widened
// by 1 / `narrowing`.
void weigh(const Settings& settings, const Axis& axis, double x, double narrowing, int64_t position,
           const AxisTable& table) {
  const int64_t first = static_cast<int64_t>(std::floor(x)) - table.taps / 2 + 1;
  double total = 0;
  for (int64_t tap = 0; tap < table.taps; ++tap) {
    const int64_t source = std::clamp<int64_t>(first + tap, 0, axis.from - 1);
    const double distance = std::abs(static_cast<double>(first + tap) - x) * narrowing;
    double weight = settings.filter == Filter::kLinear
                        ? std::max(1 - distance, 0.0)
                        : cubic_weight(distance, settings.cubic_slope);
    if (settings.exclude_outside && source != first + tap) weight = 0;
    table.sources[tap * table.length + position] = source;
    table.weights[tap * table.length + position] = weight;
    total += weight;
  }
  for (int64_t tap = 0; tap < table.taps && total != 0; ++tap) {
    table.weights[tap * table.length + position] /= total;
  }
}

AxisTable make_table(const Settings& settings, const Axis& axis, Arena& scratch) {
  const double narrowing = settings.antialias ? std::min(axis.scale, 1.0) : 1;
  AxisTable table = {.length = axis.to};
  if (settings.filter != Filter::kNearest) {
    const double radius = settings.filter == Filter::kLinear ? 1 : 2;
    table.taps = 2 * static_cast<int64_t>(std::ceil(radius / narrowing));
  }
  table.sources = scratch.take<int64_t>(table.taps * table.length);
  table.weights = scratch.take<double>(table.taps * table.length);
  if (settings.mapping == Mapping::kCrop) table.outside = scratch.make<uint8_t>(table.length);

  const auto last = static_cast<double>(axis.from - 1);
  const bool round_up = settings.round_up_to_shrink && axis.scale < 1;
  for (int64_t position = 0; position < table.length; ++position) {
    double x = source_coordinate(settings.mapping, axis, position);
    const bool inside = x >= 0 && x <= last;
    if (settings.mapping == Mapping::kCrop && !inside) {
      table.outside[position] = 1;
      x = 0;
    }
    if (settings.filter == Filter::kNearest) {
      const double nearest = rounded(x, round_up ? Rounding::kUp : settings.rounding);
      table.sources[position] = static_cast<int64_t>(std::clamp(nearest, 0.0, last));
      table.weights[position] = 1;
    } else {
      weigh(settings, axis, x, narrowing, position, table);
    }
  }
  return table;
}

}  // namespace

void check_resize_modes(const Attributes& attributes) {
  const Settings settings(attributes);
  if (settings.antialias && settings.filter == Filter::kNearest) {
    fail(ErrorCode::kModel, "'antialias' needs the mode linear or cubic");
  }
}

std::span<AxisTable> resize_tables(const Call& call) {
  const Settings settings(call.attributes);
  const Dims& entries = call.attributes.dims("entries");
  const std::span<AxisTable> tables = call.scratch.make<AxisTable>(entries.size());
  size_t count = 0;
  for (size_t index = 0; index < entries.size(); ++index) {
    const int64_t entry = entries[index].evaluate({});
    if (entry < 0) continue;
    const Axis axis = read_axis(call, index, entry);
    if (axis.from == axis.to && axis.scale == 1 && axis.roi_begin == 0 && axis.roi_end == 1) {
      continue;
    }
    tables[count] = make_table(settings, axis, call.scratch);
    tables[count++].axis = index;
  }
  return tables.first(count);
}

void extrapolate(const Call& call, std::span<const AxisTable> tables) {
  const TensorView& output = call.output();
  const size_t size = size_of(output.dtype);
  const float given = call.attributes.real("extrapolation_value", 0);
  for (const AxisTable& table : tables) {
    if (table.outside.empty()) continue;
    const TensorView value = scratch_tensor(call, output.dtype, {});
    convert(DType::kF32, &given, 1, value.dtype, value.data, 1);
    const auto [outer, length, inner] = AroundAxis(output.shape, table.axis);
    for (int64_t position = 0; position < length; ++position) {
      if (table.outside[position] == 0) continue;
      copy_strided(size, {outer, inner}, value.data, {0, 0},
                   output.bytes() + position * inner * size, {length * inner, 1});
    }
  }
}

double cubic_weight(double distance, double slope) {
  if (distance <= 1) return ((slope + 2) * distance - (slope + 3)) * distance * distance + 1;
  return distance < 2 ? slope * (distance - 1) * (distance - 2) * (distance - 2) : 0;
}

}  // namespace linnet::ops
