#include <memory>
#include <vector>

#include "bindings/js/native/request.h"

namespace linnet::web {
namespace {

val describe(const Port& port) {
  val shape = port.has_rank ? val::array() : val::null();
  for (size_t axis = 0; axis < port.shape.size(); ++axis) {
    shape.set(axis, port.shape[axis] < 0 ? val(port.size_names[axis])
                                         : val(static_cast<double>(port.shape[axis])));
  }
  val described = val::object();
  described.set("name", port.name);
  described.set("dtype", std::string(port.kind == LINNET_PORT_TENSOR ? linnet_dtype_name(port.dtype)
                                                                     : "sequence"));
  described.set("shape", shape);
  return described;
}

val describe(const std::vector<Port>& ports) {
  val all = val::array();
  for (size_t index = 0; index < ports.size(); ++index) all.set(index, describe(ports[index]));
  return all;
}

val run(Session& session, const Options& call) {
  const val given = call["inputs"];
  std::vector<Tensor> tensors;
  std::vector<NamedTensor> inputs;
  for (size_t index = 0; index < given["length"].as<size_t>(); ++index) {
    inputs.emplace_back(given[index]["name"].as<std::string>(),
                        tensors.emplace_back(to_tensor(given[index])));
  }
  uint64_t seed = 0;
  call.read("seed", seed);
  session.set_seed(seed);

  const std::vector<Tensor> outputs = session.run(inputs);
  val results = val::array();
  for (size_t index = 0; index < outputs.size(); ++index) {
    results.set(index, outputs[index] ? from_tensor(outputs[index]) : val::null());
  }
  return results;
}

}  // namespace

Loaded load_model(const std::string& path, const ModelOptions& model, Options& /*options*/) {
  const Model loaded = Model::load(path, model);
  Loaded result = {
      [session = std::make_shared<Session>(loaded)](Options& call) { return run(*session, call); }};
  result.facts.set("inputs", describe(loaded.inputs()));
  result.facts.set("outputs", describe(loaded.outputs()));
  return result;
}

}  // namespace linnet::web
