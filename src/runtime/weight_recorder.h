#pragma once

#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "ir/graph.h"
#include "runtime/packed_weights.h"
#include "runtime/packer.h"

namespace linnet {

// Kernels read the elements of a constant of this size or more only as they pack or retain it.
inline constexpr size_t kLargeConstantBytes = 16 << 10;

bool is_large(const Constant& constant);

// Equal for the copies of one constant, which a graph and its bodies each have.
using ConstantIdentity = std::pair<const void*, size_t>;
ConstantIdentity identity_of(const Constant& constant);

// A retained table that lies in a file, from which rows can be read without mapping them.
class ElementsInFile : public DeferredElements {
 public:
  virtual void read(size_t offset, std::span<std::byte> target) const = 0;
  virtual bool is_capped() const = 0;
};

// The WeightStore of one compilation. Its subclasses decide where the blocks lie.
class WeightRecorder : public WeightStore {
 public:
  using Block = PackedWeights::Block;
  using Fill = std::function<bool(std::byte*)>;

  // Blocks that equal one of `base`, which may be null, are not held twice.
  explicit WeightRecorder(std::shared_ptr<const PackedWeights> base);

  const std::shared_ptr<PackedWeights>& weights() const { return weights_; }

  const void* share(const Value& constant, std::string_view form,
                    const std::function<const void*()>& pack_block) final;
  Constant retain(const Value& constant) final;

  // The elements of a constant that a step takes as an input.
  Tensor keep(const Constant& constant);

  // Notes that the step being compiled reads this constant, which was kept.
  void use(const Constant& constant);

  // False if every block is there already, so that no constant is read.
  virtual bool packs() const { return true; }

  // For Program::Step::blocks.
  virtual Range end_step();

 protected:
  virtual Block obtain(size_t bytes, const Fill& fill) = 0;

  // A large constant as a program is to hold it. This may add one block.
  virtual Constant hold(const Constant& constant) = 0;

  std::optional<size_t> find_in_base(Block block) const;

 private:
  struct Held {
    Constant constant;
    std::optional<size_t> block;
  };

  const std::byte* pack_bytes(size_t bytes, const Fill& fill) final;
  Constant held(const Constant& constant);

  std::shared_ptr<PackedWeights> weights_ = std::make_shared<PackedWeights>();
  std::unordered_multimap<size_t, size_t> base_blocks_;  // by size
  std::map<std::pair<const Value*, std::string_view>, std::pair<const void*, size_t>> shared_;
  std::map<ConstantIdentity, Held> held_;
  std::map<ConstantIdentity, Tensor> kept_;
  std::vector<size_t> step_blocks_;
};

// Packs into this process's own memory.
class MemoryRecorder final : public WeightRecorder {
 public:
  explicit MemoryRecorder(const Graph& graph, std::shared_ptr<const PackedWeights> base = nullptr);

 private:
  Block obtain(size_t bytes, const Fill& fill) override;
  Constant hold(const Constant& constant) override { return constant; }
};

// With each counted once for each node that reads it.
double constant_bytes(const Graph& graph);

}  // namespace linnet
