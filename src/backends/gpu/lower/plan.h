// How one node runs on a GPU. Making a plan touches neither the device nor the weights.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "backends/gpu/device.h"
#include "ir/call.h"
#include "ir/graph.h"

namespace linnet::gpu {

struct Target {
  Traits traits;
  DType precision = DType::kF32;
};

// What a kernel's buffer stands for.
struct Binding {
  enum class Kind : uint8_t {
    kInput,
    kOutput,
    kPacked,   // one of Plan::packers
    kScratch,  // one of Variant::scratch
    kTable,
    kCache,
  };

  Kind kind = Kind::kInput;
  size_t index = 0;

  bool operator==(const Binding&) const = default;
};

struct Dispatch {
  Shader shader;
  std::vector<Binding> bindings;  // one for each of the shader's buffers
  Dims parameters;
  Dim groups;
  Dim iterations;  // at most, of all the loops of one thread
};

// One way to do the node's work.
struct Variant {
  std::string name;
  std::vector<Dispatch> dispatches;
  Dims scratch;  // the floats of each buffer that lasts for this node only
};

using Symbolic = std::span<const int64_t>;  // the values of a run's symbols

// The part of a decoder's cache that one layer keeps on the device, as [position][keys, then
// values][head][depth]. The host's cache gets each new row too, so that the CPU can take over.
struct CacheMirror {
  size_t input = 0;
  int64_t slot = 0;
  Dim past;
  Dim length;
};

struct Plan {
  std::vector<Variant> variants;
  std::function<size_t(Symbolic)> choose;  // needed if there are several

  // These hold on to the node's constants, and are dropped once they have run.
  std::vector<std::function<std::vector<uint32_t>()>> packers;
  size_t packed_bytes = 0;

  std::vector<size_t> host_inputs;
  // Runs first, on the host, and may throw. It sees the shape of every input but a constant on the
  // device, and the elements of `host_inputs`. Its words, if any, become Binding::Kind::kTable.
  std::function<std::vector<int32_t>(const Call&)> prepare;
  std::optional<CacheMirror> cache;

  Dim flops;
};

}  // namespace linnet::gpu
