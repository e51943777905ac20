#include "fuzz/models.h"

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "engine/made_up_inputs.h"
#include "engine/model.h"
#include "formats/declared_shape.h"
#include "ir/sequence.h"
#include "runtime/scheduler.h"

namespace linnet::fuzz {
namespace {

ShapesByName small_shapes(const Model& model) {
  ShapesByName shapes;
  for (const Port& port : model.inputs()) {
    const DeclaredShape declared = DeclaredShape::parse(port.shape);
    Shape& shape = shapes[port.name];
    for (const DeclaredSize& size : declared.sizes) {
      shape.push_back(size.fixed.value_or(shape.rank() == 0 ? 1 : 5));
    }
  }
  return shapes;
}

// A model may rightly loop for ever. It hangs only if it cannot be cancelled.
std::jthread cancel_soon(Job& job) {
  return std::jthread([&job](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, stop, std::chrono::seconds(1),
                                           [] { return false; });
    if (!stop.stop_requested()) job.cancel();
  });
}

void run_once(const std::shared_ptr<const Model>& model) {
  const auto tensors = make_up_inputs(model->inputs(), {}, small_shapes(*model), 0);
  std::vector<NamedTensor> inputs;
  for (const auto& [name, tensor] : tensors) inputs.push_back({name, tensor});
  Runner runner(model);
  const std::jthread watchdog = cancel_soon(runner.job());
  try {
    for (const TensorView& output : runner.run(inputs)) touch(output);
  } catch (const Cancelled&) {
    return;
  }
}

}  // namespace

void run_model(const std::shared_ptr<const ModelSource>& source) {
  for (const char* device : {"cpu", "reference"}) {
    const auto model = Model::load(source, {.device = device, .threads = 1, .uses_cache = false});
    run_once(model);
  }
}

void touch(const TensorView& tensor) {
  if (is_container(tensor)) {
    const Sequence& sequence = sequence_of(tensor);
    for (int64_t position = 0; position < sequence.size(); ++position) touch(sequence[position]);
    return;
  }
  const volatile std::byte* bytes = tensor.bytes();
  const size_t size = tensor.byte_size();
  if (size == 0) return;
  [[maybe_unused]] const std::byte ends = bytes[0] | bytes[size - 1];
}

}  // namespace linnet::fuzz
