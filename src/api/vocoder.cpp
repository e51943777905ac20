#include "linnet/vocoder.h"

#include <algorithm>

#include "api/arguments.h"
#include "api/guard.h"
#include "api/handles.h"
#include "api/models.h"
#include "api/schedulers.h"
#include "api/spectra.h"
#include "api/tensors.h"
#include "hub/resolve.h"
#include "tasks/speech/vocoder.h"

namespace linnet::api {
namespace {

struct VocoderObject {
  using Handle = linnet_vocoder;
  static constexpr std::string_view kKind = "vocoder";

  std::unique_ptr<const Vocoder> vocoder;
  std::shared_ptr<Allocator> allocator;  // the model's
};

VocoderOptions vocoder_options(const linnet_vocoder_options* given) {
  const auto options = read_options(given, linnet_vocoder_options LINNET_VOCODER_OPTIONS_INIT);
  if (options.layout < LINNET_VOCODER_LAYOUT_AUTO ||
      options.layout > LINNET_VOCODER_LAYOUT_FRAMES_BANDS) {
    fail(ErrorCode::kInvalidArgument, "{} is not a linnet_vocoder_layout",
         static_cast<int>(options.layout));
  }
  return {options.input != nullptr ? options.input : "", static_cast<MelLayout>(options.layout),
          urgency_of(options.priority, LINNET_FOREVER).priority};
}

linnet_vocoder* publish_vocoder(std::unique_ptr<const Vocoder> vocoder,
                                std::shared_ptr<Allocator> allocator) {
  return publish(
      std::make_shared<VocoderObject>(VocoderObject{std::move(vocoder), std::move(allocator)}));
}

// One run or stream. It keeps the vocoder and the tensors, whose handles a callback may destroy.
class VocoderCall {
 public:
  VocoderCall(const linnet_vocoder* vocoder, const linnet_tensor* spectrogram,
              const linnet_vocoder_run_options* given)
      : object_(lookup<VocoderObject>(vocoder)), scope_(object_->allocator) {
    const auto options =
        read_options(given, linnet_vocoder_run_options LINNET_VOCODER_RUN_OPTIONS_INIT);
    request_ = {.spectrogram = keep(spectrogram, "spectrogram"),
                .seed = options.seed,
                .first_chunk = chunk_size(options.first_chunk_samples),
                .largest_chunk = chunk_size(options.longest_chunk_samples)};
    for (const auto& input : array_argument(options.inputs, options.input_count, "inputs")) {
      const std::string name = required(input.name, "an input's name");
      request_.other_inputs.push_back({name, keep(input.tensor, name)});
    }
  }

  linnet_tensor* run() const { return new_tensor_handle(object_->vocoder->run(request_)); }

  void stream(linnet_vocoder_callback callback, void* user) const {
    object_->vocoder->stream(request_, [&](const VocoderChunk& chunk) {
      const linnet_vocoder_chunk shown = {sizeof shown, chunk.samples.data(), chunk.samples.size(),
                                          static_cast<size_t>(chunk.position),
                                          static_cast<size_t>(chunk.total)};
      const AllocatorScope callers(nullptr);
      call_back("the callback", callback, &shown, user);
    });
  }

 private:
  static int64_t chunk_size(size_t samples) {
    return static_cast<int64_t>(std::min<uint64_t>(samples, kMaxElements));
  }

  TensorView keep(const linnet_tensor* tensor, std::string_view name) {
    return tensors_.emplace_back(dense_tensor(tensor, name));
  }

  std::shared_ptr<const VocoderObject> object_;
  AllocatorScope scope_;
  std::vector<Tensor> tensors_;
  VocoderRequest request_;
};

}  // namespace
}  // namespace linnet::api

using namespace linnet;       // NOLINT(google-build-using-namespace)
using namespace linnet::api;  // NOLINT(google-build-using-namespace)

linnet_status linnet_vocoder_create(const linnet_model* model,
                                    const linnet_vocoder_options* options,
                                    linnet_vocoder** vocoder) {
  return guarded(__func__, [&] {
    linnet_vocoder*& result = result_argument(vocoder, "vocoder");
    const SharedModel shared = model_of(model);
    result = publish_vocoder(Vocoder::of_model(shared.model, vocoder_options(options)),
                             shared.allocator);
  });
}

linnet_status linnet_vocoder_load(const char* name, const linnet_model_options* model_options,
                                  const linnet_vocoder_options* options, linnet_vocoder** vocoder) {
  return guarded(__func__, [&] {
    linnet_vocoder*& result = result_argument(vocoder, "vocoder");
    const ModelSettings settings = model_settings(model_options);
    const VocoderOptions chosen = vocoder_options(options);
    const AllocatorScope scope(settings.allocator);
    result = publish_vocoder(
        Vocoder::load(resolve_model(required(name, "name")), settings.engine, chosen),
        settings.allocator);
  });
}

linnet_status linnet_vocoder_create_griffin_lim(const linnet_mel* mel,
                                                const linnet_griffin_lim_options* options,
                                                linnet_vocoder** vocoder) {
  return guarded(__func__, [&] {
    linnet_vocoder*& result = result_argument(vocoder, "vocoder");
    result =
        publish_vocoder(Vocoder::griffin_lim(mel_of(mel), griffin_lim_options(options)), nullptr);
  });
}

linnet_status linnet_vocoder_destroy(linnet_vocoder* vocoder) {
  return guarded(__func__, [&] { retire<VocoderObject>(vocoder); });
}

linnet_status linnet_vocoder_get_bands(const linnet_vocoder* vocoder, size_t* bands) {
  return guarded(__func__, [&] {
    size_t& result = result_argument(bands, "bands");
    result = static_cast<size_t>(lookup<VocoderObject>(vocoder)->vocoder->bands());
  });
}

linnet_status linnet_vocoder_run(const linnet_vocoder* vocoder, const linnet_tensor* spectrogram,
                                 const linnet_vocoder_run_options* options, linnet_tensor** sound) {
  return guarded(__func__, [&] {
    linnet_tensor*& result = result_argument(sound, "sound");
    result = VocoderCall(vocoder, spectrogram, options).run();
  });
}

linnet_status linnet_vocoder_stream(const linnet_vocoder* vocoder, const linnet_tensor* spectrogram,
                                    const linnet_vocoder_run_options* options,
                                    linnet_vocoder_callback callback, void* user) {
  return guarded(__func__, [&] {
    VocoderCall(vocoder, spectrogram, options).stream(required(callback, "callback"), user);
  });
}
