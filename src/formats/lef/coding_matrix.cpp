#include "formats/lef/coding_matrix.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>

#include "base/convert.h"
#include "base/error.h"
#include "base/small_floats.h"

namespace linnet::lef {
namespace {

constexpr int64_t kGroup = GroupedCodes::kGroup;

// In the order of Numbers.
constexpr std::array<std::string_view, 6> kNames = {"f32",  "f16",  "bf16",
                                                    "int8", "int4", "uniform"};
constexpr std::array<DType, 3> kFloatTypes = {DType::kF32, DType::kF16, DType::kBF16};

// The parameters, by position.
enum Parameter : uint8_t { kOuter, kColumns, kFlags, kParameters };
constexpr int64_t kPruned = 1;
constexpr int64_t kHasFactors = 2;
constexpr int64_t kHasHighBytes = 4;

bool is_integer(Numbers numbers) { return numbers >= Numbers::kInt8; }
DType float_type(Numbers numbers) { return kFloatTypes[static_cast<size_t>(numbers)]; }

std::optional<Numbers> numbers_of(const Coding& coding) {
  const auto* found = std::ranges::find(kNames, coding.name);
  if (found == kNames.end()) return std::nullopt;
  return static_cast<Numbers>(found - kNames.begin());
}

int64_t allowed_flags(Numbers numbers) {
  return kPruned | (numbers == Numbers::kInt4 ? kHasFactors : 0) |
         (numbers == Numbers::kUniform ? kHasHighBytes : 0);
}

template <typename T>
void append(std::string& bytes, const std::vector<T>& items) {
  if (!items.empty())
    bytes.append(reinterpret_cast<const char*>(items.data()), items.size() * sizeof(T));
}

void append_floats(std::string& bytes, const std::vector<float>& values, DType type) {
  std::vector<std::byte> converted(values.size() * size_of(type));
  convert(DType::kF32, values.data(), 1, type, converted.data(), std::ssize(values));
  append(bytes, converted);
}

template <typename T>
std::vector<T> kept_of(const std::vector<T>& all, const CodedMatrix& matrix) {
  if (matrix.kept.empty()) return all;
  const int64_t depth = matrix.layout.depth();
  std::vector<T> kept;
  for (int64_t column = 0; column < matrix.layout.columns; ++column) {
    for (int64_t step = 0; step < depth; ++step) {
      if (matrix.kept[column / kBlockColumns * depth + step])
        kept.push_back(all[column * depth + step]);
    }
  }
  return kept;
}

// Gives whether it has added high bytes.
bool append_codes(std::string& bytes, const std::vector<int16_t>& codes, Numbers numbers) {
  if (numbers == Numbers::kInt4) {
    for (size_t i = 0; i < codes.size(); i += 2) {
      const int next = i + 1 < codes.size() ? codes[i + 1] : 0;
      bytes += static_cast<char>((codes[i] & 15) | (next & 15) << 4);
    }
    return false;
  }
  for (const int16_t code : codes) bytes += static_cast<char>(code);
  const auto high_byte = [](int16_t code) { return static_cast<char>((code + 128) >> 8); };
  if (std::ranges::none_of(codes, high_byte)) return false;
  for (const int16_t code : codes) bytes += high_byte(code);
  return true;
}

// Checks a coded tensor, and then gives its columns in order.
class ColumnReader {
 public:
  explicit ColumnReader(const CodedTensor& coded) : rest_(coded.bytes.view) {
    read_parameters(coded);
    const int64_t depth = layout_.depth();
    int64_t count = layout_.elements();
    if (has(kPruned)) {
      const int64_t blocks = ceil_div(layout_.columns, kBlockColumns) * depth;
      kept_ = take(round_up(blocks, 32) / 8);
      count = 0;
      for (int64_t first = 0; first < layout_.columns; first += kBlockColumns) {
        list_steps(first);
        count += std::ssize(steps_) * std::min(kBlockColumns, layout_.columns - first);
      }
    }
    if (is_integer(numbers_)) {
      if (has(kHasFactors)) factors_ = take_array<float>(depth);
      if (numbers_ == Numbers::kUniform) {
        column_scales_ = take_array<float>(layout_.columns);
      } else {
        group_scales_ = take_array<uint16_t>(layout_.columns * ceil_div(depth, kGroup));
      }
      data_ = take(numbers_ == Numbers::kInt4 ? ceil_div(count, 2) : count);
      if (has(kHasHighBytes)) high_bytes_ = take(count);
    } else {
      data_ = take(count * static_cast<int64_t>(size_of(float_type(numbers_))));
    }
    if (!rest_.empty()) fail(ErrorCode::kModel, "it has more bytes than its coding calls for");
    if (numbers_ == Numbers::kInt8 && data_.find('\x80') != std::string_view::npos)
      fail(ErrorCode::kModel, "it has the code -128, which int8 does not allow");
  }

