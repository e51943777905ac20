#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backends/cpu/region_kernel.h"
#include "runtime/chain_schedule.h"

namespace linnet::cpu {

// A member of a chain, with all that can be decided before its length is known.
struct ChainedRegion {
  static constexpr int kNone = -1;

  // Where one input of the kernel comes from: an earlier member, the chain's inputs, or neither.
  struct Input {
    int member = kNone;
    int outside = kNone;
  };

  std::unique_ptr<const RowKernel> kernel;
  std::string name;
  std::string op;
  Dims shape;
  std::vector<Input> inputs;
  std::vector<ChainMember::Read> reads;
  int64_t chunk_rows = 1;  // about how many it computes at a time
  bool sets_pace = false;  // whether it insists on that many, or follows its readers
  bool changes_rate = false;
  size_t buffer = 0;
};

std::unique_ptr<Kernel> make_chain_kernel(std::vector<ChainedRegion> members);

}  // namespace linnet::cpu
