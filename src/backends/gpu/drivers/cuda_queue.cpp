// Every command is a kernel, transfers too: those read or write host memory that the GPU maps. A
// run is then one chain of kernels, with no hand-over to a copy engine. A chain that comes again
// becomes a CUDA graph, in which the few launches that differ are updated.
#include <algorithm>
#include <cstring>
#include <list>
#include <vector>

#include "backends/gpu/drivers/cuda_device.h"
#include "base/range.h"

namespace linnet::gpu::cuda {
namespace {

struct Command {
  Handle function = nullptr;
  unsigned threads = 0;
  unsigned groups = 0;
  size_t first_argument = 0;
  size_t argument_count = 0;

  bool operator==(const Command&) const = default;
};

struct Chain {
  std::vector<Command> commands;
  std::vector<uint64_t> arguments;  // addresses, and integers in the low half

  bool has_kernels_of(const Chain& other) const {
    return std::ranges::equal(commands, other.commands, {}, &Command::function, &Command::function);
  }

  // For a chain with the same kernels.
  bool differs_at(size_t index, const Chain& other) const {
    const Command& command = commands[index];
    const auto of = [&](const Chain& chain) {
      return std::span(chain.arguments).subspan(command.first_argument, command.argument_count);
    };
    return command != other.commands[index] || !std::ranges::equal(of(*this), of(other));
  }

  // `pointers` is room for what the result points to.
  KernelNode node(size_t index, std::vector<void*>& pointers) {
    const Command& command = commands[index];
    pointers.clear();
    for (size_t argument = 0; argument < command.argument_count; ++argument)
      pointers.push_back(&arguments[command.first_argument + argument]);
    return {command.function, {{command.groups, 1, 1}, {command.threads, 1, 1}}, pointers.data()};
  }
};

// Its context must be current in every call.
class Graph {
 public:
  explicit Graph(const CudaDevice& device) : device_(device), api_(device.api()) {}
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  ~Graph() {
    if (instance_ != nullptr) api_.destroy_instance(instance_);
    if (graph_ != nullptr) api_.destroy_graph(graph_);
  }

  void build(Chain& chain) {
    check(api_.create_graph(&graph_, 0));
    const EarlyEdge early;
    nodes_.resize(chain.commands.size());
    for (size_t index = 0; index < nodes_.size(); ++index) {
      const KernelNode node = chain.node(index, pointers_);
      check(api_.add_node(&nodes_[index], graph_, nullptr, 0, &node));
      if (index == 0) continue;
      check(api_.add_edges(graph_, &nodes_[index - 1], &nodes_[index],
                           device_.starts_early() ? &early : nullptr, 1));
    }
    check(api_.instantiate(&instance_, graph_, 0));
    held_ = chain;
  }

  void launch(Chain& chain, Handle stream) {
    for (size_t index = 0; index < nodes_.size(); ++index) {
      if (!chain.differs_at(index, held_)) continue;
      const KernelNode node = chain.node(index, pointers_);
      check(api_.update_node(instance_, nodes_[index], &node));
    }
    check(api_.launch_graph(instance_, stream));
    held_ = chain;
  }

 private:
  void check(int status) const { device_.check(status, "replay its kernels"); }

  const CudaDevice& device_;
  const Api& api_;
  Handle graph_ = nullptr;
  Handle instance_ = nullptr;
  std::vector<Handle> nodes_;
  std::vector<void*> pointers_;
  Chain held_;
};

Address address_of(const Memory& memory) {
  return reinterpret_cast<Address>(memory.native_handle());
}

class CudaQueue : public Queue {
 public:
  CudaQueue(CudaDevice& device, const CudaPipeline& copier) : device_(device), copier_(copier) {
    const CudaDevice::Scope scope(device);
    device.check(device.api().create_stream(&stream_, kNonBlockingStream), "open a stream");
  }

  CudaQueue(const CudaQueue&) = delete;
  CudaQueue& operator=(const CudaQueue&) = delete;

  ~CudaQueue() override {
    const CudaDevice::Scope scope(device_);
    seen_.clear();
    device_.api().destroy_stream(stream_);
  }

  void upload(std::span<const std::byte> bytes, const Memory& target, size_t offset) override {
    const Staged staged = stage(bytes.size());
    std::memcpy(staged.on_host, bytes.data(), bytes.size());
    add_copy(address_of(target) + offset, staged.on_device, bytes.size());
  }

  const std::byte* download(const Memory& source, size_t offset, size_t bytes) override {
    const Staged staged = stage(bytes);
    add_copy(staged.on_device, address_of(source) + offset, bytes);
    return staged.on_host;
  }

  void copy(const Memory& source, const Memory& target, size_t bytes) override {
    add_copy(address_of(target), address_of(source), bytes);
  }