  const MatrixLayout& layout() const { return layout_; }

  // Each of these two fills one column's steps.
  void next_codes(int8_t* codes) {
    const int64_t count = begin_column();
    if (numbers_ == Numbers::kInt4) {
      unpack_nibbles(count, codes);
    } else {
      std::memcpy(codes, data_.data() + position_, count);
    }
    end_column(count, codes);
  }

  void next_values(float* values) {
    if (!is_integer(numbers_)) return next_floats(values);
    if (numbers_ == Numbers::kUniform) return next_uniform(values);
    const int64_t depth = layout_.depth();
    const int64_t groups = ceil_div(depth, kGroup);
    const uint16_t* scales = &group_scales_[column_ * groups];
    codes_.resize(depth);
    next_codes(codes_.data());
    for (int64_t first = 0; first < depth; first += kGroup) {
      scale_codes(&codes_[first], std::min(kGroup, depth - first), from_float16(*scales++),
                  values + first);
    }
    for (int64_t step = 0; step < std::ssize(factors_); ++step) values[step] *= factors_[step];
  }

  GroupedCodes all_codes() && {
    std::vector<int8_t> codes(layout_.elements());
    for (int64_t column = 0; column < layout_.columns; ++column)
      next_codes(&codes[column * layout_.depth()]);
    return {layout_, std::move(factors_), std::move(group_scales_), std::move(codes)};
  }

 private:
  bool has(int64_t flag) const { return (flags_ & flag) != 0; }

  void read_parameters(const CodedTensor& coded) {
    const std::vector<int64_t>& given = coded.coding.parameters;
    const std::optional<Numbers> numbers = numbers_of(coded.coding);
    const int64_t elements = coded.shape.elements();
    const auto divides = [](int64_t part, int64_t whole) { return part > 0 && whole % part == 0; };
    if (!numbers || given.size() != kParameters || elements == 0 ||
        !divides(given[kOuter], elements) || !divides(given[kColumns], elements / given[kOuter]) ||
        (given[kFlags] & ~allowed_flags(*numbers)) != 0 ||
        std::ranges::count(kFloatTypes, coded.dtype) == 0) {
      fail(ErrorCode::kModel, "the coding {} does not suit {}{}", coded.coding.to_string(),
           name_of(coded.dtype), coded.shape.to_string());
    }
    numbers_ = *numbers;
    flags_ = given[kFlags];
    layout_ = {given[kOuter], given[kColumns], elements / given[kOuter] / given[kColumns]};
  }

  std::string_view take(int64_t bytes) {
    if (bytes > std::ssize(rest_))
      fail(ErrorCode::kModel, "it has fewer bytes than its coding calls for");
    const std::string_view taken = rest_.substr(0, bytes);
    rest_.remove_prefix(bytes);
    return taken;
  }

