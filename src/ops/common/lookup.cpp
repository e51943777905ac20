#include "ops/common/lookup.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/convert.h"
#include "base/strings.h"

namespace linnet::ops {
namespace {

template <typename Number>
void assign_bytes(std::string& key, Number number) {
  key.assign(reinterpret_cast<const char*>(&number), sizeof(number));
}

void read_key(const TensorView& tensor, int64_t index, std::string& key) {
  if (tensor.dtype == DType::kString) {
    key = tensor.as<String>()[index].text();
  } else if (is_float(tensor.dtype) || is_narrow_float(tensor.dtype)) {
    // Adding zero turns -0.0 into 0.0.
    const double real = read_as<double>(tensor.dtype, tensor.data, index) + 0.0;
    assign_bytes(key, std::isnan(real) ? std::numeric_limits<double>::quiet_NaN() : real);
  } else {
    assign_bytes(key, read_as<int64_t>(tensor.dtype, tensor.data, index));
  }
}

}  // namespace

Tensor string_tensor(const std::vector<std::string>& texts) {
  Tensor tensor(DType::kString, {std::ssize(texts)});
  std::ranges::transform(texts, tensor.as<String>(), String::of);
  return tensor;
}

KeyTable::KeyTable(const TensorView& keys) : count_(keys.elements()) {
  std::string key;
  for (int64_t i = 0; i < count_; ++i) {
    read_key(keys, i, key);
    positions_[key] = i;
  }
}

void KeyTable::find(const TensorView& elements, int64_t* positions) const {
  const int64_t count = elements.elements();
  std::string key;
  for (int64_t i = 0; i < count; ++i) {
    read_key(elements, i, key);
    const auto found = positions_.find(key);
    positions[i] = found != positions_.end() ? found->second : count_;
  }
}

}  // namespace linnet::ops
