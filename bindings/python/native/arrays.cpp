#include "arrays.h"

#include <algorithm>
#include <array>
#include <memory>

#include "values.h"

namespace linnet::python {
namespace {

using Code = nb::dlpack::dtype_code;

struct SharedType {
  Code code;
  uint8_t bits;
  linnet_dtype dtype;
};

constexpr std::array<SharedType, 13> kSharedTypes = {{
    {Code::Float, 32, LINNET_DTYPE_F32},
    {Code::Int, 64, LINNET_DTYPE_I64},
    {Code::Int, 32, LINNET_DTYPE_I32},
    {Code::Bool, 8, LINNET_DTYPE_BOOL},
    {Code::Float, 16, LINNET_DTYPE_F16},
    {Code::Float, 64, LINNET_DTYPE_F64},
    {Code::Int, 8, LINNET_DTYPE_I8},
    {Code::Int, 16, LINNET_DTYPE_I16},
    {Code::UInt, 8, LINNET_DTYPE_U8},
    {Code::UInt, 16, LINNET_DTYPE_U16},
    {Code::UInt, 32, LINNET_DTYPE_U32},
    {Code::UInt, 64, LINNET_DTYPE_U64},
    {Code::Bfloat, 16, LINNET_DTYPE_BF16},
}};

nb::object helper(const char* name) { return nb::module_::import_("linnet._arrays").attr(name); }

nb::handle is_negated_name() {
  static const nb::handle name = PyUnicode_InternFromString("is_neg");
  return name;
}

linnet_wrap_options read_only(const int64_t* strides) {
  linnet_wrap_options options = LINNET_WRAP_OPTIONS_INIT;
  options.strides = strides;
  options.read_only = true;
  return options;
}

nb::object numpy_array(TensorHandle tensor, void* data, size_t rank, const size_t* shape,
                       const SharedType& type) {
  auto kept = std::make_unique<TensorHandle>(std::move(tensor));
  const nb::capsule owner(kept.get(),
                          [](void* owned) noexcept { delete static_cast<TensorHandle*>(owned); });
  kept.release();  // NOLINT(bugprone-unused-return-value): the capsule has it
  const nb::dlpack::dtype dtype = {static_cast<uint8_t>(type.code), type.bits, 1};
  static std::max_align_t nothing;  // an array with no elements still needs an address
  return nb::ndarray<nb::numpy>(data != nullptr ? data : &nothing, rank, shape, owner, nullptr,
                                dtype)
      .cast();
}

nb::list strings_of(const linnet_tensor* tensor, size_t count) {
  nb::list strings;
  for (size_t index = 0; index < count; ++index) {
    const char* text = nullptr;
    size_t length = 0;
    check(linnet_tensor_get_string(tensor, index, &text, &length));
    strings.append(decoded({text, length}));
  }
  return strings;
}

}  // namespace

Borrowed::Borrowed(nb::handle value, linnet_dtype expected, const char* kind, const char* name) {
  check_process();
  if (expected != LINNET_DTYPE_STRING && share(value)) return;
  const std::string label = std::string(kind) + " '" + name + "'";
  take_prepared(
      nb::cast<nb::tuple>(helper("prepare")(value, static_cast<int>(expected), decoded(label))));
}

bool Borrowed::share(nb::handle value) {
  if (value.is_none() || !nb::try_cast(value, array_, /*convert=*/false)) return false;
  // PyTorch may negate a view by a flag, which DLPack drops.
  if (nb::hasattr(value, is_negated_name()) && nb::cast<bool>(value.attr(is_negated_name())())) {
    return share(value.attr("resolve_neg")());
  }
  const nb::dlpack::dtype given = array_.dtype();
  const auto* type = std::ranges::find_if(kSharedTypes, [&](const SharedType& one) {
    return static_cast<uint8_t>(one.code) == given.code && one.bits == given.bits;
  });
  if (type == kSharedTypes.end() || given.lanes != 1 || array_.ndim() > LINNET_MAX_RANK) {
    return false;
  }
  size_t last = 0;
  for (size_t axis = 0; axis < array_.ndim(); ++axis) {
    if (array_.stride(axis) < 0) return false;
    last += (array_.shape(axis) - 1) * array_.stride(axis);
  }
  const size_t bytes = array_.size() == 0 ? 0 : (last + 1) * array_.itemsize();
  const linnet_wrap_options options = read_only(array_.stride_ptr());
  check(linnet_tensor_wrap(type->dtype, array_.shape_ptr(), array_.ndim(),
                           const_cast<void*>(array_.data()), bytes, &options, tensor_.out()));
  return true;
}

// The type, the shape, and the elements: packed bytes, or a tuple of texts.
void Borrowed::take_prepared(const nb::tuple& prepared) {
  const auto dtype = static_cast<linnet_dtype>(nb::cast<int>(prepared[0]));
  std::vector<int64_t> shape;
  for (const nb::handle size : prepared[1]) shape.push_back(nb::cast<int64_t>(size));
  if (dtype != LINNET_DTYPE_STRING) {
    array_ = nb::cast<decltype(array_)>(prepared[2]);
    const linnet_wrap_options options = read_only(nullptr);
    return check(linnet_tensor_wrap(dtype, shape.data(), shape.size(),
                                    const_cast<void*>(array_.data()), array_.nbytes(), &options,
                                    tensor_.out()));
  }
  std::vector<const char*> texts;
  std::vector<size_t> lengths;
  for (const nb::handle element : prepared[2]) {
    const std::string_view text = bytes_of(element, "an element");
    texts.push_back(text.data());  // NOLINT(bugprone-suspicious-stringview-data-usage)
    lengths.push_back(text.size());
  }
  check(linnet_tensor_create_strings(shape.data(), shape.size(), texts.data(), lengths.data(),
                                     texts.size(), tensor_.out()));
}

nb::object to_array(TensorHandle tensor) {
  const auto info = struct_of<linnet_tensor_info>(linnet_tensor_get_info, tensor.get());
  const auto* type = std::ranges::find(kSharedTypes, info.dtype, &SharedType::dtype);
  if (type != kSharedTypes.end() && info.dtype != LINNET_DTYPE_BF16) {
    std::array<size_t, LINNET_MAX_RANK> shape{};
    std::copy_n(info.shape, info.rank, shape.begin());
    return numpy_array(std::move(tensor), info.data, info.rank, shape.data(), *type);
  }
  const nb::list shape = list_of(info.shape, info.rank);
  const nb::object elements = info.dtype == LINNET_DTYPE_STRING
                                  ? strings_of(tensor.get(), info.element_count)
                                  : numpy_array(std::move(tensor), info.data, 1, &info.byte_count,
                                                {Code::UInt, 8, LINNET_DTYPE_U8});
  return helper("restore")(static_cast<int>(info.dtype), shape, elements);
}

}  // namespace linnet::python
