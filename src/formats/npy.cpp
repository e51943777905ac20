#include "formats/npy.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <optional>
#include <utility>

#include "base/checked.h"
#include "base/error.h"
#include "base/strided.h"
#include "base/strings.h"
#include "base/unicode.h"

namespace linnet {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kVersionBytes = 2;

constexpr std::array<std::pair<std::string_view, DType>, 12> kTypeCodes = {{
    {"f4", DType::kF32},
    {"f8", DType::kF64},
    {"f2", DType::kF16},
    {"i1", DType::kI8},
    {"i2", DType::kI16},
    {"i4", DType::kI32},
    {"i8", DType::kI64},
    {"u1", DType::kU8},
    {"u2", DType::kU16},
    {"u4", DType::kU32},
    {"u8", DType::kU64},
    {"b1", DType::kBool},
}};

struct Header {
  std::optional<DType> dtype;
  // A string is a fixed number of characters, padded with zeros.
  int64_t string_length = 0;
  size_t character_bytes = 1;  // 4 for code points
  bool big_endian = false;
  bool fortran_order = false;
  std::optional<Shape> shape;
};

[[noreturn]] void damaged() {
  fail(ErrorCode::kInvalidArgument, "its .npy header is damaged; save the array again");
}

[[noreturn]] void unsupported_type(std::string_view description) {
  fail(ErrorCode::kInvalidArgument,
       "its element type ({}) is not supported; save an array of real numbers, booleans or str",
       description);
}

// Reads a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (1, 80), }
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    Header header;
    expect("{");
    while (!take("}")) {
      const std::string_view key = string();
      expect(":");
      if (key == "descr") {
        element_type(header);
      } else if (key == "fortran_order") {
        header.fortran_order = take("True");
        if (!header.fortran_order) expect("False");
      } else if (key == "shape") {
        header.shape = shape();
      } else {
        damaged();
      }
      take(",");
    }
    return header;
  }

 private:
  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool take(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) damaged();
  }

  std::string_view string() {
    const std::string_view quote = take("'") ? "'" : "\"";
    if (quote != "'") expect(quote);
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(text.size());
    expect(quote);
    return text;
  }

  void element_type(Header& header) {
    if (take("[")) unsupported_type("a record");
    const std::string_view description = string();
    header.big_endian = description.starts_with('>');
    const size_t order_bytes = description.find_first_of("<>|=") == 0 ? 1 : 0;
    for (const auto& [code, dtype] : kTypeCodes) {
      if (description.substr(order_bytes) == code) header.dtype = dtype;
    }
    if (!header.dtype) string_type(description.substr(order_bytes), header);
    if (!header.dtype) unsupported_type(description);
  }

  static void string_type(std::string_view code, Header& header) {
    if (!code.starts_with('U') && !code.starts_with('S')) return;
    const auto [end, error] = std::from_chars(code.begin() + 1, code.end(), header.string_length);
    if (error != std::errc() || end != code.end() || header.string_length < 1) damaged();
    header.character_bytes = code.starts_with('U') ? 4 : 1;
    header.dtype = DType::kString;
  }

  Shape shape() {
    Shape sizes;
    expect("(");
    while (!take(")")) {
      int64_t size = 0;
      const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), size);
      if (error != std::errc()) damaged();
      rest_ = {end, rest_.end()};
      sizes.push_back(size);
      take("L");  // from Python 2
      take(",");
    }
    return sizes;
  }

  std::string_view rest_;
};

