// Which token Whisper writes next: the rules that `transformers` applies, and the draw.
#pragma once

#include <random>
#include <span>

#include "tasks/transcription/control_tokens.h"

namespace linnet {

// The logarithm of the sum of the exponentials. Logits that are not numbers count for nothing.
float log_sum_exp(std::span<const float> logits);

class TokenChooser {
 public:
  struct Choice {
    int32_t token = 0;
    float log_probability = 0;  // among the tokens that the rules allow
  };

  TokenChooser(const ControlTokens& controls, double temperature, uint64_t seed)
      : controls_(controls), temperature_(temperature), random_(seed) {}

  // `written` are the window's tokens so far. This overwrites the logits of forbidden tokens.
  Choice choose(std::span<float> logits, std::span<const int32_t> written, bool has_timestamps);

 private:
  void order_timestamps(std::span<float> logits, std::span<const int32_t> written) const;
  int32_t draw(std::span<const float> logits, float peak);

  const ControlTokens& controls_;
  double temperature_;
  std::mt19937_64 random_;
};

}  // namespace linnet
