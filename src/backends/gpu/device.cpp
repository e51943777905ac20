#include "backends/gpu/device.h"

namespace linnet::gpu {

std::string Traits::describe() const {
  constexpr const char* kKinds[] = {"discrete", "integrated", "software, which `auto` never picks"};
  std::string text = name + " (" + kKinds[static_cast<size_t>(kind)] + ")";
  if (has_tensor_cores) text += ", with tensor cores";
  return text;
}

}  // namespace linnet::gpu
