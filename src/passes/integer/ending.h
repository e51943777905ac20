// The work after an operator that an integer layer can do as it stores its result: constant scales
// and shifts, a clamp, and the rounding to codes.
#pragma once

#include <optional>
#include <vector>

#include "base/code_rounding.h"
#include "ir/patch.h"

namespace linnet::passes {

// The one node that reads a value, if nothing else does.
Node* only_reader(const Value& value);

// Of a node that is_plain_quantize, for numbers already divided by its scale and within `limits`.
CodeRounding rounding_of(const Node& quantize, const CodeRounding& limits);

// Whether each element of its result is one of its first input's, or its padding.
bool only_moves(const Node& node);

// Whether each window of a pool holds an element, so that its maximum has a code.
bool has_no_empty_window(const Node& pool);

// Limits that change no number.
CodeRounding unlimited();

// The result so far is clamp((sum + bias) * scale + offset), with lists by channel.
class Ending {
 public:
  // For an operator whose result is its sums times `initial_scales`. A bias may be as large as
  // `room`. Without a channel axis there is one channel.
  Ending(Node& core, std::vector<float> initial_scales, std::optional<size_t> channel_axis = {},
         int64_t room = 0);

  // Adds one number, or one for each channel.
  void shift(const std::vector<float>& amounts);

  // Takes in all that it can.
  void extend();

  const std::vector<Node*>& nodes() const { return nodes_; }  // from the core on
  Node& last() const { return *nodes_.back(); }
  bool gives_codes() const { return gives_codes_; }
  DType result_type() const { return gives_codes_ ? DType::kU8 : last().output()->dtype; }

  // Puts `result`, which has the core's shape, in the place of the last node's.
  void replace(Patch& patch, Value* result) const;

  std::vector<int32_t> bias;
  std::vector<float> scales;
  std::vector<float> offsets;
  CodeRounding rounding = unlimited();

 private:
  bool take(const Node& node);
  bool take_movement(const Node& node);
  bool take_arithmetic(const Node& node, const Value& operand);
  bool take_limit(bool is_lower, float limit);
  bool rescale(const std::vector<float>& factors, bool divides);
  std::optional<std::vector<float>> by_channel(const Value& operand) const;

  std::vector<Node*> nodes_;
  std::vector<const Node*> movements_;
  std::optional<size_t> channel_axis_;
  int64_t room_;
  bool keeps_order_ = false;  // after a clamp or a maximum, only increasing work can follow
  bool gives_codes_ = false;
};

}  // namespace linnet::passes
