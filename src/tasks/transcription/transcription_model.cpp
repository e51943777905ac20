#include "tasks/transcription/transcription_model.h"

#include "base/json_field.h"
#include "engine/shared_threads.h"
#include "hub/model_folder.h"

namespace linnet {
namespace {

MelSpectrogram read_mel(const ModelPath& file, int bands) {
  const auto read = [&](const JsonField& config) {
    const auto setting = [&](const char* name, int low, int high, int fallback) {
      return static_cast<int>(config[name].integer(low, high, fallback));
    };
    // Features pads the signal itself.
    return MelSpectrogram({.size = setting("n_fft", 16, 4096, 400),
                           .hop = setting("hop_length", 16, 4096, 160),
                           .padding = 0},
                          {.sample_rate = setting("sampling_rate", 8000, 48000, 16000),
                           .bands = bands,
                           .high_hz = 8000,
                           .log = MelLog::kBase10});
  };
  return file.exists() ? read_json_file(file, read) : read(JsonField::parse("{}"));
}

}  // namespace

std::shared_ptr<const TranscriptionModel> TranscriptionModel::load(const std::string& model,
                                                                   ModelOptions options,
                                                                   const std::string& storage) {
  return load(open_if_packed(resolve_model_folder(model, ModelFiles::kAll)), model,
              std::move(options), storage);
}

std::shared_ptr<const TranscriptionModel> TranscriptionModel::load(const ModelPath& folder,
                                                                   const std::string& name,
                                                                   ModelOptions options,
                                                                   const std::string& storage) {
  const auto checkpoint =
      EncoderDecoderCheckpoint::open(folder, EncoderDecoderCheckpoint::Reads::kSpeech, storage);
  const std::shared_ptr<const Tokenizer> tokenizer = Tokenizer::load(folder);
  TranscriptionModel loaded = {
      .name = name,
      .tokenizer = tokenizer,
      .controls = ControlTokens::read(folder, *tokenizer, checkpoint.decoder_sizes.vocabulary),
      .mel = read_mel(folder / "preprocessor_config.json",
                      static_cast<int>(checkpoint.encoder_sizes.bands)),
      .window_frames = checkpoint.encoder_sizes.context,
      .sizes = checkpoint.decoder_sizes};
  options.scheduler = scheduler_for(options);
  loaded.encoder = Model::load(checkpoint.encoder, options);
  loaded.encoder->pass_on_fallback(options);
  loaded.decoder = Model::load(checkpoint.decoder, options);
  return std::make_shared<const TranscriptionModel>(std::move(loaded));
}

}  // namespace linnet