// Removes and returns the first `count` bytes.
std::string_view take_bytes(std::string_view& bytes, size_t count) {
  if (count > bytes.size()) {
    fail(ErrorCode::kInvalidArgument, "the file is cut off; save or copy it again");
  }
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

Tensor from_fortran_order(const Tensor& stored) {
  Shape strides = stored.shape;
  for (size_t axis = 0; axis < strides.rank(); ++axis) {
    strides[axis] = stored.shape.elements(0, axis);
  }
  Tensor tensor(stored.dtype, stored.shape);
  copy_strided(size_of(stored.dtype), stored.shape, stored.data, strides, tensor.data,
               tensor.shape.strides());
  return tensor;
}

std::string utf8_of(std::string_view code_points, bool big_endian) {
  std::u32string text;
  for (size_t offset = 0; offset < code_points.size(); offset += sizeof(uint32_t)) {
    uint32_t code = 0;
    std::memcpy(&code, code_points.data() + offset, sizeof(code));
    if (big_endian) code = __builtin_bswap32(code);
    if (!is_code_point(code)) {
      fail(ErrorCode::kInvalidArgument, "it holds {:#x}, which is not a Unicode character", code);
    }
    text += static_cast<char32_t>(code);
  }
  return to_utf8(text);
}

Tensor read_strings(std::string_view bytes, const Header& header) {
  const int64_t width = checked_multiply(header.string_length, header.character_bytes);
  bytes = take_bytes(bytes, checked_multiply(width, header.shape->checked_elements()));
  Tensor tensor(DType::kString, *header.shape);
  for (String& string : tensor.span<String>()) {
    const std::string_view stored = take_bytes(bytes, width);
    std::string text =
        header.character_bytes == 1 ? std::string(stored) : utf8_of(stored, header.big_endian);
    text.erase(text.find_last_not_of('\0') + 1);
    string = String::of(text);
  }
  return tensor;
}

Tensor read_numbers(std::string_view bytes, const Header& header) {
  TensorView stored{*header.dtype, *header.shape};
  stored.shape.checked_elements();
  stored.data = const_cast<char*>(take_bytes(bytes, stored.byte_size()).data());
  Tensor tensor = Tensor::copy_of(stored);
  if (header.big_endian) {
    const size_t step = size_of(tensor.dtype);
    for (size_t offset = 0; offset < tensor.byte_size(); offset += step) {
      std::reverse(tensor.bytes() + offset, tensor.bytes() + offset + step);
    }
  }
  return tensor;
}

// Empty if NumPy has no such number type.
std::string_view type_code(DType dtype) {
  for (const auto& [code, type] : kTypeCodes) {
    if (type == dtype) return code;
  }
  return {};
}

}  // namespace

bool npy_holds(DType dtype) { return !type_code(dtype).empty(); }

Tensor parse_npy(std::string_view bytes) {
  if (bytes.empty()) fail(ErrorCode::kInvalidArgument, "the file is empty; save it again");
  if (!kMagic.starts_with(bytes.substr(0, kMagic.size()))) {
    fail(ErrorCode::kInvalidArgument, "it is not a .npy file; write one with numpy.save");
  }
  take_bytes(bytes, kMagic.size());
  const int version = static_cast<unsigned char>(take_bytes(bytes, kVersionBytes)[0]);
  if (version < 1 || version > 3) {
    fail(ErrorCode::kNotImplemented, "version {} of .npy is not supported, only 1 to 3", version);
  }
  const std::string_view length_bytes = take_bytes(bytes, version == 1 ? 2 : 4);
  uint32_t length = 0;
  std::copy(length_bytes.begin(), length_bytes.end(), reinterpret_cast<char*>(&length));
  const Header header = HeaderParser(take_bytes(bytes, length)).parse();
  if (!header.dtype || !header.shape) damaged();

  const Tensor tensor =
      header.dtype == DType::kString ? read_strings(bytes, header) : read_numbers(bytes, header);
  return header.fortran_order ? from_fortran_order(tensor) : tensor;
}

std::string npy_header(const TensorView& tensor) {
  if (tensor.dtype == DType::kString) {
    fail(ErrorCode::kInvalidArgument, "strings are not written as .npy; use a .pb file");
  }
  if (!npy_holds(tensor.dtype)) {
    fail(ErrorCode::kInvalidArgument, "NumPy has no type {}; use a .pb file",
         name_of(tensor.dtype));
  }
  std::string sizes;
  for (const int64_t size : tensor.shape) sizes += fmt::format("{}, ", size);
  std::string text =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                  size_of(tensor.dtype) == 1 ? '|' : '<', type_code(tensor.dtype), sizes);

  // The text ends with a newline, and the elements begin at a multiple of 64 bytes.
  constexpr size_t kAlignment = 64;
  constexpr size_t kPrefixBytes = kMagic.size() + kVersionBytes + sizeof(uint16_t);
  text.append(kAlignment - 1 - (kPrefixBytes + text.size()) % kAlignment, ' ');
  text += '\n';

  std::string header(kMagic);
  header +=
      {'\1', '\0', static_cast<char>(text.size() % 256), static_cast<char>(text.size() / 256)};
  return header + text;
}

}  // namespace linnet
