// Which rows each member of a stream computes for the next piece of its output, and which it may
// then forget. It works on numbers alone.
#pragma once

#include <span>
#include <vector>

#include "runtime/chain_schedule.h"

namespace linnet {

class StreamSchedule {
 public:
  struct Move {
    Range rows;             // new ones; often none
    int64_t keep_from = 0;  // the first row that a later piece reads
  };

  StreamSchedule() = default;
  // A member that keeps no history computes all the rows that each piece needs of it. Any other
  // runs ahead to the end of a granule.
  StreamSchedule(std::vector<ChainMember> members, std::vector<bool> keeps_history);

  // What each member must do for the next piece of the output. Valid until the next call.
  std::span<const Move> advance(Range piece);

 private:
  int64_t stop_for(size_t index, int64_t end) const;
  std::vector<Range> still_needed(int64_t position) const;

  std::vector<ChainMember> members_;
  std::vector<bool> keeps_history_;
  std::vector<int64_t> next_rows_;  // the first that each has not computed, nor passed over
  std::vector<Move> moves_;
};

// A tensor that is read through `access`, and has `length` rows.
struct WindowSource {
  Access access;
  int64_t length = 0;
};

// A stretch of an operator's output, and of each input, that stands for the whole: running the
// operator on those inputs gives the right values in `rows`. Whole strides are cut from both ends,
// so padding and rounding fall as they do on the whole.
struct Windows {
  Windows(std::span<const WindowSource> sources, int64_t length, Range rows);

  Range output;
  std::vector<Range> inputs;
};

}  // namespace linnet
