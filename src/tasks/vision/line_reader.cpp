#include "tasks/vision/line_reader.h"

namespace linnet::vision {
namespace {

// As PP-OCR's recognisers are trained.
image::Preprocessing usual_steps(const Model& /*model*/, const InputForm& /*form*/) {
  return {.fit = image::Fit::kLine,
          .size = image::Size{320, 48},
          .longest_side = 8192,
          .padding = {127.5, 127.5, 127.5},
          .is_bgr = true,
          .normalization = image::kMinusOneToOne};
}

ImageNetwork network_of(const ModelBundle& model, const VisionOptions& options) {
  if (model.is_checkpoint() && checkpoint_task(model.folder) == CheckpointTask::kSpellsSpeech) {
    fail(ErrorCode::kInvalidArgument, "{} reads sound, and not pictures", model.name);
  }
  model.require_task(std::nullopt);
  return {model, options, usual_steps};
}

}  // namespace

LineReader::LineReader(const ModelBundle& model, const VisionOptions& options,
                       const std::optional<std::string>& alphabet)
    : network_(network_of(model, options)), alphabet_(Alphabet::of(model, alphabet)) {}

CtcFrames LineReader::frames_of(Runner& runner, const TensorView& pixels) const {
  const std::vector<Tensor> outputs = network_.run(runner, pixels);
  try {
    CtcFrames frames(outputs.at(0));
    alphabet_.check(frames.classes());
    return frames;
  } catch (const Error& error) {
    throw error.within(network_.model()->name());
  }
}

CtcText LineReader::read(Runner& runner, const PreparedImage& image, int beam_width) const {
  const CtcFrames frames = frames_of(runner, image.tensor);
  return CtcText::spell(decode_ctc(frames, alphabet_.blank(), beam_width), alphabet_,
                        frames.classes());
}

}  // namespace linnet::vision
