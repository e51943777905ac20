// Connectionist temporal classification: from each frame's probabilities to a text.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/tensor.h"

namespace linnet {

class Alphabet;

inline constexpr int kMaxBeamWidth = 1024;

// A row for each frame.
class CtcFrames {
 public:
  // From an output [..., frames, classes] of logits or of probabilities. It is float32,
  // and this may share its elements.
  explicit CtcFrames(const Tensor& output);

  int64_t size() const { return values_.shape[0]; }
  int64_t classes() const { return values_.shape[1]; }
  std::span<const float> operator[](int64_t frame) const {
    return values_.span<const float>().subspan(frame * classes(), classes());
  }

 private:
  Tensor values_;
};

struct CtcToken {
  int32_t id = 0;
  int64_t frame = 0;      // where it begins
  float probability = 0;  // in that frame
};

// A width of 1 takes each frame's likeliest class. A wider beam looks for the likeliest text,
// summing over the ways to align it.
std::vector<CtcToken> decode_ctc(const CtcFrames& frames, int32_t blank, int beam_width);

struct CtcText {
  static CtcText spell(std::vector<CtcToken> tokens, const Alphabet& alphabet, int64_t classes);

  std::string text;  // without outer spaces
  std::vector<CtcToken> tokens;
  float confidence = 0;  // their mean probability
};

}  // namespace linnet