  void launch(const Launch& launch) override {
    add_command(static_cast<const CudaPipeline&>(*launch.pipeline), launch.groups,
                launch.buffers.size() + launch.parameters.size());
    for (const Memory* buffer : launch.buffers) chain_.arguments.push_back(address_of(*buffer));
    for (const int32_t value : launch.parameters)
      chain_.arguments.push_back(static_cast<uint32_t>(value));
  }

  void run() override {
    const CudaDevice::Scope scope(device_);
    try {
      if (Graph* graph = graph_for_chain()) {
        graph->launch(chain_, stream_);
      } else {
        launch_one_by_one();
      }
    } catch (...) {
      device_.api().wait_for_stream(stream_);  // what was launched may not outlive its memory
      seen_.clear();
      throw;
    }
    device_.check(device_.api().wait_for_stream(stream_), "finish its work");
  }

  void clear() override {
    chain_.commands.clear();
    chain_.arguments.clear();
    if (staging_.size() > 1) staging_.erase(staging_.begin(), staging_.end() - 1);
    staged_bytes_ = 0;
  }

 private:
  struct Staged {
    std::byte* on_host;
    Address on_device;
  };

  struct Seen {
    Chain last;
    int repeats = 0;  // with few changes, in a row
    std::unique_ptr<Graph> graph;
  };

  // Mapping host memory is slow, so blocks are large and double.
  Staged stage(size_t bytes) {
    constexpr size_t kLeastBytes = 4 << 20;
    bytes = round_up(static_cast<int64_t>(bytes), 256);
    if (staging_.empty() || staged_bytes_ + bytes > staging_.back()->bytes()) {
      const size_t doubled = staging_.empty() ? kLeastBytes : 2 * staging_.back()->bytes();
      staging_.push_back(device_.allocate_shared(std::max(bytes, doubled)));
      staged_bytes_ = 0;
    }
    const Memory& block = *staging_.back();
    const Staged staged = {block.host_address() + staged_bytes_, address_of(block) + staged_bytes_};
    staged_bytes_ += bytes;
    return staged;
  }

  void add_command(const CudaPipeline& pipeline, int64_t groups, size_t argument_count) {
    chain_.commands.push_back({pipeline.function(), pipeline.threads(),
                               static_cast<unsigned>(groups), chain_.arguments.size(),
                               argument_count});
  }

  void add_copy(Address target, Address source, size_t bytes) {
    const auto words = static_cast<int64_t>(bytes / 4);
    add_command(copier_, ceil_div(words, 4 * copier_.threads()), 3);
    chain_.arguments.insert(chain_.arguments.end(), {target, source, static_cast<uint64_t>(words)});
  }

  // Null while the chain is new, or changes too much: a launch overlaps with the GPU's work, and an
  // update does not.
  Graph* graph_for_chain() {
    constexpr size_t kLeastCommands = 3;
    constexpr size_t kMostChains = 32;
    constexpr int kLeastRepeats = 2;
    if (chain_.commands.size() < kLeastCommands) return nullptr;
    const auto known = std::ranges::find_if(
        seen_, [&](const Seen& seen) { return seen.last.has_kernels_of(chain_); });
    if (known == seen_.end()) {
      if (seen_.size() == kMostChains) seen_.pop_back();
      seen_.push_front({chain_});
      return nullptr;
    }
    seen_.splice(seen_.begin(), seen_, known);
    size_t changes = 0;
    for (size_t index = 0; index < chain_.commands.size(); ++index)
      changes += chain_.differs_at(index, known->last) ? 1 : 0;
    if (changes > 0) known->last = chain_;
    known->repeats =
        2 * changes <= chain_.commands.size() ? std::min(known->repeats + 1, kLeastRepeats) : 0;
    if (known->repeats < kLeastRepeats) return nullptr;
    if (!known->graph) {
      known->graph = std::make_unique<Graph>(device_);
      known->graph->build(chain_);
    }
    return known->graph.get();
  }

  void launch_one_by_one() {
    const EarlyStart early;
    for (size_t index = 0; index < chain_.commands.size(); ++index) {
      const KernelNode node = chain_.node(index, pointers_);
      const LaunchConfig config = {node.geometry, stream_, &early,
                                   device_.starts_early() ? 1U : 0U};
      device_.check(device_.api().launch(&config, node.function, node.arguments, nullptr),
                    "launch a kernel");
    }
  }

  CudaDevice& device_;
  const CudaPipeline& copier_;
  Handle stream_ = nullptr;
  Chain chain_;
  std::vector<void*> pointers_;
  std::list<Seen> seen_;  // the latest first
  std::vector<std::unique_ptr<Memory>> staging_;
  size_t staged_bytes_ = 0;  // in the last block
};

}  // namespace

std::unique_ptr<Queue> make_queue(CudaDevice& device, const Pipeline& copier) {
  return std::make_unique<CudaQueue>(device, static_cast<const CudaPipeline&>(copier));
}

}  // namespace linnet::gpu::cuda
