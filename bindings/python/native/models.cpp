#include "models.h"

#include <algorithm>
#include <cstring>

#include "arrays.h"
#include "extensions.h"
#include "linnet/metadata.h"
#include "linnet/packing.h"
#include "linnet/sequence.h"
#include "operators.h"
#include "parts.h"

namespace linnet::python {
namespace {

using SequenceHandle = Handle<linnet_sequence, linnet_sequence_destroy>;

const linnet_port* find_port(const std::vector<linnet_port>& ports, const char* name) {
  const auto found = std::ranges::find_if(
      ports, [&](const linnet_port& port) { return std::strcmp(port.name, name) == 0; });
  return found != ports.end() ? &*found : nullptr;
}

// A run's inputs. It keeps all that they point to, since another thread may change the dict.
class Feeds {
 public:
  Feeds(const nb::dict& feeds, const std::vector<linnet_port>& ports) {
    tensors_.reserve(feeds.size());
    for (const auto [key, value] : feeds) {
      const char* name = text_of(names_.emplace_back(nb::borrow(key)), "an input's name");
      const linnet_port* port = find_port(ports, name);
      const linnet_dtype dtype = port != nullptr ? port->dtype : LINNET_DTYPE_UNDEFINED;
      if (port != nullptr && port->is_optional && value.is_none()) continue;
      if (port != nullptr && port->kind == LINNET_PORT_SEQUENCE) {
        values.push_back({.name = name, .sequence = add_sequence(value, dtype, name)});
      } else {
        values.push_back({name, tensors_.emplace_back(value, dtype, "the input", name).get()});
      }
    }
  }

  std::vector<linnet_named_value> values;

 private:
  linnet_sequence* add_sequence(nb::handle list, linnet_dtype dtype, const char* name) {
    if (!nb::isinstance<nb::list>(list) && !nb::isinstance<nb::tuple>(list)) {
      fail(LINNET_ERROR_INVALID_ARGUMENT,
           "the input '" + std::string(name) + "' must be a list of arrays");
    }
    std::vector<linnet_tensor*> parts;
    for (const nb::handle part : list) {
      parts.push_back(tensors_.emplace_back(part, dtype, "an array of the input", name).get());
    }
    check(linnet_sequence_create(parts.data(), parts.size(), sequences_.emplace_back().out()));
    return sequences_.back().get();
  }

  std::vector<nb::object> names_;
  std::vector<Borrowed> tensors_;
  std::vector<SequenceHandle> sequences_;
};

// Sizes that do not fit each other may show only at some node. The caller needs to know which of
// the inputs had what.
linnet_status naming_inputs(linnet_status status, const std::vector<linnet_named_value>& inputs) {
  if (status != LINNET_ERROR_INVALID_ARGUMENT) return status;
  std::string message = linnet_last_error_message();
  if (message.find("put '") != std::string::npos) return status;  // it names an input or output
  const char* joint = "; the input";
  for (const linnet_named_value& input : inputs) {
    linnet_tensor_info info = LINNET_TENSOR_INFO_INIT;
    if (input.tensor == nullptr || linnet_tensor_get_info(input.tensor, &info) != LINNET_OK)
      continue;
    message += std::exchange(joint, ",") + std::string(" '") + input.name + "' is [";
    for (size_t axis = 0; axis < info.rank; ++axis) {
      message += (axis > 0 ? ", " : "") + std::to_string(info.shape[axis]);
    }
    message += "]";
  }
  return linnet_set_last_error(status, message.c_str());
}

// Owns the handles that a run puts in `values`, until they are taken.
struct Results {
  Results() = default;
  Results(const Results&) = delete;
  Results& operator=(const Results&) = delete;
  ~Results() {
    for (const linnet_named_value& value : values) {
      if (value.tensor != nullptr) linnet_tensor_destroy(value.tensor);
      if (value.sequence != nullptr) linnet_sequence_destroy(value.sequence);
    }
  }

