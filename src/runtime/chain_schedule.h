// The order in which a chain computes ranges of its members' rows, from their access ranges alone:
// walk backward asking what each reads, walk forward computing only what is new, and drop the rows
// that nobody can read again.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "ir/access.h"

namespace linnet {

struct ChainMember {
  struct Read {
    size_t member = 0;  // an earlier one
    Access access;
  };

  std::vector<Read> reads;
  int64_t length = 0;    // of its output
  int64_t min_rows = 1;  // it computes at least this many at a time, running ahead of its readers
  // Where it can, a range ends at first_cut plus a multiple of the granule.
  int64_t granule = 1;
  int64_t first_cut = 0;
  // Members with the same number take turns in one buffer, which so stays in cache. No member may
  // share with one that it reads. It is less than the number of members.
  size_t buffer = 0;
  double row_cost = 1;  // in any unit
};

struct ChainStep {
  // A member, and the first of its rows that will be read again.
  struct Held {
    size_t member = 0;
    int64_t keep_from = 0;
  };

  Held target;
  Range rows;
  std::optional<Held> evicted;  // has the buffer now, and must first move its rows elsewhere
};

// The rows of each member that the last one's `output` rows depend on.
// `computed`, if given, turns the rows that are read of a member into those that it will compute.
std::vector<Range> needed_rows(std::span<const ChainMember> members, Range output,
                               const std::function<Range(size_t, Range)>& computed = {});

// The cost of all the rows that those depend on.
double work_for(std::span<const ChainMember> members, Range output);

// Cuts `output` into stretches for `threads` threads to take in order. Where two meet, both compute
// some rows. If that costs little, long stretches are followed by short ones, so that a slow or
// busy core does not keep the others waiting.
std::vector<Range> cut_stretches(std::span<const ChainMember> members, Range output,
                                 int64_t threads);

// Steps that compute each needed row once, after all that it reads.
std::vector<ChainStep> schedule_chain(std::span<const ChainMember> members, Range output);

}  // namespace linnet
