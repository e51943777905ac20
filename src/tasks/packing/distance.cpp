#include "tasks/packing/distance.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "audio/mel.h"
#include "base/convert.h"

namespace linnet::packing {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

std::vector<float> floats_of(const Tensor& tensor) {
  std::vector<float> values(tensor.elements());
  convert(tensor.dtype, tensor.data, 1, DType::kF32, values.data(), tensor.elements());
  return values;
}

bool are_identical(const Tensor& a, const Tensor& b) {
  return a.dtype == b.dtype && a.shape == b.shape &&
         (a.elements() == 0 || std::memcmp(a.data, b.data, a.byte_size()) == 0);
}

bool is_finite(std::span<const float> values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

// Over all samples. Classes and indices count only if the model gives nothing else.
double relative_error(std::span<const Outputs> expected, std::span<const Outputs> actual) {
  const auto has_floats = [](const Tensor& tensor) { return is_float(tensor.dtype); };
  const bool skips_integers = std::ranges::any_of(expected.front(), has_floats);
  double largest = 0;
  for (size_t output = 0; output < expected.front().size(); ++output) {
    if (skips_integers && !has_floats(expected.front()[output])) continue;
    double difference = 0;
    double magnitude = 0;
    for (size_t sample = 0; sample < expected.size(); ++sample) {
      if (expected[sample][output].shape != actual[sample][output].shape) return kInfinity;
      const std::vector<float> wanted = floats_of(expected[sample][output]);
      const std::vector<float> got = floats_of(actual[sample][output]);
      for (size_t index = 0; index < wanted.size(); ++index) {
        if (!std::isfinite(wanted[index])) continue;
        difference += std::pow(double{got[index]} - wanted[index], 2);
        magnitude += std::pow(double{wanted[index]}, 2);
      }
    }
    if (!std::isfinite(difference)) return kInfinity;
    if (difference > 0) largest = std::max(largest, std::sqrt(difference / magnitude));
  }
  return largest;
}

double log_sum_exp(std::span<const float> row) {
  const double best = std::ranges::max(row);
  double sum = 0;
  for (const float logit : row) sum += std::exp(logit - best);
  return best + std::log(sum);
}

void compare_logits(std::span<const Outputs> expected, std::span<const Outputs> actual,
                    Distance& distance) {
  double rows = 0;
  double agreeing = 0;
  for (size_t sample = 0; sample < expected.size(); ++sample) {
    const std::vector<float> wanted = floats_of(expected[sample][0]);
    const std::vector<float> got = floats_of(actual[sample][0]);
    const size_t width = expected[sample][0].shape.back();
    for (size_t start = 0; start < std::min(wanted.size(), got.size()); start += width) {
      const auto p = std::span(wanted).subspan(start, width);
      const auto q = std::span(got).subspan(start, width);
      const double p_total = log_sum_exp(p);
      const double q_total = log_sum_exp(q);
      for (size_t token = 0; token < width; ++token) {
        const double log_p = p[token] - p_total;
        if (log_p > -kInfinity) distance.value += std::exp(log_p) * (log_p - (q[token] - q_total));
      }
      const bool agrees =
          std::ranges::max_element(p) - p.begin() == std::ranges::max_element(q) - q.begin();
      agreeing += agrees ? 1 : 0;
      ++rows;
    }
  }
  distance.value = std::isfinite(distance.value) ? distance.value / std::max(rows, 1.0) : kInfinity;
  distance.agreement = agreeing / std::max(rows, 1.0);
}

// A sum of differences between frames, and the number of those.
struct Path {
  double cost = kInfinity;
  double steps = 0;
};

// Along the cheapest warping of time, since one more frame in a sound shifts all that follows it.
// Both are [bands, frames].
Path align(std::span<const float> a, std::span<const float> b, size_t bands) {
  const size_t a_frames = a.size() / bands;
  const size_t b_frames = b.size() / bands;
  std::vector<Path> before(b_frames + 1);
  before[0].cost = 0;
  for (size_t row = 0; row < a_frames; ++row) {
    std::vector<float> sums(b_frames);
    for (size_t band = 0; band < bands; ++band) {
      for (size_t column = 0; column < b_frames; ++column) {
        sums[column] += std::abs(a[band * a_frames + row] - b[band * b_frames + column]);
      }
    }
    std::vector<Path> paths(b_frames + 1);
    for (size_t column = 0; column < b_frames; ++column) {
      const Path best =
          std::ranges::min({before[column], before[column + 1], paths[column]}, {}, &Path::cost);
      paths[column + 1] = {best.cost + sums[column] / static_cast<double>(bands), best.steps + 1};
    }
    before = std::move(paths);
  }
  return before.back();
}

void compare_audio(std::span<const Outputs> expected, std::span<const Outputs> actual,
                   int sample_rate, Distance& distance) {
  const MelSpectrogram mel({.size = 1024, .hop = 256},
                           {.sample_rate = sample_rate, .log = MelLog::kDecibels, .log_range = 80});
  Path whole = {.cost = 0};
  double change = 0;
  for (size_t sample = 0; sample < expected.size(); ++sample) {
    const std::vector<float> wanted = floats_of(expected[sample][0]);
    const std::vector<float> got = floats_of(actual[sample][0]);
    if (wanted.empty() || !is_finite(wanted)) continue;
    const Path path =
        is_finite(got) ? align(mel.forward(wanted), mel.forward(got), mel.bands()) : Path();
    whole = {whole.cost + path.cost, whole.steps + path.steps};
    const double ratio = static_cast<double>(got.size()) / static_cast<double>(wanted.size());
    change = std::max(change, std::abs(ratio - 1));
  }
  distance.value = whole.cost / std::max(whole.steps, 1.0);
  distance.length_change = change;
}

}  // namespace

std::string_view Distance::measure() const {
  return std::array{"relative_error", "log_mel_db", "kl_divergence"}[static_cast<size_t>(kind)];
}

Distance distance_between(std::span<const Outputs> expected, std::span<const Outputs> actual,
                          OutputKind kind, int sample_rate) {
  Distance distance = {.kind = kind, .samples = expected.size()};
  for (size_t sample = 0; sample < expected.size(); ++sample) {
    distance.is_identical &= std::ranges::equal(expected[sample], actual[sample], are_identical);
  }
  if (kind == OutputKind::kValues) distance.value = relative_error(expected, actual);
  if (kind == OutputKind::kAudio) compare_audio(expected, actual, sample_rate, distance);
  if (kind == OutputKind::kLogits) compare_logits(expected, actual, distance);
  return distance;
}

}  // namespace linnet::packing
