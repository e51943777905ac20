// How far one model's outputs are from another's.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/tensor.h"

namespace linnet::packing {

enum class OutputKind : uint8_t { kValues, kAudio, kLogits };

struct Distance {
  std::string_view measure() const;  // "relative_error", "log_mel_db" or "kl_divergence"

  OutputKind kind = OutputKind::kValues;
  // The largest relative L2 error of any output; or the mean absolute difference of the log-mel
  // spectrograms, in decibels; or the mean KL divergence of a position's logits, in nats.
  double value = 0;
  std::optional<double> length_change;  // of audio: the largest for any sample, as a share
  std::optional<double> agreement;      // of logits: the share of positions with the same best
  size_t samples = 0;
  bool is_identical = true;  // to the bit
};

using Outputs = std::vector<Tensor>;  // of one run; for audio and logits, just that one

// `sample_rate` is for audio.
Distance distance_between(std::span<const Outputs> expected, std::span<const Outputs> actual,
                          OutputKind kind, int sample_rate);

}  // namespace linnet::packing
