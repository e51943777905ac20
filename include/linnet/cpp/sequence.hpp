// Sequences of tensors. See linnet/sequence.h.
#ifndef LINNET_CPP_SEQUENCE_HPP
#define LINNET_CPP_SEQUENCE_HPP

#include <string>
#include <vector>

#include "linnet/cpp/model.hpp"
#include "linnet/sequence.h"

namespace linnet {
inline namespace v1 {

class TensorSequence : public Handle<linnet_sequence, linnet_sequence_destroy> {
 public:
  using Handle::Handle;

  explicit TensorSequence(const std::vector<Tensor>& tensors) {
    std::vector<linnet_tensor*> handles;
    for (const Tensor& tensor : tensors) handles.push_back(tensor.get());
    reset(detail::result_of<linnet_sequence*>(linnet_sequence_create, handles.data(),
                                              handles.size()));
  }

  size_t size() const { return detail::result_of<size_t>(linnet_sequence_count, get()); }
  Tensor operator[](size_t index) const {
    return Tensor::made_by(linnet_sequence_get, get(), index);
  }
};

// At most one of the two is set.
struct OutputValue {
  Tensor tensor;
  TensorSequence sequence;
};

// run_values(session, {{"list", nullptr, list.get()}}, {"longer"})
inline std::vector<OutputValue> run_values(Session& session,
                                           const std::vector<linnet_named_value>& inputs,
                                           const std::vector<std::string>& output_names) {
  std::vector<OutputValue> values(output_names.size());
  std::vector<linnet_named_value> outputs;
  for (const std::string& name : output_names) outputs.push_back({name.c_str(), nullptr, nullptr});
  check(linnet_session_run_values(session.get(), inputs.data(), inputs.size(), outputs.data(),
                                  outputs.size()));
  for (size_t index = 0; index < values.size(); ++index) {
    values[index].tensor.reset(outputs[index].tensor);
    values[index].sequence.reset(outputs[index].sequence);
  }
  return values;
}

}  // namespace v1
}  // namespace linnet

#endif  // LINNET_CPP_SEQUENCE_HPP
