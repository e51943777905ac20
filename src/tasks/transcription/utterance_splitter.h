#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

namespace linnet {

// Cuts live sound at the speaker's pauses, so that each part can be transcribed as soon as it ends.
// It goes by loudness against the quietest of the last few seconds, and holds at most one part.
class UtteranceSplitter {
 public:
  struct Part {
    double start = 0;  // seconds since the first sample
    std::vector<float> samples;
  };

  // A part that reaches `longest` seconds is cut where it was lately quietest.
  UtteranceSplitter(int sample_rate, double longest);

  // Gives the parts that these samples complete.
  std::vector<Part> push(std::span<const float> samples);
  // Gives the part that is under way, if any.
  std::optional<Part> finish();

 private:
  std::optional<Part> add_block();
  Part take(size_t blocks);

  int sample_rate_;
  size_t block_samples_;
  size_t most_blocks_;
  int64_t taken_ = 0;  // the samples before those held
  std::vector<float> held_;
  std::vector<float> powers_;  // of each whole block that is held
  std::deque<float> recent_;   // of the latest blocks, held or not
  size_t loud_blocks_ = 0;
  size_t quiet_blocks_ = 0;  // since the last loud one
};

}  // namespace linnet
