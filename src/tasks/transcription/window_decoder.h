#pragma once

#include <span>
#include <vector>

#include "tasks/transcription/features.h"
#include "tasks/transcription/transcription_model.h"

namespace linnet {

// Runs the two networks on one window of a recording, and holds their keys and values.
class WindowDecoder {
 public:
  explicit WindowDecoder(const TranscriptionModel& model);

  Job& job() { return decoder_.job(); }
  void set_trace(Trace* trace);

  // Encodes these frames, which are a window at most, and forgets all tokens.
  void listen(const Features& features, Range frames);

  void forget_tokens() { length_ = 0; }
  int64_t room() const { return context_ - length_; }  // for more tokens

  // The logits after the last of them, which the caller may change until the next call.
  std::span<float> read(std::span<const int32_t> tokens);

 private:
  const Model& encoder_model_;
  Runner encoder_;
  Runner decoder_;
  int64_t context_;
  int64_t length_ = 0;
  Tensor window_;
  Tensor cache_;
  std::vector<int64_t> ids_;
  std::vector<NamedTensor> inputs_;  // the decoder's, of which the last are the encoder's outputs
};

}  // namespace linnet
