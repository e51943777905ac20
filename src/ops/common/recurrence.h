// The canonical form of RNN, GRU and LSTM: the internal operator Recurrence, which is what remains
// of them once the input has been multiplied by its weights. G is 1, 3 or 4 gates, in ONNX's order.
//
//   outputs  every step's hidden state [time, directions, batch, hidden]
//            the last hidden state [directions, batch, hidden]; for an LSTM, the last cell state
//            too
#pragma once

#include <cstdint>

#include "base/error.h"
#include "ir/attributes.h"

namespace linnet::ops::recurrence {

enum Input : uint8_t {
  kProjected,  // [time, batch, directions, G * hidden], with the biases
  kWeights,    // [directions, hidden, G * hidden]
  kHidden,     // the first state: [directions, batch, hidden]
  kCell,       // likewise; for an LSTM only
  kLengths,    // optional: int64 [batch], each from 0 to time
  kExtra,  // optional: an LSTM's peepholes [directions, 3 * hidden], or the bias that a GRU adds
           // before its reset gate [directions, hidden]
};

enum class Cell : uint8_t {
  kSimple,
  kResetFirst,  // a GRU that resets the hidden state, and then multiplies it
  kResetLast,   // one that resets the product
  kLstm,
};

// The other attributes are `reverse`, for the first direction (a second always runs backward);
// `input_forget`; `clip`; and, only where they are not the usual ones, `activations` with an entry
// of `alphas` and `betas` for each.
inline Cell cell_of(const Attributes& attributes) {
  return static_cast<Cell>(attributes.integer("cell"));
}

// How many of the `time` steps an item takes. `lengths` is null if it is left out.
inline int64_t length_of(const TensorView* lengths, int64_t item, int64_t time) {
  const int64_t length = lengths != nullptr ? lengths->as<int64_t>()[item] : time;
  if (length < 0 || length > time) {
    fail(ErrorCode::kInvalidArgument, "a sequence's length, {}, is not from 0 to {}", length, time);
  }
  return length;
}

}  // namespace linnet::ops::recurrence