  std::vector<linnet_named_value> values;
};

nb::object take_value(linnet_named_value& value, const std::vector<linnet_port>& ports) {
  if (value.tensor != nullptr) return to_array(TensorHandle(std::exchange(value.tensor, nullptr)));
  if (value.sequence == nullptr) return nb::none();
  size_t count = 0;
  check(linnet_sequence_count(value.sequence, &count));
  nb::list arrays;
  for (size_t index = 0; index < count; ++index) {
    TensorHandle tensor;
    check(linnet_sequence_get(value.sequence, index, tensor.out()));
    arrays.append(to_array(std::move(tensor)));
  }
  if (find_port(ports, value.name)->kind != LINNET_PORT_MAPS) return arrays;
  return nb::module_::import_("linnet._arrays").attr("to_maps")(*arrays);
}

// `source` is a name, or with `in_memory`, a file's bytes.
Model load(const nb::bytes& source, bool in_memory, const nb::tuple& operators,
           const nb::tuple& extensions, const nb::dict& given) {
  Options options(given);
  linnet_model_options settings = options.read_model_options();
  options.finish();
  const OperatorsHandle known = make_operators(operators);
  settings.operators = known.get();
  const char* data = in_memory ? source.c_str() : text_of(source, "the model's name");
  const size_t size = source.size();
  ModelHandle model;
  call([&] {
    return in_memory ? linnet_model_load_memory(data, size, &settings, model.out())
                     : linnet_model_load(data, &settings, model.out());
  });
  attach_all(model.get(), linnet_model_attach, extensions);
  return Model(std::move(model));
}

nb::dict pack(nb::handle name, nb::handle path, const nb::dict& given) {
  Options options(given);
  const linnet_model_options model = options.read_model_options();
  linnet_pack_options settings = LINNET_PACK_OPTIONS_INIT;
  settings.model = &model;
  options.read("weights", settings.weights);
  options.read("samples", settings.samples);
  options.read("calibrate", settings.calibration);
  options.read("name", settings.name);
  options.read("version", settings.version);
  options.read("author", settings.author);
  options.read("description", settings.description);
  options.read("license", settings.license);
  options.read("prune", settings.prune);
  options.read("max_error", settings.max_error);
  options.read("max_bytes", settings.max_bytes);
  options.read("compress", settings.compress);
  bool measures = true;
  options.read("measure", measures);
  settings.skip_measuring = !measures;
  options.finish();
  const char* source = text_of(name, "the model's name");
  const char* target = text_of(path, "the path");
  linnet_pack_report report = LINNET_PACK_REPORT_INIT;
  call([&] { return linnet_pack(source, target, &settings, &report); });
  return record("source_bytes", report.source_bytes, "bytes", report.bytes, "error", report.error);
}

}  // namespace

nb::dict port_record(const linnet_port& port) {
  nb::list shape;
  for (size_t axis = 0; axis < port.rank; ++axis) {
    const std::string_view name = port.size_names[axis];
    if (port.shape[axis] >= 0) {
      shape.append(port.shape[axis]);
    } else {
      shape.append(name.empty() ? nb::none() : nb::object(decoded(name)));
    }
  }
  const char* kind = port.kind == LINNET_PORT_TENSOR     ? "tensor"
                     : port.kind == LINNET_PORT_SEQUENCE ? "sequence"
                                                         : "maps";
  return record("name", port.name, "dtype", linnet_dtype_name(port.dtype), "shape",
                port.has_rank ? nb::object(nb::tuple(shape)) : nb::none(), "kind", kind,
                "is_optional", port.is_optional);
}

Model::Model(ModelHandle handle) : handle_(std::move(handle)) {
  const auto info = struct_of<linnet_model_info>(linnet_model_get_info, handle_.get());
  for (size_t index = 0; index < info.input_count; ++index) {
    inputs_.push_back(struct_of<linnet_port>(linnet_model_get_input, handle_.get(), index));
  }
  for (size_t index = 0; index < info.output_count; ++index) {
    outputs_.push_back(struct_of<linnet_port>(linnet_model_get_output, handle_.get(), index));
  }
}

nb::dict Model::describe() const {
  const auto info = struct_of<linnet_model_info>(linnet_model_get_info, handle_.get());
  nb::list inputs;
  nb::list outputs;
  for (const linnet_port& port : inputs_) inputs.append(port_record(port));
  for (const linnet_port& port : outputs_) outputs.append(port_record(port));
  return record("name", info.name, "device", info.device, "threads", info.threads, "inputs", inputs,
                "outputs", outputs);
}

nb::dict Model::metadata() const {
  const auto found = struct_of<linnet_model_metadata>(linnet_model_get_metadata, handle_.get());
  nb::dict pairs;
  for (size_t index = 0; index < found.pair_count; ++index) {
    pairs[decoded(found.keys[index])] = decoded(found.values[index]);
  }
  return record("producer_name", found.producer, "domain", found.domain, "description",
                found.description, "graph_name", found.graph_name, "graph_description",
                found.graph_description, "version", found.version, "custom_metadata_map", pairs);
}

nb::list Model::run(const nb::dict& feeds, nb::handle names, uint64_t seed) {
  const linnet_model* model = handle_.get();
  const Feeds inputs(feeds, inputs_);
  const nb::tuple chosen = names.is_none() ? nb::tuple() : nb::tuple(names);
  Results results;
  for (const nb::handle name : chosen)
    results.values.push_back({text_of(name, "an output's name")});
  if (names.is_none()) {
    for (const linnet_port& port : outputs_) results.values.push_back({port.name});
  }
  {
    IdlePool<SessionHandle>::Loan loan(sessions_);
    if (loan.item.get() == nullptr) check(linnet_session_create(model, nullptr, loan.item.out()));
    linnet_session* session = loan.item.get();
    check(linnet_session_set_seed(session, seed));
    call([&] {
      const linnet_status status =
          linnet_session_run_values(session, inputs.values.data(), inputs.values.size(),
                                    results.values.data(), results.values.size());
      return naming_inputs(status, inputs.values);
    });
  }
  nb::list outputs;
  for (linnet_named_value& value : results.values) outputs.append(take_value(value, outputs_));
  return outputs;
}

void add_models(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def("describe", &Model::describe)
      .def("metadata", &Model::metadata)
      .def("run", &Model::run, nb::arg(), nb::arg().none(), nb::arg());
  module.def("load", load);
  module.def("pack", pack);
}

}  // namespace linnet::python
