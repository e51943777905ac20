// For operators that find elements in a list that the model gives.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "ops/common/operator.h"

namespace linnet::ops {

// A list.
Tensor string_tensor(const std::vector<std::string>& texts);

// Numbers of one type, or strings. All NaNs are one key, and of equal keys the last counts.
class KeyTable : public AttributeObject {
 public:
  explicit KeyTable(const TensorView& keys);

  // Writes each element's position among the keys, or their number if it is not one of them.
  void find(const TensorView& elements, int64_t* positions) const;

 private:
  std::unordered_map<std::string, int64_t> positions_;
  int64_t count_;
};

}  // namespace linnet::ops
