// Which of a program's steps can run a piece at a time. It is derived from access ranges alone.
#pragma once

#include <span>
#include <vector>

#include "ir/graph.h"
#include "runtime/chain_schedule.h"

namespace linnet {

struct Program;

// The first output streams along its time axis: the last one whose size varies, or else its
// longest. The tail is the steps that reach it through bounded ranges alone. The head is the other
// steps that it needs, which run first and whole. A program with steps on a device has no tail.
struct StreamPlan {
  static constexpr int kNone = -1;

  // A value that the tail computes. Its rows are the positions along its own time axis.
  struct Member {
    int tensor = kNone;  // none inside a chain, which computes such rows anew for each piece
    size_t axis = 0;
    Dim length;
    std::vector<ChainMember::Read> reads;
    int slot = kNone;  // where it lies while a piece is computed
  };

  struct Input {
    int member = kNone;  // none for what the head gives whole
    Access access;       // unused if the kernel takes a Portion
  };

  struct Step {
    size_t step = 0;
    size_t member = 0;
    std::vector<Input> inputs;  // as the program's step lists them
    bool takes_portion = false;
  };

  size_t axis = 0;
  std::vector<bool> in_head;  // for each of the program's steps
  // For each output. Others than the first join the head if that takes no product and nothing of
  // the tail, as with a voice's durations.
  std::vector<bool> outputs_in_head;
  // For each step, where a piece of the output would have it stop. Whole runs cut there too, so a
  // stream can round as they do without running further ahead at each layer.
  std::vector<int64_t> best_cuts;
  std::vector<int> handed_on;   // the tensors that must outlive the head, sorted
  std::vector<Member> members;  // the output is the last
  std::vector<Step> tail;
  int slot_count = 0;
  bool defers_products = false;  // the tail has a contraction, or the head has none
};

// The nodes of one of a program's steps, and the values that it is passed.
struct StepOrigin {
  std::span<Node* const> nodes;
  std::vector<const Value*> inputs;
};

StreamPlan plan_stream(const Program& program, std::span<const StepOrigin> origins,
                       const Value& output);

}  // namespace linnet
