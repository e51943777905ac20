#include "api/strided_tensor.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/convert.h"
#include "base/error.h"
#include "base/integer_range.h"
#include "base/packing.h"
#include "base/strided.h"
#include "base/strings.h"

namespace linnet::api {
namespace {

constexpr ErrorCode kInvalid = ErrorCode::kInvalidArgument;
constexpr int64_t kChunk = 512;  // elements that are converted at a time, on the stack

using Chunk = std::array<uint64_t, kChunk>;

// Evenly spaced elements of a tensor, at most kChunk.
struct Run {
  const StridedTensor& tensor;
  int64_t offset;
  int64_t stride;
  int64_t count;

  int64_t bit_of(int64_t index) const { return (offset + index * stride) * tensor.bits; }
  std::byte* byte_of(int64_t index) const { return tensor.base + bit_of(index) / 8; }
  bool is_whole_bytes() const {
    return stride == 1 && bit_of(0) % 8 == 0 && bit_of(count) % 8 == 0;
  }
  bool suits_engine() const {
    return stride == 1 && !tensor.is_packed() &&
           reinterpret_cast<uintptr_t>(tensor.base) % (tensor.bits / 8) == 0;
  }
};

// A six-bit element may straddle two bytes.
uint8_t read_bits(const std::byte* bytes, int shift, int bits) {
  auto both = static_cast<uint32_t>(bytes[0]);
  if (shift + bits > 8) both |= static_cast<uint32_t>(bytes[1]) << 8;
  return static_cast<uint8_t>(both >> shift);
}

void write_bits(std::byte* bytes, int shift, int bits, uint8_t code) {
  const uint32_t mask = ((1U << bits) - 1) << shift;
  const uint32_t placed = (uint32_t{code} << shift) & mask;
  for (int done = 0; done < shift + bits; done += 8, ++bytes) {
    *bytes =
        (*bytes & ~static_cast<std::byte>(mask >> done)) | static_cast<std::byte>(placed >> done);
  }
}

void gather(const Run& run, void* elements) {
  const StridedTensor& tensor = run.tensor;
  if (!tensor.is_packed()) {
    copy_strided(tensor.bits / 8, {run.count}, run.byte_of(0), {run.stride}, elements, {1});
  } else if (run.is_whole_bytes()) {
    unpack_elements(tensor.dtype, run.byte_of(0), elements, run.count);
  } else {
    auto* codes = static_cast<uint8_t*>(elements);
    for (int64_t i = 0; i < run.count; ++i) {
      codes[i] = read_bits(run.byte_of(i), static_cast<int>(run.bit_of(i) % 8), tensor.bits);
    }
    keep_low_bits(tensor.dtype, codes, run.count);
  }
}

void scatter(const void* elements, const Run& run) {
  const StridedTensor& tensor = run.tensor;
  if (!tensor.is_packed()) {
    copy_strided(tensor.bits / 8, {run.count}, elements, {1}, run.byte_of(0), {run.stride});
  } else if (run.is_whole_bytes()) {
    pack_elements(tensor.dtype, elements, run.byte_of(0), run.count);
  } else {
    const auto* codes = static_cast<const uint8_t*>(elements);
    for (int64_t i = 0; i < run.count; ++i) {
      write_bits(run.byte_of(i), static_cast<int>(run.bit_of(i) % 8), tensor.bits, codes[i]);
    }
  }
}

// The engine's conversion to integers truncates and wraps, as ONNX's Cast does.
void convert_saturating(DType from, const void* source, DType to, void* target, int64_t count) {
  if (!is_integer(to) && !is_narrow_integer(to)) return convert(from, source, 1, to, target, count);
  if (is_integer(from) && bits_of(to) == 64) {  // double would round these
    convert(from, source, 1, to, target, count);
    if ((from == DType::kU64) == (to == DType::kU64)) return;
    const int64_t limit = to == DType::kU64 ? 0 : std::numeric_limits<int64_t>::max();
    for (int64_t& value : std::span(static_cast<int64_t*>(target), count)) {
      if (value < 0) value = limit;
    }
    return;
  }
  const IntegerRange range = range_of(to);
  // In range, a narrow integer is an ordinary byte.
  if (is_narrow_integer(to)) to = DType::kI8;
  if (is_integer(from) || is_narrow_integer(from)) {
    const IntegerRange given = range_of(from);
    const bool fits = range.lowest <= given.lowest && given.highest <= range.highest;
    if (fits) return convert(from, source, 1, to, target, count);
  }
  std::array<double, kChunk> values;
  convert(from, source, 1, DType::kF64, values.data(), count);
  for (double& value : std::span(values.data(), count)) {
    value = std::rint(std::clamp(value, range.lowest, range.highest));
  }
  convert(DType::kF64, values.data(), 1, to, target, count);
}

void copy_run(const Run& source, const Run& target) {
  Chunk gathered;
  const void* elements = source.byte_of(0);
  if (!source.suits_engine()) {
    gather(source, gathered.data());
    elements = gathered.data();
  }
  const DType from = source.tensor.dtype;
  const DType to = target.tensor.dtype;
  if (from == to) return scatter(elements, target);
  Chunk converted;
  const bool in_place = target.suits_engine();
  void* results = in_place ? static_cast<void*>(target.byte_of(0)) : converted.data();
  convert_saturating(from, elements, to, results, source.count);
  if (!in_place) scatter(results, target);
}

// The two have one shape, and do not overlap.
void copy_elements(const StridedTensor& source, const StridedTensor& target) {
  if (source.dtype == target.dtype && !source.is_packed() && !target.is_packed()) {
    return copy_strided(source.bits / 8, source.shape, source.data(), source.strides, target.data(),
                        target.strides);
  }
  if (source.dtype == DType::kString || target.dtype == DType::kString) {
    fail(kInvalid, "{} cannot be converted to {}", name_of(source.dtype), name_of(target.dtype));
  }
  if (source.shape.elements() == 0) return;
  Shape shape = source.shape;
  std::array strides = {source.strides, target.strides};
  merge_axes(shape, strides, 1);
  Shape index = Shape::filled(shape.rank(), 0);
  int64_t& column = index[shape.rank() - 1];
  do {
    for (; column < shape.back(); column += kChunk) {
      const int64_t count = std::min(kChunk, shape.back() - column);
      copy_run({source, source.offset + offset_of(index, strides[0]), strides[0].back(), count},
               {target, target.offset + offset_of(index, strides[1]), strides[1].back(), count});
    }
    column = 0;
  } while (next_index(index, shape, shape.rank() - 1));
}

// Replaces a size of -1, if there is one, by what is left of `elements`.
Shape with_inferred_size(Shape sizes, int64_t elements) {
  const auto axis = static_cast<size_t>(std::ranges::find(sizes, -1) - sizes.begin());
  if (axis == sizes.rank()) return sizes;
  if (std::ranges::count(sizes, -1) > 1) {
    fail(kInvalid, "only one size of {} may be -1", sizes.to_string());
  }
  Shape others = sizes;
  others[axis] = 1;
  check_shape(others);
  if (others.elements() == 0 || elements % others.elements() != 0) {
    fail(kInvalid, "{} elements do not decide the -1 in {}", elements, sizes.to_string());
  }
  sizes[axis] = elements / others.elements();
  return sizes;
}

}  // namespace

void check_shape(const Shape& shape) {
  try {
    shape.checked_elements();
  } catch (const Error& error) {
    throw Error(kInvalid, error.what());
  }
}

size_t axis_of(const Shape& shape, int64_t axis) {
  const auto rank = static_cast<int64_t>(shape.rank());
  if (axis < -rank || axis >= rank) {
    fail(kInvalid, "the shape {} has no axis {}", shape.to_string(), axis);
  }
  return static_cast<size_t>(axis < 0 ? axis + rank : axis);
}

StridedTensor StridedTensor::over_packed(DType dtype, const Shape& shape, const void* data) {
  StridedTensor tensor = over({dtype, shape, const_cast<void*>(data)});
  if (dtype != DType::kString) tensor.bits = bits_of(dtype);
  return tensor;
}

StridedTensor StridedTensor::over(const TensorView& view) {
  return {view.dtype,   view.shape, view.shape.strides(),
          view.bytes(), 0,          static_cast<int>(8 * size_of(view.dtype))};
}

StridedTensor StridedTensor::allocate(DType dtype, const Shape& shape) {
  check_shape(shape);
  StridedTensor tensor = over_packed(dtype, shape, nullptr);
  auto buffer = std::make_shared<Buffer>((shape.elements() * tensor.bits + 7) / 8);
  // Packed elements may leave bits of the last byte over.
  if (buffer->size() > 0) buffer->data()[buffer->size() - 1] = {};
  tensor.base = buffer->data();
  tensor.owner = std::move(buffer);
  tensor.allocator = AllocatorScope::current();
  return tensor;
}

StridedTensor StridedTensor::of_strings(const Shape& shape,
                                        const std::function<std::string_view(int64_t)>& text_at) {
  struct Storage {
    std::shared_ptr<const void> handles;
    StringPool texts;
  };
  StridedTensor tensor = allocate(DType::kString, shape);
  auto storage = std::make_shared<Storage>(Storage{tensor.owner});
  auto* handles = reinterpret_cast<String*>(tensor.base);
  for (int64_t i = 0; i < shape.elements(); ++i) handles[i] = storage->texts.add(text_at(i));
  tensor.owner = std::move(storage);
  tensor.is_read_only = true;
  return tensor;
}

bool StridedTensor::is_dense() const {
  int64_t expected = 1;
  for (size_t axis = shape.rank(); axis-- > 0;) {
    if (shape[axis] > 1 && strides[axis] != expected) return shape.elements() == 0;
    expected *= shape[axis];
  }
  return true;
}

bool StridedTensor::suits_engine() const {
  return is_dense() && Run{*this, offset, 1, 0}.suits_engine();
}

size_t StridedTensor::extent() const {
  if (shape.elements() == 0) return 0;
  int64_t last = offset;
  for (size_t axis = 0; axis < shape.rank(); ++axis) last += (shape[axis] - 1) * strides[axis];
  return static_cast<size_t>(((last + 1) * bits + 7) / 8 - offset * bits / 8);
}

bool StridedTensor::overlaps(const StridedTensor& other) const {
  const std::less<> before;
  return before(data(), other.data() + other.extent()) && before(other.data(), data() + extent());
}

std::string_view StridedTensor::string_at(int64_t index) const {
  return reinterpret_cast<const String*>(data())[offset_of(unravel(index, shape), strides)].text();
}

StridedTensor StridedTensor::reshaped(Shape sizes) const {
  sizes = with_inferred_size(sizes, shape.elements());
  check_shape(sizes);
  if (sizes.elements() != shape.elements()) {
    fail(kInvalid, "the shape {} does not hold the {} elements of {}", sizes.to_string(),
         shape.elements(), describe());
  }
  StridedTensor view = *this;
  view.shape = sizes;
  view.strides = sizes.strides();
  if (is_dense()) return view;

  // Each new axis must lie within one evenly spaced stretch of the old ones.
  Shape stretches = shape;
  std::array steps = {strides};
  merge_axes(stretches, steps, 1);
  size_t stretch = stretches.rank() - 1;
  int64_t covered = 1;
  for (size_t axis = sizes.rank(); axis-- > 0;) {
    if (covered == stretches[stretch] && stretch > 0) {
      --stretch;
      covered = 1;
    }
    view.strides[axis] = steps[0][stretch] * covered;
    covered *= sizes[axis];
    if (stretches[stretch] % covered != 0) {
      fail(kInvalid, "no view of {} with strides {} has the shape {}: make a dense copy first",
           describe(), strides.to_string(), sizes.to_string());
    }
  }
  return view;
}

StridedTensor StridedTensor::sliced(int64_t axis, int64_t start, int64_t end, int64_t step) const {
  const size_t along = axis_of(shape, axis);
  const int64_t size = shape[along];
  const int64_t first = start < 0 ? start + size : start;
  int64_t limit = end < 0 ? end + size : end;
  if (end == std::numeric_limits<int64_t>::max()) limit = size;
  if (first < 0 || first > limit || limit > size) {
    fail(kInvalid, "the slice from {} to {} does not lie within axis {} of {}", start, end, along,
         describe());
  }
  if (step < 1) fail(kInvalid, "a slice's step must be at least 1, not {}", step);
  StridedTensor view = *this;
  view.shape[along] = first == limit ? 0 : (limit - first - 1) / step + 1;
  if (view.shape[along] > 1) view.strides[along] *= step;
  if (view.shape.elements() > 0) view.offset += first * strides[along];
  return view;
}

StridedTensor StridedTensor::transposed(const Shape& permutation) const {
  if (permutation.rank() != shape.rank()) {
    fail(kInvalid, "the order {} does not name each axis of {}", permutation.to_string(),
         describe());
  }
  StridedTensor view = *this;
  std::array<bool, kMaxRank> is_named{};
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    const size_t from = axis_of(shape, permutation[axis]);
    if (is_named[from]) {
      fail(kInvalid, "the order {} names axis {} twice", permutation.to_string(), from);
    }
    is_named[from] = true;
    view.shape[axis] = shape[from];
    view.strides[axis] = strides[from];
  }
  return view;
}

StridedTensor StridedTensor::converted(DType to) const {
  if (dtype == DType::kString && to == DType::kString) {
    return of_strings(shape, [this](int64_t index) { return string_at(index); });
  }
  StridedTensor copy = allocate(to, shape);
  copy_elements(*this, copy);
  return copy;
}

Tensor StridedTensor::for_engine(DType as) const {
  if (as == dtype && suits_engine()) return {TensorView{dtype, shape, data()}, owner};
  if (dtype == DType::kString) return converted(as).for_engine(as);
  Tensor copy(as, shape);
  copy_elements(*this, over(copy));
  return copy;
}

void StridedTensor::check_assignable(const Shape& source) const {
  if (is_read_only) fail(kInvalid, "the target {} is read-only", describe());
  if (source != shape) {
    fail(kInvalid, "the target must have the shape {}, but is {}", source.to_string(), describe());
  }
}

void StridedTensor::assign(const StridedTensor& source) const {
  check_assignable(source.shape);
  if (overlaps(source)) return copy_elements(source.converted(dtype), *this);
  copy_elements(source, *this);
}

}  // namespace linnet::api
