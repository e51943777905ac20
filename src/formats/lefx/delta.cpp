#include "formats/lefx/delta.h"

#include <bit>
#include <cstring>

#include "base/convert.h"
#include "base/strided.h"

namespace linnet::lefx {
namespace {

using Form = Change::Form;

// Calls `work` with a zero of the unsigned type that has so many bytes.
template <typename Work>
void with_word(size_t bytes, const Work& work) {
  if (bytes == 1) return work(uint8_t{});
  if (bytes == 2) return work(uint16_t{});
  if (bytes == 4) return work(uint32_t{});
  work(uint64_t{});
}

DType word_type(DType dtype) {
  constexpr std::array kTypes = {DType::kU8, DType::kU16, DType::kU32, DType::kU64};
  return kTypes.at(std::countr_zero(size_of(dtype)));
}

// A tensor of `dtype` whose words are `combine` of those of `first` and `second`.
template <typename Combine>
Tensor combined(DType dtype, const Tensor& first, const Tensor& second, const Combine& combine) {
  Tensor result(dtype, first.shape);
  with_word(size_of(dtype), [&]<typename Word>(Word /*zero*/) {
    for (size_t at = 0, end = result.byte_size(); at < end; at += sizeof(Word)) {
      std::array<Word, 2> words{};
      std::memcpy(words.data(), first.bytes() + at, sizeof(Word));
      std::memcpy(&words[1], second.bytes() + at, sizeof(Word));
      const auto word = static_cast<Word>(combine(words[0], words[1]));
      std::memcpy(result.bytes() + at, &word, sizeof word);
    }
  });
  return result;
}

Tensor with_bits(const Tensor& base, const Tensor& bits) {
  return combined(base.dtype, base, bits, []<typename Word>(Word old, Word folded) {
    const auto half = static_cast<Word>(folded >> 1U);
    return old + ((folded & 1U) != 0 ? static_cast<Word>(~half) : half);
  });
}

Tensor copy_as(const Tensor& tensor, DType dtype) {
  Tensor result(dtype, tensor.shape);
  convert(tensor.dtype, tensor.data, 1, dtype, result.data, tensor.elements());
  return result;
}

}  // namespace

std::string part_name(std::string_view role, std::string_view name) {
  return fmt::format("{}/{}", role, name);
}

bool has_plain_words(DType dtype) { return is_float(dtype) || is_integer(dtype); }

// The sign goes to the lowest bit, so that the high bytes of a small difference are zeros.
Tensor bit_difference(const Tensor& base, const Tensor& variant) {
  return combined(word_type(base.dtype), base, variant, []<typename Word>(Word old, Word now) {
    const auto difference = static_cast<Word>(now - old);
    const auto doubled = static_cast<Word>(difference << 1U);
    return difference >> (8 * sizeof(Word) - 1) != 0 ? static_cast<Word>(~doubled) : doubled;
  });
}

Tensor converted(const Tensor& tensor, DType dtype) {
  return tensor.dtype == dtype ? tensor : copy_as(tensor, dtype);
}

Tensor as_matrix(Tensor tensor) {
  tensor.shape = {tensor.shape[0], tensor.elements() / tensor.shape[0]};
  return tensor;
}

Tensor transposed(const Tensor& matrix) {
  const int64_t rows = matrix.shape[0];
  const int64_t columns = matrix.shape[1];
  Tensor result(DType::kF32, {columns, rows});
  copy_strided(sizeof(float), result.shape, matrix.data, {1, columns}, result.data, {rows, 1});
  return result;
}

void add_product(const Tensor& left, const Tensor& right, std::span<float> sums) {
  const int64_t rank = right.shape[0];
  const int64_t columns = right.shape[1];
  // Summed apart, so that small terms are not each rounded at the size of the weight.
  std::vector<float> product(columns);
  for (int64_t row = 0; row < left.shape[0]; ++row) {
    std::ranges::fill(product, 0.0F);
    for (int64_t step = 0; step < rank; ++step) {
      const float factor = left.as<float>()[row * rank + step];
      const float* terms = right.as<float>() + step * columns;
      for (int64_t column = 0; column < columns; ++column)
        product[column] += factor * terms[column];
    }
    float* target = sums.data() + row * columns;
    for (int64_t column = 0; column < columns; ++column) target[column] += product[column];
  }
}

Delta::Parts Delta::parts_of(const Change& change, const lef::Provider& extension) {
  Parts parts;
  for (const char* role : {"values", "gaps", "bits", "delta", "left", "right", "rows", "columns"}) {
    if (auto tensor = extension.tensor(part_name(role, change.name))) parts.emplace(role, *tensor);
  }
  return parts;
}

Delta::Delta(std::string file, Change change, std::optional<Constant> source, Parts parts)
    : file_(std::move(file)),
      change_(std::move(change)),
      source_(std::move(source)),
      parts_(std::move(parts)) {
  const Form form = change_.form;
  require(form == Form::kValues || source_.has_value(), "it changes a tensor that the base lacks");
  const Constant& like = form == Form::kValues || !source_ ? part("values") : *source_;
  dtype_ = change_.type.value_or(like.dtype());
  shape_ = like.shape();
  const bool sums = form == Form::kDense || form == Form::kLowRank;
  const bool is_converted = sums || (form == Form::kSame && change_.type);
  require(is_converted ? is_float(like.dtype()) : !change_.type, "its form does not suit its type");
  if (form == Form::kSparse) {
    const Constant& gaps = part("gaps");
    require(has_plain_words(dtype_) && gaps.dtype() == DType::kU32 &&
                part("values").dtype() == dtype_ && part("values").shape() == gaps.shape(),
            "its gaps and values do not suit each other or the base");
  } else if (form == Form::kBits) {
    require(has_plain_words(dtype_) && part("bits").dtype() == word_type(dtype_) &&
                part("bits").shape() == shape_,
            "its bits do not suit the base");
  } else if (form == Form::kDense) {
    require(is_float(part("delta").dtype()) && part("delta").shape() == shape_,
            "its delta does not suit the base");
  } else if (form == Form::kLowRank) {
    check_low_rank();
  }
}

void Delta::check_low_rank() const {
  const Shape& left = part("left").shape();
  require(shape_.rank() >= 2 && shape_.elements() > 0 && left.rank() == 2, "it is not a matrix");
  const int64_t rows = shape_[0];
  const int64_t columns = shape_.elements() / rows;
  const std::map<std::string, Shape> wanted = {{"left", {rows, left[1]}},
                                               {"right", {left[1], columns}},
                                               {"rows", {rows}},
                                               {"columns", {columns}}};
  part("right");
  for (const auto& [role, shape] : wanted) {
    require(!parts_.contains(role) || (is_float(part(role).dtype()) && part(role).shape() == shape),
            fmt::format("its part '{}' must be floats of shape {}", role, shape.to_string()));
  }
}

const Constant& Delta::part(const std::string& role) const {
  require(parts_.contains(role), fmt::format("its part '{}' is missing", role));
  return parts_.at(role);
}

void Delta::require(bool holds, std::string_view problem) const {
  if (!holds) fail(ErrorCode::kModel, "{}: the tensor '{:.200}': {}", file_, change_.name, problem);
}

std::optional<Constant> Delta::stored() const {
  if (change_.form == Form::kValues) return part("values");
  return change_.form == Form::kSame && !change_.type ? source_ : std::nullopt;
}

Tensor Delta::make() const {
  if (const std::optional<Constant> whole = stored()) return whole->load();
  if (change_.form == Form::kSame) return converted(source_.value().load(), dtype_);
  if (change_.form == Form::kSparse) return with_sparse();
  if (change_.form == Form::kBits) return with_bits(source_.value().load(), part("bits").load());
  return converted(with_sums(), dtype_);
}

Tensor Delta::with_sparse() const {
  Tensor result = Tensor::copy_of(source_.value().load());
  const Tensor gaps = part("gaps").load();
  const Tensor values = part("values").load();
  const size_t width = size_of(dtype_);
  const int64_t count = result.elements();
  const std::byte* value = values.bytes();
  int64_t position = -1;
  for (const uint32_t gap : gaps.span<const uint32_t>()) {
    position += 1 + int64_t{gap};
    require(position < count, "a position lies beyond its end");
    std::memcpy(result.bytes() + position * width, value, width);
    value += width;
  }
  return result;
}

Tensor Delta::with_sums() const {
  const auto floats = [&](const std::string& role) {
    return converted(part(role).load(), DType::kF32);
  };
  Tensor result = copy_as(source_.value().load(), DType::kF32);
  const std::span<float> sums = result.span<float>();
  if (change_.form == Form::kDense) {
    const Tensor delta = floats("delta");
    for (size_t index = 0; index < sums.size(); ++index) sums[index] += delta.as<float>()[index];
    return result;
  }
  add_product(floats("left"), floats("right"), sums);
  const size_t columns = sums.size() / shape_[0];
  for (const bool by_row : {true, false}) {
    const std::string role = by_row ? "rows" : "columns";
    if (!parts_.contains(role)) continue;
    const Tensor factors = floats(role);
    for (size_t index = 0; index < sums.size(); ++index) {
      sums[index] *= factors.as<float>()[by_row ? index / columns : index % columns];
    }
  }
  return result;
}

}  // namespace linnet::lefx
