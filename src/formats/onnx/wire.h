// The protocol buffer encoding, read in place and without trusting it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace linnet::onnx {

// The bytes are not the message that was expected.
class WireError : public Error {
 public:
  explicit WireError(bool ends_early);

  bool ends_early() const { return ends_early_; }  // in the middle of a field

 private:
  bool ends_early_;
};

// Walks over the fields of one message. Everything throws WireError.
class Fields {
 public:
  explicit Fields(std::string_view message) : rest_(message) {}

  bool next();
  uint32_t number() const { return number_; }

  int64_t integer() const;
  float real() const;
  std::string_view bytes() const;  // also a string, or a nested message

  // The elements of a repeated field, whether packed or not.
  void append_to(std::vector<int64_t>& values) const;
  void append_to(std::vector<float>& values) const;
  void append_to(std::vector<double>& values) const;

 private:
  enum class Kind : uint8_t { kVarint, kFixed32, kFixed64, kBytes };

  void expect(Kind kind) const;

  std::string_view rest_;
  uint32_t number_ = 0;
  Kind kind_ = Kind::kVarint;
  int64_t integer_ = 0;
  std::string_view bytes_;  // of every kind but kVarint
};

void append_integer_field(std::string& message, uint32_t number, int64_t value);
// The caller appends the `size` bytes themselves.
void begin_bytes_field(std::string& message, uint32_t number, size_t size);

}  // namespace linnet::onnx