  template <typename T>
  std::vector<T> take_array(int64_t count) {
    const std::string_view bytes = take(count * int64_t{sizeof(T)});
    std::vector<T> items(count);
    std::memcpy(items.data(), bytes.data(), bytes.size());
    return items;
  }

  void list_steps(int64_t column) {
    const int64_t depth = layout_.depth();
    steps_.clear();
    for (int64_t step = 0, bit = column / kBlockColumns * depth; step < depth; ++step, ++bit) {
      if ((kept_[bit / 8] >> (bit % 8) & 1) != 0) steps_.push_back(step);
    }
  }

  // Gives how many numbers the column has.
  int64_t begin_column() {
    if (!has(kPruned)) return layout_.depth();
    if (column_ % kBlockColumns == 0) list_steps(column_);
    return std::ssize(steps_);
  }

  // Moves the column's numbers to their steps, from the last, so that none is overwritten.
  template <typename T>
  void end_column(int64_t count, T* numbers) {
    position_ += count;
    ++column_;
    if (!has(kPruned)) return;
    std::fill(numbers + count, numbers + layout_.depth(), T{});
    for (int64_t i = count - 1; i >= 0; --i) {
      const T number = std::exchange(numbers[i], T{});
      numbers[steps_[i]] = number;
    }
  }

  void unpack_nibbles(int64_t count, int8_t* __restrict codes) const {
    const auto* __restrict pairs = reinterpret_cast<const int8_t*>(data_.data()) + position_ / 2;
    const auto low = [](int8_t pair) { return static_cast<int8_t>(((pair & 15) ^ 8) - 8); };
    const auto high = [](int8_t pair) { return static_cast<int8_t>(pair >> 4); };
    if (position_ % 2 != 0 && count > 0) {
      *codes++ = high(*pairs++);
      --count;
    }
    // A loop of fixed length is one that the compiler vectorises.
    for (; count >= kGroup; count -= kGroup, codes += kGroup, pairs += kGroup / 2) {
      for (int64_t i = 0; i < kGroup / 2; ++i) {
        codes[2 * i] = low(pairs[i]);
        codes[2 * i + 1] = high(pairs[i]);
      }
    }
    for (int64_t i = 0; i < count; ++i)
      codes[i] = i % 2 == 0 ? low(pairs[i / 2]) : high(pairs[i / 2]);
  }

  static void scale_codes(const int8_t* __restrict codes, int64_t count, float scale,
                          float* __restrict values) {
    for (; count >= kGroup; count -= kGroup, codes += kGroup, values += kGroup) {
      for (int64_t i = 0; i < kGroup; ++i) values[i] = static_cast<float>(codes[i]) * scale;
    }
    for (int64_t i = 0; i < count; ++i) values[i] = static_cast<float>(codes[i]) * scale;
  }

  void next_uniform(float* values) {
    const float scale = column_scales_[column_];
    const int64_t count = begin_column();
    const auto* low = reinterpret_cast<const int8_t*>(data_.data()) + position_;
    if (has(kHasHighBytes)) {
      const auto* high = reinterpret_cast<const int8_t*>(high_bytes_.data()) + position_;
      for (int64_t i = 0; i < count; ++i)
        values[i] = static_cast<float>(low[i] + 256 * high[i]) * scale;
    } else {
      scale_codes(low, count, scale, values);
    }
    end_column(count, values);
  }

  // The bitmap before them is a whole number of words, so they are aligned.
  void next_floats(float* values) {
    const DType type = float_type(numbers_);
    const int64_t count = begin_column();
    convert(type, data_.data() + position_ * size_of(type), 1, DType::kF32, values, count);
    end_column(count, values);
  }

  std::string_view rest_;
  Numbers numbers_ = Numbers::kF32;
  int64_t flags_ = 0;
  MatrixLayout layout_;
  std::string_view kept_;
  std::vector<float> factors_;
  std::vector<float> column_scales_;
  std::vector<uint16_t> group_scales_;
  std::string_view data_;
  std::string_view high_bytes_;

