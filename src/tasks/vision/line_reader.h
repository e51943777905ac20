// Reads a picture of one line of text with a CTC model. See docs/ctc.md.
#pragma once

#include "tasks/common/alphabet.h"
#include "tasks/common/ctc.h"
#include "tasks/vision/image_network.h"

namespace linnet::vision {

// Immutable, so threads may share one, each with a Runner of its own for network().model().
class LineReader {
 public:
  LineReader(const ModelBundle& model, const VisionOptions& options,
             const std::optional<std::string>& alphabet);

  const ImageNetwork& network() const { return network_; }
  const Alphabet& alphabet() const { return alphabet_; }

  // Valid until the runner's next run. The alphabet suits them.
  CtcFrames frames_of(Runner& runner, const TensorView& pixels) const;

  CtcText read(Runner& runner, const PreparedImage& image, int beam_width) const;

 private:
  ImageNetwork network_;
  Alphabet alphabet_;
};

}  // namespace linnet::vision
