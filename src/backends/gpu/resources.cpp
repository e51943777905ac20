#include "backends/gpu/resources.h"

#include "base/convert.h"
#include "base/error.h"
#include "base/range.h"

namespace linnet::gpu {

const Pipeline& Resources::Code::pipeline() {
  const std::lock_guard lock(mutex_);
  if (!pipeline_) pipeline_ = resources_.device_->compile(shader_, resources_.cache_.get());
  return *pipeline_;
}

std::shared_ptr<const Memory> Resources::allocate(size_t bytes) {
  const Traits& traits = device_->traits();
  bytes = round_up(std::max<int64_t>(static_cast<int64_t>(bytes), 1), 16);
  if (bytes > traits.max_buffer_bytes) {
    fail(ErrorCode::kHardware, "a tensor of {} bytes is past {}'s limit of {} for one buffer",
         bytes, traits.api, traits.max_buffer_bytes);
  }
  const size_t wanted = used_bytes_ += bytes;
  std::unique_ptr<Memory> memory;
  try {
    if (wanted > max_bytes_) {
      fail(ErrorCode::kHardware, "the model needs more of {}'s memory than the {} MB allowed",
           traits.api, max_bytes_ >> 20U);
    }
    memory = device_->allocate(bytes);
  } catch (...) {
    used_bytes_ -= bytes;
    throw;
  }
  return {memory.release(), [owner = shared_from_this(), bytes](const Memory* freed) {
            std::default_delete<const Memory>()(freed);
            owner->used_bytes_ -= bytes;
          }};
}

Resources::Code& Resources::code_for(Shader shader) {
  std::string key = fmt::format("{} {} {}\n", shader.name, shader.threads, shader.parameter_count);
  for (const auto& [name, type, use] : shader.buffers)
    key += fmt::format("{} {}\n", type, static_cast<int>(use));
  for (const auto& [name, type, count] : shader.shared) key += fmt::format("{} {}\n", name, count);
  key += shader.functions + shader.body;
  const std::lock_guard lock(mutex_);
  return codes_.try_emplace(std::move(key), *this, std::move(shader)).first->second;
}

std::span<const std::byte> as_floats(const TensorView& tensor, std::vector<float>& room) {
  if (tensor.dtype == DType::kF32) return {tensor.bytes(), tensor.byte_size()};
  room.resize(tensor.elements());
  convert(tensor.dtype, tensor.data, 1, DType::kF32, room.data(), tensor.elements());
  return std::as_bytes(std::span(room));
}

}  // namespace linnet::gpu
