#include "formats/onnx/wire.h"

#include <algorithm>
#include <bit>
#include <protozero/buffer_string.hpp>
#include <protozero/pbf_reader.hpp>
#include <protozero/varint.hpp>

namespace linnet::onnx {
namespace {

using protozero::pbf_wire_type;

static_assert(std::endian::native == std::endian::little, "tensors are used where they lie");

template <typename T>
void append_fixed(std::string_view bytes, std::vector<T>& values) {
  if (bytes.size() % sizeof(T) != 0) throw WireError(false);
  const size_t start = values.size();
  values.resize(start + bytes.size() / sizeof(T));
  std::copy(bytes.begin(), bytes.end(), reinterpret_cast<char*>(values.data() + start));
}

void append_key(std::string& message, uint32_t number, pbf_wire_type type) {
  protozero::add_varint_to_buffer(&message, (number << 3U) | static_cast<uint32_t>(type));
}

}  // namespace

WireError::WireError(bool ends_early)
    : Error(ErrorCode::kModel, "the file is damaged; download or export it again"),
      ends_early_(ends_early) {}

bool Fields::next() {
  try {
    protozero::pbf_reader reader(rest_.data(), rest_.size());
    if (!reader.next()) return false;
    number_ = reader.tag();
    if (reader.wire_type() == pbf_wire_type::varint) {
      kind_ = Kind::kVarint;
      integer_ = reader.get_int64();
    } else if (reader.wire_type() == pbf_wire_type::length_delimited) {
      kind_ = Kind::kBytes;
      const protozero::data_view view = reader.get_view();
      bytes_ = {view.data(), view.size()};
    } else {
      kind_ = reader.wire_type() == pbf_wire_type::fixed32 ? Kind::kFixed32 : Kind::kFixed64;
      const char* start = reader.data().data();
      reader.skip();
      bytes_ = {start, reader.data().data()};
    }
    rest_.remove_prefix(rest_.size() - reader.length());
    return true;
  } catch (const protozero::end_of_buffer_exception&) {
    throw WireError(true);
  } catch (const protozero::exception&) {
    throw WireError(false);
  }
}

void Fields::expect(Kind kind) const {
  if (kind_ != kind) throw WireError(false);
}

int64_t Fields::integer() const {
  expect(Kind::kVarint);
  return integer_;
}

float Fields::real() const {
  expect(Kind::kFixed32);
  float value = 0;
  std::copy(bytes_.begin(), bytes_.end(), reinterpret_cast<char*>(&value));
  return value;
}

std::string_view Fields::bytes() const {
  expect(Kind::kBytes);
  return bytes_;
}

void Fields::append_to(std::vector<int64_t>& values) const {
  if (kind_ != Kind::kBytes) {
    values.push_back(integer());
    return;
  }
  try {
    const char* end = bytes_.data() + bytes_.size();
    for (const char* position = bytes_.data(); position != end;) {
      values.push_back(static_cast<int64_t>(protozero::decode_varint(&position, end)));
    }
  } catch (const protozero::exception&) {
    throw WireError(false);
  }
}

void Fields::append_to(std::vector<float>& values) const {
  if (kind_ != Kind::kBytes) expect(Kind::kFixed32);
  append_fixed(bytes_, values);
}

void Fields::append_to(std::vector<double>& values) const {
  if (kind_ != Kind::kBytes) expect(Kind::kFixed64);
  append_fixed(bytes_, values);
}

void append_integer_field(std::string& message, uint32_t number, int64_t value) {
  append_key(message, number, pbf_wire_type::varint);
  protozero::add_varint_to_buffer(&message, static_cast<uint64_t>(value));
}

void begin_bytes_field(std::string& message, uint32_t number, size_t size) {
  append_key(message, number, pbf_wire_type::length_delimited);
  protozero::add_varint_to_buffer(&message, size);
}

}  // namespace linnet::onnx
