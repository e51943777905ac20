#include "formats/lef/coding.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/packing.h"
#include "base/small_floats.h"
#include "base/strings.h"
#include "formats/lef/coding_matrix.h"
#include "formats/lef/index.h"

namespace linnet::lef {
namespace {

bool is_packed(DType dtype) { return is_narrow(dtype) && bits_of(dtype) < 8; }

void check_size(const CodedTensor& coded, size_t expected) {
  if (coded.bytes.size() == expected) return;
  fail(ErrorCode::kModel, "it holds {} bytes, but {} coded as {} takes {}", coded.bytes.size(),
       TensorView{coded.dtype, coded.shape}.describe(), coded.coding.to_string(), expected);
}

Bytes encode_strings(const Tensor& tensor) {
  std::string bytes;
  for (const String& element : tensor.span<const String>()) {
    const auto size = static_cast<uint32_t>(element.text().size());
    bytes.append(reinterpret_cast<const char*>(&size), sizeof(size));
    bytes += element.text();
  }
  return Bytes::of(std::move(bytes));
}

Tensor decode_strings(const CodedTensor& coded) {
  std::string_view rest = coded.bytes.view;
  const auto take = [&](size_t count) {
    if (count > rest.size()) fail(ErrorCode::kModel, "its strings end early");
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(count);
    return taken;
  };
  Tensor tensor(coded.dtype, coded.shape);
  for (String& element : tensor.span<String>()) {
    uint32_t size = 0;
    std::memcpy(&size, take(sizeof(size)).data(), sizeof(size));
    element = String::of(take(size));
  }
  check_size(coded, coded.bytes.size() - rest.size());
  return tensor;
}

Bytes encode_plain(const Tensor& tensor) {
  if (tensor.dtype == DType::kString) return encode_strings(tensor);
  if (!is_packed(tensor.dtype)) {
    return {{tensor.as<const char>(), tensor.byte_size()}, std::make_shared<const Tensor>(tensor)};
  }
  Buffer packed(packed_bytes(tensor.dtype, tensor.elements()));
  pack_elements(tensor.dtype, tensor.data, packed.data(), tensor.elements());
  return Bytes::of(std::move(packed));
}

Tensor decode_plain(const CodedTensor& coded) {
  if (coded.dtype == DType::kString) return decode_strings(coded);
  check_size(coded, packed_bytes(coded.dtype, coded.shape.elements()));
  if (!is_packed(coded.dtype)) {
    // A constant's elements are never written.
    char* elements = const_cast<char*>(coded.bytes.view.data());
    return {{coded.dtype, coded.shape, elements}, coded.bytes.owner};
  }
  Tensor tensor(coded.dtype, coded.shape);
  unpack_elements(coded.dtype, coded.bytes.view.data(), tensor.data, tensor.elements());
  return tensor;
}

template <uint16_t (*kNarrow)(float)>
Bytes encode_halves(const Tensor& tensor) {
  Buffer halves(tensor.elements() * sizeof(uint16_t));
  std::ranges::transform(tensor.span<const float>(), reinterpret_cast<uint16_t*>(halves.data()),
                         [](float element) { return kNarrow(element); });
  return Bytes::of(std::move(halves));
}

template <float (*kWiden)(uint16_t)>
Tensor decode_halves(const CodedTensor& coded) {
  const int64_t count = coded.shape.elements();
  check_size(coded, count * sizeof(uint16_t));
  Tensor tensor(coded.dtype, coded.shape);
  const auto* halves = reinterpret_cast<const uint16_t*>(coded.bytes.view.data());
  std::transform(halves, halves + count, tensor.as<float>(),
                 [](uint16_t half) { return kWiden(half); });
  return tensor;
}

bool is_halves(const Coding& coding) { return coding.name == "f16" || coding.name == "bf16"; }

void check_coding(const Coding& coding, DType dtype) {
  if ((coding.name != "plain" && !is_halves(coding)) || !coding.parameters.empty()) {
    fail(ErrorCode::kNotImplemented, "its coding, {}, is unknown to this Linnet; update Linnet",
         coding.to_string());
  }
  if (is_halves(coding) && dtype != DType::kF32) {
    fail(ErrorCode::kModel, "the coding {} is for float32, not {}", coding.name, name_of(dtype));
  }
}

}  // namespace

std::string Coding::to_string() const {
  return parameters.empty() ? name : fmt::format("{}({})", name, fmt::join(parameters, ", "));
}

uint64_t fingerprint(const Tensor& tensor) {
  uint64_t first_half = 0;
  std::memcpy(&first_half, Hash::of(encode_plain(tensor).view).bytes.data(), sizeof(first_half));
  return first_half;
}

CodedTensor encode(const Tensor& tensor, const Coding& coding) {
  check_coding(coding, tensor.dtype);
  CodedTensor coded = {tensor.dtype, tensor.shape, coding, {}, fingerprint(tensor)};
  if (coding.name == "f16") {
    coded.bytes = encode_halves<to_float16>(tensor);
  } else if (coding.name == "bf16") {
    coded.bytes = encode_halves<to_bfloat16>(tensor);
  } else {
    coded.bytes = encode_plain(tensor);
  }
  return coded;
}

Tensor decode(const CodedTensor& coded) {
  if (is_matrix_coding(coded.coding)) return decode_matrix(coded);
  check_coding(coded.coding, coded.dtype);
  if (coded.coding.name == "f16") return decode_halves<from_float16>(coded);
  if (coded.coding.name == "bf16") return decode_halves<from_bfloat16>(coded);
  return decode_plain(coded);
}

size_t word_size(const CodedTensor& coded) {
  if (is_matrix_coding(coded.coding)) return matrix_word_size(coded.coding);
  if (is_halves(coded.coding)) return sizeof(uint16_t);
  return coded.dtype == DType::kString ? 1 : size_of(coded.dtype);
}

bool relies_on_compression(const Coding& coding) { return coding.name == "uniform"; }

}  // namespace linnet::lef
