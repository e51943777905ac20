// What a device provides: kernels for the nodes of a graph.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/arena.h"
#include "base/thread_pool.h"
#include "ir/graph.h"
#include "runtime/packer.h"
#include "runtime/trace.h"

namespace linnet {

class Accelerator;
class DeviceSession;
class FusionLimits;
class Job;

// Asks a kernel for only some rows of kChainAxis. Positions stay those of the whole tensors, but
// each tensor of the call may hold just a range of one axis, and then has that range's size.
struct Portion {
  struct Held {
    int axis = -1;  // -1: the tensor is whole
    Range rows;
    int64_t length = 0;  // of the axis in the whole tensor
  };

  Range rows;
  Held output;
  std::span<const Held> inputs;  // they hold all that `rows` read
};

// Rows that are computed together: cuts fall at `cut` plus a multiple of `size`.
struct Grid {
  int64_t size = 1;
  int64_t cut = 0;

  int64_t cut_before(int64_t row) const { return cut + floor_div(row - cut, size) * size; }
  int64_t cut_after(int64_t row) const { return cut + round_up(row - cut, size); }
};

// One execution of a kernel. Outputs are allocated, and never overlap inputs.
struct KernelCall {
  std::span<const TensorView* const> inputs;  // as Kernel::inputs lists them
  std::span<const TensorView* const> outputs;
  std::span<const int64_t> symbols;
  Arena& scratch;  // reset after the call; take from it on the calling thread only
  ThreadPool& pool;
  uint64_t seed = 0;
  // Null unless tracing. Event 0 is this step's: the kernel fills in its name and flops, and may
  // add events for its parts.
  std::vector<TraceEvent>* events = nullptr;
  // If not null, a long kernel lets it yield on the calling thread, and may stop short once it is
  // cancelled.
  Job* job = nullptr;
  int64_t best_cut = 0;  // a row of kChainAxis at which a stream would like a Grid to have a cut
  const Portion* portion = nullptr;  // only if the kernel takes_portions()
  DeviceSession* device = nullptr;   // null for a Program that has no Accelerator
};

// Compiled code and packed weights. It is immutable, so that sessions can share it, and it holds
// no pointer into the graph.
class Kernel {
 public:
  virtual ~Kernel() = default;

  virtual void run(const KernelCall& call) const = 0;

  // A stream runs any other kernel on windows of its inputs, which repeats the work at their edges.
  virtual bool takes_portions() const { return false; }

  // Portions that are cut on this grid round as a whole run does, for an output of this shape. That
  // matters early in a vocoder, whose later layers magnify the difference a thousandfold.
  virtual Grid grid(const Shape& output, int64_t best_cut, const ThreadPool& pool) const;

  // The values of the symbols that its node defines. `call` has no outputs yet.
  virtual void measure(const KernelCall& call, std::span<int64_t> sizes) const;
};

struct CompiledKernel {
  std::unique_ptr<const Kernel> kernel;
  // What to pass it in each run. Null for an input that is left out, or that it has packed.
  std::vector<const Value*> inputs;
  // For a kernel on a device: those of `inputs` that it takes in the host's memory, by position.
  std::vector<size_t> host_inputs;
};

// The nodes of one graph that run on a device with memory of its own.
class Placement {
 public:
  virtual ~Placement() = default;

  virtual bool is_on_device(const Node& node) const = 0;

  // For a node on the device, other than a reshape.
  virtual CompiledKernel compile(const Node& node) = 0;

  // After the last compile(). The kernels are then ready to run.
  virtual std::shared_ptr<const Accelerator> finish() = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string_view name() const = 0;

  // Equal for two backends of one build just when they compile and pack alike.
  virtual std::string variant() const { return std::string(name()); }

  // How far the passes may fuse and tile for it. Null: it takes the graph unoptimised.
  virtual const FusionLimits* fusion_limits() const = 0;

  // Whether it has a device with memory of its own. Its weights then go there, and not to the cache
  // of compiled models.
  virtual bool has_device() const { return false; }

  // Null if all nodes stay on the host. refusal() and compile() are for those that do.
  virtual std::unique_ptr<Placement> place(const Graph& /*graph*/) const { return nullptr; }

  // Why it cannot run the node; empty if it can.
  virtual std::string refusal(const Node& node) const = 0;

  // One node, or the members of a chain. The kernel's outputs are those of the last one.
  virtual CompiledKernel compile(std::span<Node* const> nodes, WeightStore& weights) const = 0;
};

}  // namespace linnet
