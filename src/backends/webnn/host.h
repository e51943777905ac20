#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace linnet::webnn {

// The JavaScript side: WebnnHost in bindings/js/src/webnn, whose description.ts states the JSON.
// Each call returns when its work is done, and keeps none of its arguments. A failure throws an
// Error with that side's code: kHardware for what WebNN lacks or fails to do.
class Host {
 public:
  using GraphId = int32_t;
  using Bytes = std::span<std::byte>;

  virtual ~Host() = default;

  // For a graph with sizes that are not known yet. Throws if no sizes would let it build.
  virtual void check(std::string_view json) = 0;

  // These lists are in the order of the description's, and only `outputs` are written.
  virtual GraphId build(std::string_view json, std::span<const Bytes> constants) = 0;
  virtual void run(GraphId id, std::span<const Bytes> inputs, std::span<const Bytes> outputs) = 0;

  // Destructors call it, so it must not wait for a promise.
  virtual void release(GraphId id) noexcept = 0;
};

}  // namespace linnet::webnn
