// Models and sessions. See linnet/model.h.
#ifndef LINNET_CPP_MODEL_HPP
#define LINNET_CPP_MODEL_HPP

#include <initializer_list>
#include <memory>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "linnet/cpp/base.hpp"
#include "linnet/cpp/extension.hpp"
#include "linnet/cpp/profiler.hpp"
#include "linnet/cpp/tensor.hpp"
#include "linnet/model.h"

namespace linnet {
inline namespace v1 {

inline std::vector<linnet_device_info> devices() {
  std::vector<linnet_device_info> all(detail::result_of<size_t>(linnet_device_count));
  for (size_t index = 0; index < all.size(); ++index) {
    all[index] = detail::struct_of<linnet_device_info>(linnet_device_get_info, index);
  }
  return all;
}

// The C structs, with their defaults filled in.
struct ModelOptions : linnet_model_options {
  ModelOptions() : linnet_model_options LINNET_MODEL_OPTIONS_INIT {}
};
struct SessionOptions : linnet_session_options {
  SessionOptions() : linnet_session_options LINNET_SESSION_OPTIONS_INIT {}
};

struct Port {
  std::string name;
  linnet_port_kind kind;
  linnet_dtype dtype;
  bool is_optional;
  bool has_rank;
  Shape shape;  // -1 where a size may change
  std::vector<std::string> size_names;
};

namespace detail {

inline Port to_port(const linnet_port& port) {
  return {port.name,
          port.kind,
          port.dtype,
          port.is_optional,
          port.has_rank,
          Shape(port.shape, port.shape + port.rank),
          std::vector<std::string>(port.size_names, port.size_names + port.rank)};
}

}  // namespace detail

class Model : public Handle<linnet_model, linnet_model_destroy>,
              public detail::Extensible<Model, linnet_model_attach, linnet_model_detach,
                                        linnet_model_set_blend, linnet_model_list_extensions> {
 public:
  using Handle::Handle;

  // Takes the model that a C function gives through its last parameter.
  template <typename Function, typename... Args>
  static Model made_by(Function function, Args... args) {
    return Model(detail::result_of<linnet_model*>(function, args...));
  }

  static Model load(const std::string& name, const ModelOptions& options = {}) {
    return made_by(linnet_model_load, name.c_str(), &options);
  }
  static Model load_file(const std::string& path, const ModelOptions& options = {}) {
    return made_by(linnet_model_load_file, path.c_str(), &options);
  }
  static Model load_memory(const void* data, size_t bytes, const ModelOptions& options = {}) {
    return made_by(linnet_model_load_memory, data, bytes, &options);
  }

  // The model holds `owner` for as long as it needs the bytes.
  static Model load_borrowed(const void* data, size_t bytes, std::shared_ptr<const void> owner,
                             const ModelOptions& options = {}) {
    using Owner = std::shared_ptr<const void>;
    auto user = std::make_unique<Owner>(std::move(owner));
    Model model = made_by(linnet_model_load_borrowed, data, bytes, user.get(),
                          detail::delete_user<Owner>, &options);
    std::ignore = user.release();
    return model;
  }

  std::string name() const { return info().name; }
  std::string device() const { return info().device; }
  int threads() const { return info().threads; }
  std::vector<Port> inputs() const { return ports(linnet_model_get_input, info().input_count); }
  std::vector<Port> outputs() const { return ports(linnet_model_get_output, info().output_count); }

 private:
  linnet_model_info info() const {
    return detail::struct_of<linnet_model_info>(linnet_model_get_info, get());
  }

  std::vector<Port> ports(decltype(&linnet_model_get_input) get_port, size_t count) const {
    std::vector<Port> all;
    for (size_t index = 0; index < count; ++index) {
      all.push_back(detail::to_port(detail::struct_of<linnet_port>(get_port, get(), index)));
    }
    return all;
  }
};

// It does not own the tensor: session.run({{"x", x}, {"mask", mask}}).
struct NamedTensor {
  NamedTensor(std::string port, const Tensor& value) : name(std::move(port)), tensor(value.get()) {}

  std::string name;
  linnet_tensor* tensor;
};

namespace detail {

inline std::vector<linnet_named_tensor> to_c(const std::vector<NamedTensor>& tensors) {
  std::vector<linnet_named_tensor> converted;
  for (const NamedTensor& named : tensors) converted.push_back({named.name.c_str(), named.tensor});
  return converted;
}

}  // namespace detail

class Session : public Handle<linnet_session, linnet_session_destroy> {
 public:
  using Handle::Handle;

  explicit Session(const Model& model, const SessionOptions& options = {})
      : Handle(detail::result_of<linnet_session*>(linnet_session_create, model.get(), &options)) {}

  void set_seed(uint64_t seed) { check(linnet_session_set_seed(get(), seed)); }
  void set_profiler(const Profiler& profiler) {
    check(linnet_session_set_profiler(get(), profiler.get()));
  }

  void set_urgency(linnet_priority priority, double deadline_ms = LINNET_FOREVER) {
    check(linnet_session_set_urgency(get(), priority, deadline_ms));
  }
  void cancel() { check(linnet_session_cancel(get())); }
  void resume() { check(linnet_session_resume(get())); }

  // The named outputs, or if there are no names, all in the model's order.
  std::vector<Tensor> run(const std::vector<NamedTensor>& inputs,
                          std::initializer_list<std::string> output_names = {}) {
    return run(inputs, std::vector<std::string>(output_names));
  }
  std::vector<Tensor> run(const std::vector<NamedTensor>& inputs,
                          const std::vector<std::string>& output_names) {
    std::vector<const char*> names;
    for (const std::string& name : output_names) names.push_back(name.c_str());
    std::vector<Tensor> outputs(names.empty()
                                    ? detail::result_of<size_t>(linnet_session_output_count, get())
                                    : names.size());
    std::vector<linnet_tensor*> handles(outputs.size());
    check(linnet_session_run(get(), detail::to_c(inputs).data(), inputs.size(),
                             names.empty() ? nullptr : names.data(), handles.size(),
                             handles.data()));
    for (size_t index = 0; index < outputs.size(); ++index) outputs[index].reset(handles[index]);
    return outputs;
  }

  void run_into(const std::vector<NamedTensor>& inputs, const std::vector<NamedTensor>& outputs) {
    check(linnet_session_run_into(get(), detail::to_c(inputs).data(), inputs.size(),
                                  detail::to_c(outputs).data(), outputs.size()));
  }

  linnet_output_stream_info start_stream(const std::vector<NamedTensor>& inputs) {
    return detail::struct_of<linnet_output_stream_info>(linnet_session_start_stream, get(),
                                                        detail::to_c(inputs).data(), inputs.size());
  }
  // Empty after the last: while (Tensor piece = session.read_stream(4096)) ...
  Tensor read_stream(int64_t positions) {
    return Tensor::made_by(linnet_session_read_stream, get(), positions);
  }
};

}  // namespace v1
}  // namespace linnet

#endif  // LINNET_CPP_MODEL_HPP