  int64_t column_ = 0;
  int64_t position_ = 0;        // among the stored numbers
  std::vector<int64_t> steps_;  // those that the column keeps
  std::vector<int8_t> codes_;
};

}  // namespace

CodedTensor encode_matrix(const CodedMatrix& matrix, DType dtype, const Shape& shape) {
  int64_t flags = (matrix.kept.empty() ? 0 : kPruned) | (matrix.factors.empty() ? 0 : kHasFactors);
  std::vector<uint8_t> bitmap(round_up(std::ssize(matrix.kept), 32) / 8);
  for (size_t bit = 0; bit < matrix.kept.size(); ++bit)
    bitmap[bit / 8] |= (matrix.kept[bit] ? 1U : 0U) << (bit % 8);
  std::string bytes;
  append(bytes, bitmap);
  if (is_integer(matrix.numbers)) {
    append(bytes, matrix.factors);
    append_floats(bytes, matrix.scales,
                  matrix.numbers == Numbers::kUniform ? DType::kF32 : DType::kF16);
    if (append_codes(bytes, kept_of(matrix.codes, matrix), matrix.numbers)) flags |= kHasHighBytes;
  } else {
    append_floats(bytes, kept_of(matrix.values, matrix), float_type(matrix.numbers));
  }
  bytes.shrink_to_fit();
  return {dtype,
          shape,
          {std::string(kNames[static_cast<size_t>(matrix.numbers)]),
           {matrix.layout.outer, matrix.layout.columns, flags}},
          Bytes::of(std::move(bytes))};
}

bool is_matrix_coding(const Coding& coding) {
  return !coding.parameters.empty() && numbers_of(coding).has_value();
}

Tensor decode_matrix(const CodedTensor& coded) {
  ColumnReader reader(coded);
  const auto [outer, columns, inner] = reader.layout();
  const int64_t depth = outer * inner;
  Tensor tensor(coded.dtype, coded.shape);
  if (outer == 1 && coded.dtype == DType::kF32) {
    for (int64_t column = 0; column < columns; ++column)
      reader.next_values(tensor.as<float>() + column * depth);
    return tensor;
  }
  // A few columns at a time, so that whole cache lines are written.
  std::vector<float> panel(std::min(kBlockColumns, columns) * depth);
  std::vector<float> run(std::min(kBlockColumns, columns) * inner);
  for (int64_t first = 0; first < columns; first += kBlockColumns) {
    const int64_t count = std::min(kBlockColumns, columns - first);
    for (int64_t i = 0; i < count; ++i) reader.next_values(&panel[i * depth]);
    for (int64_t index = 0; index < outer; ++index) {
      for (int64_t i = 0; i < count; ++i) {
        for (int64_t j = 0; j < inner; ++j)
          run[i * inner + j] = panel[i * depth + index * inner + j];
      }
      convert(DType::kF32, run.data(), 1, coded.dtype,
              tensor.bytes() + (index * columns + first) * inner * size_of(coded.dtype),
              count * inner);
    }
  }
  return tensor;
}

size_t matrix_word_size(const Coding& coding) {
  const Numbers numbers = numbers_of(coding).value_or(Numbers::kInt8);
  return is_integer(numbers) ? 1 : size_of(float_type(numbers));
}

CodedElements::Form form_of(const Coding& coding) {
  using Form = CodedElements::Form;
  constexpr std::array kForms = {Form::kOther, Form::kF16,  Form::kBF16,
                                 Form::kInt8,  Form::kInt4, Form::kOther};
  return kForms[static_cast<size_t>(numbers_of(coding).value_or(Numbers::kF32))];
}

bool is_pruned(const Coding& coding) {
  return coding.parameters.size() == kParameters && (coding.parameters[kFlags] & kPruned) != 0;
}

GroupedCodes grouped_codes_of(const CodedTensor& coded) { return ColumnReader(coded).all_codes(); }

}  // namespace linnet::lef
