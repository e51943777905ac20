#include "formats/onnx/lists.h"

#include <algorithm>

#include "base/convert.h"
#include "base/error.h"

namespace linnet::onnx {
namespace {

// Only Split's comes anywhere near.
constexpr int64_t kMaxListLength = int64_t{1} << 20;

Dims integers_of(const Tensor& tensor) {
  std::vector<int64_t> integers(static_cast<size_t>(tensor.elements()));
  convert(tensor.dtype, tensor.data, 1, DType::kI64, integers.data(), tensor.elements());
  return to_dims(integers);
}

// One list gives one set of symbols, however many nodes read it.
Dims read_sizes(Builder& builder, Value* value) {
  for (const Node* user : value->users) {
    if (user->is("ReadSizes")) return *user->output()->contents;
  }
  return *builder.add("ReadSizes", {value})->contents;
}

}  // namespace

Dims list_of(Builder& builder, Value* value, const AttributeDef& attribute) {
  const std::string what = fmt::format("'{}'", attribute.name);
  if (!is_integer(value->dtype) || value->rank() > 1 || value->container) {
    fail(ErrorCode::kModel, "{} must be a list of integers, not {}{}", what, name_of(value->dtype),
         builder.symbols().to_string(value->shape));
  }
  if (value->contents &&
      (attribute.symbolic || std::ranges::all_of(*value->contents, &Dim::is_constant))) {
    return *value->contents;
  }
  const Dim size = product(value->shape);
  if (!attribute.symbolic && !size.is_constant()) return integers_of(builder.decide(value, what));

  const int64_t length = builder.decide(size, "the length of " + what);
  if (length > kMaxListLength) {
    fail(ErrorCode::kNotImplemented, "{} has more than {} entries, the limit", what,
         kMaxListLength);
  }
  if (length == 0) return {};
  if (value->constant || !attribute.symbolic || length > kMaxContents) {
    return integers_of(builder.decide(value, what));
  }
  if (!size.is_constant()) value = builder.add("Reshape", {value}, {{"shape", Dims{length}}});
  return read_sizes(builder, value);
}

}  // namespace linnet::onnx
