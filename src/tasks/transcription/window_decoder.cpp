#include "tasks/transcription/window_decoder.h"

#include <array>

#include "runtime/scheduler.h"

namespace linnet {

WindowDecoder::WindowDecoder(const TranscriptionModel& model)
    : encoder_model_(*model.encoder),
      encoder_(model.encoder),
      decoder_(model.decoder),
      context_(model.sizes.context),
      window_(DType::kF32, {1, model.mel.bands(), model.window_frames}),
      cache_(DType::kF32,
             {2 * model.sizes.layers, model.sizes.key_heads, context_, model.sizes.head_depth}) {}

void WindowDecoder::set_trace(Trace* trace) {
  encoder_.set_trace(trace);
  decoder_.set_trace(trace);
}

void WindowDecoder::listen(const Features& features, Range frames) {
  features.copy_window(frames, window_.span<float>());
  const Job::Turn turn(job());  // which the encoder shares, with its urgency and its cancelling
  const std::array<NamedTensor, 1> input = {{{"input_features", window_}}};
  const std::span<const TensorView> memory = encoder_.run(input);
  inputs_ = {{"input_ids"}, {"past"}, {"cache", cache_}};
  for (size_t index = 0; index < memory.size(); ++index)
    inputs_.push_back({encoder_model_.outputs()[index].name, memory[index]});
  forget_tokens();
}

std::span<float> WindowDecoder::read(std::span<const int32_t> tokens) {
  ids_.assign(tokens.begin(), tokens.end());
  inputs_[0].tensor = {DType::kI64, {1, std::ssize(ids_)}, ids_.data()};
  inputs_[1].tensor = {DType::kF32, {length_, 0}, cache_.data};
  const std::span<float> logits = decoder_.run(inputs_)[0].span<float>();
  length_ += std::ssize(tokens);
  return logits;
}

}  // namespace linnet
