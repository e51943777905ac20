#include "api/arguments.h"
#include "api/guard.h"
#include "api/handles.h"
#include "api/sequences.h"
#include "api/tensors.h"

namespace linnet::api {
namespace {

struct SequenceObject {
  using Handle = linnet_sequence;
  static constexpr std::string_view kKind = "sequence";

  std::deque<Tensor> tensors;
};

// A tensor of strings only points to its texts, so those are copied as well.
Tensor owning_copy(const TensorView& elements) {
  const StridedTensor copy = StridedTensor::over(elements).converted(elements.dtype);
  return copy.for_engine(elements.dtype);
}

}  // namespace

Tensor sequence_for(const Port& port, const linnet_sequence* sequence) {
  const auto object = lookup<SequenceObject>(sequence, port.name);
  if (port.container != Container::kSequence && port.container != Container::kOptionalSequence) {
    fail(ErrorCode::kInvalidArgument, "the input '{}' must be a {}, not a sequence", port.name,
         name_of(port.container));
  }
  return owning_view_of(port.dtype, Sequence(object->tensors, port.container));
}

linnet_sequence* new_sequence_copy(const Sequence& sequence) {
  const auto object = std::make_shared<SequenceObject>();
  for (int64_t index = 0; index < sequence.size(); ++index) {
    object->tensors.push_back(owning_copy(sequence[index]));
  }
  return publish(object);
}

}  // namespace linnet::api

using namespace linnet;       // NOLINT(google-build-using-namespace)
using namespace linnet::api;  // NOLINT(google-build-using-namespace)

linnet_status linnet_sequence_create(linnet_tensor* const* tensors, size_t count,
                                     linnet_sequence** sequence) {
  return guarded(__func__, [&] {
    auto& result = result_argument(sequence, "sequence");
    const auto object = std::make_shared<SequenceObject>();
    for (const linnet_tensor* tensor : array_argument(tensors, count, "tensors")) {
      object->tensors.push_back(dense_tensor(tensor, "a tensor"));
    }
    result = publish(object);
  });
}

linnet_status linnet_sequence_destroy(linnet_sequence* sequence) {
  return guarded(__func__, [&] { retire<SequenceObject>(sequence); });
}

linnet_status linnet_sequence_count(const linnet_sequence* sequence, size_t* count) {
  return guarded(__func__, [&] {
    auto& result = result_argument(count, "count");
    result = lookup<SequenceObject>(sequence)->tensors.size();
  });
}

linnet_status linnet_sequence_get(const linnet_sequence* sequence, size_t index,
                                  linnet_tensor** tensor) {
  return guarded(__func__, [&] {
    auto& result = result_argument(tensor, "tensor");
    const auto object = lookup<SequenceObject>(sequence);
    check_index(index, object->tensors.size(), "tensors");
    result = new_tensor_copy(object->tensors[index]);
  });
}
