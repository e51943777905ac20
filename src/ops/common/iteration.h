// The one form of loop that Loop, Scan and SequenceMap become.
#pragma once

#include <functional>

#include "ir/builder.h"

namespace linnet::ops {

// What a loop starts with, and what each iteration hands to the next.
struct LoopState {
  Value* condition = nullptr;  // null: go on
  Values carried;
  // One tensor of each iteration goes to each of these sequences.
  Values collected;
};

// Adds the nodes of iteration `counter` to `builder`, with which it must capture outer values. Its
// `collected` are the tensors to append. It may be called several times.
using Iteration =
    std::function<LoopState(Builder& builder, const Dim& counter, const Values& carried)>;

// Iterates while the condition holds, at most `limit` times; null sets no limit.
LoopState add_loop(Builder& builder, Value* limit, Value* condition, Values carried,
                   size_t collected_count, const Iteration& iteration);

// The tensors of a collected sequence along a new axis, whose size is `count` if that is given.
Value* stacked(Builder& builder, Value* collected, int64_t axis, const Dim* count = nullptr);

}  // namespace linnet::ops
