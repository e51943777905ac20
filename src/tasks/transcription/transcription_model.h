#pragma once

#include <memory>
#include <string>

#include "audio/mel.h"
#include "engine/model.h"
#include "models/checkpoint.h"
#include "tasks/transcription/control_tokens.h"
#include "text/tokenizer.h"

namespace linnet {

// A Whisper model. Threads may share one, each with a Transcriber of its own.
struct TranscriptionModel {
  // `model` is a folder, a LEF file or a name on the hub. CheckpointOptions describes `storage`.
  static std::shared_ptr<const TranscriptionModel> load(const std::string& model,
                                                        ModelOptions options = {},
                                                        const std::string& storage = "");
  static std::shared_ptr<const TranscriptionModel> load(const ModelPath& folder,
                                                        const std::string& name,
                                                        ModelOptions options,
                                                        const std::string& storage);

  int sample_rate() const { return mel.options().sample_rate; }
  double frame_seconds() const { return static_cast<double>(mel.stft().hop()) / sample_rate(); }

  std::string name;  // as it was given
  std::shared_ptr<const Tokenizer> tokenizer;
  ControlTokens controls;
  MelSpectrogram mel;
  int64_t window_frames = 0;  // how many the encoder reads
  DecoderSizes sizes;
  std::shared_ptr<const Model> encoder;
  std::shared_ptr<const Model> decoder;
};

}  // namespace linnet
