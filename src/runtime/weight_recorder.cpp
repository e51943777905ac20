#include "runtime/weight_recorder.h"

#include <algorithm>
#include <cstring>

#include "ir/control.h"

namespace linnet {
namespace {

// Reading a few bytes of a mapped file can bring megabytes of it into memory, so only a large
// constant stays there.
Tensor elements_to_keep(const Constant& constant) {
  constexpr size_t kLargestCopied = 2 << 20;
  Tensor elements = constant.load();
  const bool is_in_cache = dynamic_cast<const ElementsInFile*>(constant.deferred()) != nullptr;
  if (is_in_cache || elements.data == nullptr) return elements;
  if (constant.is_aligned() && elements.byte_size() <= kLargestCopied) {
    elements = Tensor::copy_of(elements);
  }
  constant.release_pages();
  return elements;
}

// A constant may share its elements with a reshaped one.
Constant with_form_of(const Constant& form, const Constant& elements) {
  if (form.dtype() == elements.dtype() && form.shape() == elements.shape()) return elements;
  Tensor tensor = elements.load();
  tensor.dtype = form.dtype();
  tensor.shape = form.shape();
  return Constant(std::move(tensor));
}

}  // namespace

bool is_large(const Constant& constant) {
  return constant.byte_size() >= kLargeConstantBytes && constant.dtype() != DType::kString;
}

ConstantIdentity identity_of(const Constant& constant) {
  const void* elements = constant.deferred();
  return {elements != nullptr ? elements : constant.bytes(), constant.byte_size()};
}

WeightRecorder::WeightRecorder(std::shared_ptr<const PackedWeights> base) {
  for (size_t index = 0; base != nullptr && index < base->blocks.size(); ++index) {
    if (!base->blocks[index].empty()) base_blocks_.emplace(base->blocks[index].size(), index);
  }
  weights_->base = std::move(base);
}

const std::byte* WeightRecorder::pack_bytes(size_t bytes, const Fill& fill) {
  const Block block = obtain(bytes, fill);
  step_blocks_.push_back(weights_->blocks.size());
  weights_->blocks.push_back(block);
  return block.data();
}

const void* WeightRecorder::share(const Value& constant, std::string_view form,
                                  const std::function<const void*()>& pack_block) {
  const auto [entry, is_new] = shared_.try_emplace({&constant, form});
  auto& [packed, block] = entry->second;
  if (is_new) {
    packed = pack_block();
    block = weights_->blocks.size() - 1;
  }
  step_blocks_.push_back(block);
  return packed;
}

Constant WeightRecorder::held(const Constant& constant) {
  if (!is_large(constant)) return constant;
  auto found = held_.find(identity_of(constant));
  if (found == held_.end()) {
    const size_t next = weights_->blocks.size();
    Held fresh = {hold(constant)};
    if (weights_->blocks.size() > next) fresh.block = next;
    found = held_.emplace(identity_of(constant), std::move(fresh)).first;
  }
  return with_form_of(constant, found->second.constant);
}

Constant WeightRecorder::retain(const Value& constant) { return held(constant.constant.value()); }

Tensor WeightRecorder::keep(const Constant& constant) {
  const auto [entry, is_new] = kept_.try_emplace(identity_of(constant));
  if (is_new) entry->second = elements_to_keep(held(constant));
  return with_form_of(constant, Constant(entry->second)).load();
}

void WeightRecorder::use(const Constant& constant) {
  const auto found = held_.find(identity_of(constant));
  if (found != held_.end() && found->second.block) step_blocks_.push_back(*found->second.block);
}

Range WeightRecorder::end_step() {
  const std::vector<size_t> blocks = std::exchange(step_blocks_, {});
  return weights_->residency != nullptr ? weights_->residency->add_step(blocks) : Range();
}

std::optional<size_t> WeightRecorder::find_in_base(Block block) const {
  const auto [first, last] = base_blocks_.equal_range(block.size());
  for (auto entry = first; entry != last; ++entry) {
    const std::byte* candidate = weights_->base->blocks[entry->second].data();
    if (std::memcmp(candidate, block.data(), block.size()) == 0) return entry->second;
  }
  return std::nullopt;
}

// Packed weights usually fit in the arena's first block. What is left of that is never touched.
MemoryRecorder::MemoryRecorder(const Graph& graph, std::shared_ptr<const PackedWeights> base)
    : WeightRecorder(std::move(base)) {
  constexpr double kLargestBlock = 1 << 28;
  const double room = weights()->base != nullptr ? 0 : 1.5 * constant_bytes(graph);
  weights()->memory = Arena(static_cast<size_t>(std::min(room, kLargestBlock)));
}

WeightRecorder::Block MemoryRecorder::obtain(size_t bytes, const Fill& fill) {
  const auto take = [&] { return weights()->memory.take<std::byte>(static_cast<int64_t>(bytes)); };
  if (weights()->base == nullptr) {
    const std::span<std::byte> block = take();
    return fill(block.data()) ? block : Block();
  }
  const Buffer trial(bytes);
  std::memset(trial.data(), 0, bytes);
  if (!fill(trial.data())) return {};
  if (const auto equal = find_in_base({trial.data(), bytes}))
    return weights()->base->blocks[*equal];
  const std::span<std::byte> block = take();
  std::copy_n(trial.data(), bytes, block.data());
  return block;
}

double constant_bytes(const Graph& graph) {
  double bytes = 0;
  for (const Node* node : graph.nodes()) {
    for (const Value* input : node->inputs) {
      if (input != nullptr && input->constant) bytes += input->typical_bytes();
    }
    const Control* control = control_of(*node);
    if (control == nullptr) continue;
    for (const Body& body : control->bodies) bytes += body.graph ? constant_bytes(*body.graph) : 0;
  }
  return bytes;
}

}  // namespace linnet
