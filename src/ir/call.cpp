#include "ir/call.h"

namespace linnet {

std::vector<int64_t> Call::integers(std::string_view attribute) const {
  const Dims& dims = attributes.dims(attribute);
  std::vector<int64_t> values;
  values.reserve(dims.size());
  for (const Dim& dim : dims) values.push_back(dim.evaluate(symbols));
  return values;
}

}  // namespace linnet
