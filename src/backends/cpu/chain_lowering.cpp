// Wires a chain's members together, and chooses their chunks and buffers.
#include <algorithm>

#include "backends/cpu/chain_kernel.h"
#include "backends/cpu/lowering.h"
#include "ir/text.h"
#include "runtime/memory_plan.h"

namespace linnet::cpu {
namespace {

// Members at one rate move together, in chunks that suit the most demanding of them. The pace is
// set at each change of rate, so that no member runs far ahead of a reader at its own rate.
void choose_chunks(std::vector<ChainedRegion>& members) {
  // A few chunks fit in an L2 cache together.
  constexpr int64_t kChunkFloats = 32 << 10;
  constexpr int64_t kMaxChunkRows = 1024;
  // A short chain has few buffers, and so can afford long ones.
  constexpr size_t kShortChain = 8;
  const auto keeps_rate = [](const ChainMember::Read& read) { return read.access.stride == 1; };
  for (ChainedRegion& member : members) {
    const int64_t width = member.shape.back().constant().value_or(kChunkFloats);
    const int64_t fitting = std::min(kChunkFloats / std::max(width, int64_t{1}), kMaxChunkRows);
    // A few of an image's rows fill the cache already.
    member.chunk_rows = std::max(member.shape.size() > 3 ? 1 : fitting,
                                 members.size() <= kShortChain ? member.kernel->ample_rows()
                                                               : member.kernel->preferred_rows());
    member.sets_pace = member.changes_rate;
    for (const ChainMember::Read& read : member.reads) {
      ChainedRegion& source = members[read.member];
      if (!keeps_rate(read)) {
        source.sets_pace = true;
      } else if (!source.changes_rate) {
        member.chunk_rows = std::max(member.chunk_rows, source.chunk_rows);
      }
    }
  }
  members.back().sets_pace = true;
  for (size_t index = members.size(); index-- > 0;) {
    for (const ChainMember::Read& read : members[index].reads) {
      int64_t& rows = members[read.member].chunk_rows;
      if (keeps_rate(read)) rows = std::max(rows, members[index].chunk_rows);
    }
  }
}

// Those that move together share buffers as the steps of a graph share slots. One that sets the
// pace runs ahead, and holds too many rows to move them out of the way.
void choose_buffers(std::vector<ChainedRegion>& members) {
  std::vector<Lifetime> lifetimes;
  for (size_t index = 0; index < members.size(); ++index) {
    const bool alone = members[index].sets_pace;
    lifetimes.push_back({alone ? 0 : index, alone ? members.size() : index});
    for (const ChainMember::Read& read : members[index].reads) {
      lifetimes[read.member].last = std::max(lifetimes[read.member].last, index);
    }
  }
  const std::vector<int> slots = assign_slots(lifetimes);
  for (size_t index = 0; index < members.size(); ++index) members[index].buffer = slots[index];
}

}  // namespace

CompiledKernel lower_chain(std::span<Node* const> members, std::vector<CompiledRows> kernels) {
  std::vector<ChainedRegion> lowered;
  std::vector<const Value*> outside;
  for (size_t index = 0; index < members.size(); ++index) {
    const Node& node = *members[index];
    ChainedRegion member = {std::move(kernels[index].kernel), node.name, op_summary(node),
                            node.output()->shape};
    member.changes_rate = node.access(0, kChainAxis).stride != 1;
    for (size_t input = 0; input < kernels[index].inputs.size(); ++input) {
      const Value* value = kernels[index].inputs[input];
      ChainedRegion::Input& source = member.inputs.emplace_back();
      if (value == nullptr) continue;
      const auto producer = std::ranges::find(members, value->producer);
      if (producer == members.end()) {
        source.outside = static_cast<int>(outside.size());
        outside.push_back(value);
      } else {
        source.member = static_cast<int>(producer - members.begin());
        member.reads.push_back(
            {static_cast<size_t>(source.member), node.access(input, kChainAxis)});
      }
    }
    lowered.push_back(std::move(member));
  }
  choose_chunks(lowered);
  choose_buffers(lowered);
  return {make_chain_kernel(std::move(lowered)), std::move(outside)};
}

}  // namespace linnet::cpu
