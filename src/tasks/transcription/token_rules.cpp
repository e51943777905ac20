#include "tasks/transcription/token_rules.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/error.h"

namespace linnet {
namespace {

constexpr float kForbidden = -std::numeric_limits<float>::infinity();
// A whole vocabulary of tokens this far below the likeliest has 1% of its probability, at most.
constexpr float kNegligible = 16;

void forbid(std::span<float> logits) { std::ranges::fill(logits, kForbidden); }

// In independent lanes, which the compiler makes vectors of.
float peak_of(std::span<const float> logits) {
  std::array<float, 8> peaks{};
  peaks.fill(kForbidden);
  for (; logits.size() >= peaks.size(); logits = logits.subspan(peaks.size())) {
#pragma GCC unroll 8
    for (size_t lane = 0; lane < peaks.size(); ++lane)
      peaks[lane] = logits[lane] > peaks[lane] ? logits[lane] : peaks[lane];
  }
  for (const float logit : logits) peaks[0] = std::max(peaks[0], logit);
  return std::ranges::max(peaks);
}

float log_sum_exp_below(std::span<const float> logits, float peak) {
  float sum = 0;
  for (const float logit : logits) {
    if (logit > peak - kNegligible) sum += std::exp(logit - peak);
  }
  return peak + std::log(sum);
}

}  // namespace

float log_sum_exp(std::span<const float> logits) {
  return log_sum_exp_below(logits, peak_of(logits));
}

// A window starts with a time. Each text ends with a later one, and another starts the next text.
void TokenChooser::order_timestamps(std::span<float> logits,
                                    std::span<const int32_t> written) const {
  const int32_t first = controls_.first_timestamp();
  const std::span<float> others = logits.first(first);
  const std::span<float> times = logits.subspan(first);
  logits[controls_.no_timestamps] = kForbidden;
  if (written.empty()) {
    forbid(others);
    forbid(times.subspan(std::min(controls_.latest_first_timestamp + 1, std::ssize(times))));
    return;
  }
  const auto is_time = [&](int32_t token) { return token >= first; };
  const bool follows_text = written.size() > 1 && !is_time(written[written.size() - 2]);
  const bool has_closed = is_time(written.back()) && follows_text;
  if (is_time(written.back())) forbid(has_closed ? logits.first(controls_.end) : times);
  const auto latest = std::find_if(written.rbegin(), written.rend(), is_time);
  forbid(times.first(*latest - first + (has_closed ? 0 : 1)));
  // The probability of a time is spread over its neighbours.
  if (log_sum_exp(times) > peak_of(others)) forbid(others);
}

TokenChooser::Choice TokenChooser::choose(std::span<float> logits, std::span<const int32_t> written,
                                          bool has_timestamps) {
  for (const int32_t token : controls_.suppressed) logits[token] = kForbidden;
  if (written.empty()) {
    for (const int32_t token : controls_.suppressed_at_start) logits[token] = kForbidden;
  }
  if (has_timestamps) order_timestamps(logits, written);
  const float peak = peak_of(logits);
  if (!std::isfinite(peak)) {
    fail(ErrorCode::kRuntime, "the model's logits are not finite; its weights may be damaged");
  }
  const int32_t token =
      temperature_ > 0 ? draw(logits, peak)
                       : static_cast<int32_t>(std::ranges::find(logits, peak) - logits.begin());
  return {token, logits[token] - log_sum_exp_below(logits, peak)};
}

// Each token in turn replaces the choice, with its share of the weight so far.
int32_t TokenChooser::draw(std::span<const float> logits, float peak) {
  int32_t chosen = 0;
  double total = 0;
  for (int32_t token = 0; token < std::ssize(logits); ++token) {
    const double exponent = (logits[token] - peak) / temperature_;
    if (!(exponent > -kNegligible)) continue;
    const double weight = std::exp(exponent);
    total += weight;
    if (static_cast<double>(random_() >> 11) * 0x1p-53 * total < weight) chosen = token;
  }
  return chosen;
}

}  // namespace linnet
