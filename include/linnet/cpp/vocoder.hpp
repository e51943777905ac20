// From a mel spectrogram to sound. See linnet/vocoder.h.
#ifndef LINNET_CPP_VOCODER_HPP
#define LINNET_CPP_VOCODER_HPP

#include <exception>
#include <functional>
#include <string>
#include <vector>

#include "linnet/cpp/audio.hpp"
#include "linnet/cpp/base.hpp"
#include "linnet/cpp/model.hpp"
#include "linnet/cpp/tensor.hpp"
#include "linnet/vocoder.h"

namespace linnet {
inline namespace v1 {

// The C structs, with their defaults filled in.
struct VocoderOptions : linnet_vocoder_options {
  VocoderOptions() : linnet_vocoder_options LINNET_VOCODER_OPTIONS_INIT {}
};
struct VocoderRunOptions : linnet_vocoder_run_options {
  VocoderRunOptions() : linnet_vocoder_run_options LINNET_VOCODER_RUN_OPTIONS_INIT {}
};

class Vocoder : public Handle<linnet_vocoder, linnet_vocoder_destroy> {
 public:
  // Returns whether to go on.
  using Callback = std::function<bool(const linnet_vocoder_chunk&)>;

  using Handle::Handle;

  explicit Vocoder(const Model& model, const VocoderOptions& options = {})
      : Handle(detail::result_of<linnet_vocoder*>(linnet_vocoder_create, model.get(), &options)) {}

  static Vocoder load(const std::string& name, const ModelOptions& model_options = {},
                      const VocoderOptions& options = {}) {
    return Vocoder(detail::result_of<linnet_vocoder*>(linnet_vocoder_load, name.c_str(),
                                                      &model_options, &options));
  }

  static Vocoder griffin_lim(
      const Mel& mel, const linnet_griffin_lim_options& options = LINNET_GRIFFIN_LIM_OPTIONS_INIT) {
    return Vocoder(
        detail::result_of<linnet_vocoder*>(linnet_vocoder_create_griffin_lim, mel.get(), &options));
  }

  size_t bands() const { return detail::result_of<size_t>(linnet_vocoder_get_bands, get()); }

  // `inputs`, if there are any, take the place of those in `options`.
  Tensor run(const Tensor& spectrogram, VocoderRunOptions options = {},
             const std::vector<NamedTensor>& inputs = {}) const {
    const std::vector<linnet_named_tensor> named = detail::to_c(inputs);
    set_inputs(options, named);
    return Tensor::made_by(linnet_vocoder_run, get(), spectrogram.get(), &options);
  }

  // False if the callback stopped it. What the callback throws stops it too, and is thrown on.
  bool stream(const Tensor& spectrogram, const Callback& callback, VocoderRunOptions options = {},
              const std::vector<NamedTensor>& inputs = {}) const {
    const std::vector<linnet_named_tensor> named = detail::to_c(inputs);
    set_inputs(options, named);
    Receiver receiver = {callback, nullptr};
    const linnet_status status = linnet_vocoder_stream(
        get(), spectrogram.get(), &options, callback ? Receiver::receive : nullptr, &receiver);
    if (receiver.thrown) std::rethrow_exception(receiver.thrown);
    if (status != LINNET_CANCELLED) check(status);
    return status == LINNET_OK;
  }

 private:
  struct Receiver {
    const Callback& callback;
    std::exception_ptr thrown;

    static linnet_status receive(const linnet_vocoder_chunk* chunk, void* user) noexcept {
      Receiver& self = *static_cast<Receiver*>(user);
      try {
        return self.callback(*chunk) ? LINNET_OK : LINNET_CANCELLED;
      } catch (...) {
        self.thrown = std::current_exception();
        return LINNET_CANCELLED;
      }
    }
  };

  static void set_inputs(VocoderRunOptions& options,
                         const std::vector<linnet_named_tensor>& named) {
    if (named.empty()) return;
    options.inputs = named.data();
    options.input_count = named.size();
  }
};

}  // namespace v1
}  // namespace linnet

#endif  // LINNET_CPP_VOCODER_HPP
