#include "fuzz/mutators.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <vector>

namespace linnet::fuzz {
namespace {

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kSized = 2, kFixed32 = 5 };

struct Field {
  uint64_t key = 0;
  uint64_t number = 0;  // of a varint
  std::string bytes;    // of any other

  uint64_t type() const { return key & 7U; }
};

int64_t edge_integer(Random& random) {
  constexpr std::array<int64_t, 9> kFar = {INT64_MIN, INT32_MIN, -100,          100,      65536,
                                           INT32_MAX, 1LL << 32, INT64_MAX / 2, INT64_MAX};
  if (random() % 3 == 0) return kFar[random() % kFar.size()];
  return static_cast<int64_t>(random() % 3 == 0 ? random() % 28 : random() % 7) - 2;
}

std::optional<uint64_t> take_varint(std::string_view& bytes) {
  uint64_t value = 0;
  for (unsigned shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes[0]);
    bytes.remove_prefix(1);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

void put_varint(std::string& bytes, uint64_t value) {
  for (; value >= 0x80; value >>= 7U) bytes += static_cast<char>(value | 0x80U);
  bytes += static_cast<char>(value);
}

// None, unless all of it is a message.
std::vector<Field> fields_of(std::string_view bytes) {
  std::vector<Field> fields;
  while (!bytes.empty()) {
    Field field = {take_varint(bytes).value_or(0)};
    std::optional<uint64_t> value;
    if (field.type() == kVarint || field.type() == kSized) value = take_varint(bytes);
    if (field.type() == kFixed32) value = 4;
    if (field.type() == kFixed64) value = 8;
    if (field.key < 8 || !value) return {};
    if (field.type() == kVarint) {
      field.number = *value;
    } else {
      if (*value > bytes.size()) return {};
      field.bytes = bytes.substr(0, *value);
      bytes.remove_prefix(*value);
    }
    fields.push_back(field);
  }
  return fields;
}

// As the elements of a tensor, of 4 or 8 bytes each.
void change_element(std::string& bytes, Random& random) {
  const size_t width = bytes.size() % 8 == 0 && random() % 4 != 0 ? 8 : 4;
  if (bytes.size() < width) return;
  char* element = &bytes[random() % (bytes.size() / width) * width];
  const int64_t integer = edge_integer(random);
  const auto real = static_cast<float>(integer);
  if (width == 4 && random() % 2 == 0) {
    std::memcpy(element, &real, width);
  } else {
    std::memcpy(element, &integer, width);
  }
}

// Numbers matter more than names, and messages more than either.
size_t weight_of(const Field& field) {
  if (field.type() != kSized) return 4;
  const bool is_name = std::ranges::all_of(field.bytes, [](char c) { return c >= ' '; });
  return is_name ? 1 : std::clamp<size_t>(field.bytes.size(), 8, 60);
}

}  // namespace

std::string with_changed_field(std::string_view protobuf, Random& random) {
  std::vector<Field> fields = fields_of(protobuf);
  if (fields.empty()) {
    std::string bytes(protobuf);
    change_element(bytes, random);
    return bytes;
  }
  std::vector<size_t> weights;
  for (const Field& field : fields) weights.push_back(weight_of(field));
  const auto chosen =
      fields.begin() + std::discrete_distribution<>(weights.begin(), weights.end())(random);
  const auto action = random() % 24;
  if (action == 0) {
    fields.erase(chosen);
  } else if (action == 1) {
    fields.insert(chosen, Field(*chosen));
  } else if (chosen->type() == kVarint) {
    chosen->number = edge_integer(random);
  } else if (chosen->type() == kSized) {
    chosen->bytes = with_changed_field(chosen->bytes, random);
  } else {
    change_element(chosen->bytes, random);
  }

  std::string bytes;
  for (const Field& field : fields) {
    put_varint(bytes, field.key);
    if (field.type() == kVarint) put_varint(bytes, field.number);
    if (field.type() == kSized) put_varint(bytes, field.bytes.size());
    bytes += field.bytes;
  }
  return bytes;
}

std::string with_changed_number(std::string_view text, Random& random) {
  constexpr std::string_view kDigits = "0123456789";
  constexpr std::array<std::string_view, 5> kReals = {"0.5", "1e-320", "1e30", "1e308",
                                                      "99999999999999999999999"};
  std::string changed(text);
  const size_t start = text.find_first_of(kDigits, random() % (text.size() + 1));
  if (start == std::string_view::npos) return changed;
  const size_t end = std::min(text.find_first_not_of(kDigits, start), text.size());
  const std::string number = random() % 6 == 0 ? std::string(kReals[random() % kReals.size()])
                                               : std::to_string(edge_integer(random));
  return changed.replace(start, end - start, number);
}

}  // namespace linnet::fuzz
