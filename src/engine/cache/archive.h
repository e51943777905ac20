// Plain data to bytes and back, for one build on one machine. Nothing is checked on reading: the
// bytes have a checksum, and their build's id in their key.
#pragma once

#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

namespace linnet::cache {

// A record is written as the tuple that fields_of() gives, or as its bytes if there is none.
template <typename T, typename Record>
concept Is = std::is_same_v<std::remove_const_t<T>, Record>;

template <typename T>
concept IsPlain = std::is_trivially_copyable_v<T> && !std::is_pointer_v<T>;

// `Self` adds overloads of put() for what needs more than its fields.
template <typename Self>
class Encoder {
 public:
  std::string take() { return std::move(bytes_); }

  template <typename T>
  void put(const T& record) {
    if constexpr (requires { Self::fields_of(record); }) {
      std::apply([this](const auto&... fields) { (self().put(fields), ...); },
                 Self::fields_of(record));
    } else {
      static_assert(IsPlain<T>);
      put_bytes(&record, sizeof record);
    }
  }

  template <typename T>
  void put(const std::vector<T>& list) {
    put_number(list.size());
    for (const T& element : list) self().put(element);
  }

  template <typename T>
  void put(const std::optional<T>& maybe) {
    put(maybe.has_value());
    if (maybe) self().put(*maybe);
  }

  void put(const std::string& text) {
    put_number(text.size());
    bytes_ += text;
  }

  // Seven bits to a byte.
  void put_number(uint64_t number) {
    for (; number >= 0x80; number >>= 7U) bytes_ += static_cast<char>(number | 0x80U);
    bytes_ += static_cast<char>(number);
  }

  void put_bytes(const void* data, size_t size) {
    bytes_.append(static_cast<const char*>(data), size);
  }

 private:
  friend Self;
  Encoder() = default;
  Self& self() { return static_cast<Self&>(*this); }

  std::string bytes_;
};

template <typename Self>
class Decoder {
 public:
  template <typename T>
  T next() {
    T value{};
    self().get(value);
    return value;
  }

  template <typename T>
  void get(T& record) {
    if constexpr (requires { Self::fields_of(record); }) {
      std::apply([this](auto&... fields) { (self().get(fields), ...); }, Self::fields_of(record));
    } else {
      static_assert(IsPlain<T>);
      std::memcpy(static_cast<void*>(&record), get_bytes(sizeof record).data(), sizeof record);
    }
  }

  template <typename T>
  void get(std::vector<T>& list) {
    list.resize(get_number());
    for (T& element : list) self().get(element);
  }

  template <typename T>
  void get(std::optional<T>& maybe) {
    if (next<bool>()) maybe = next<T>();
  }

  void get(std::string& text) { text = get_bytes(get_number()); }

  uint64_t get_number() {
    uint64_t number = 0;
    for (unsigned shift = 0;; shift += 7) {
      const auto byte = static_cast<uint8_t>(get_bytes(1)[0]);
      number |= uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return number;
    }
  }

  std::string_view get_bytes(size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

 private:
  friend Self;
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}
  Self& self() { return static_cast<Self&>(*this); }

  std::string_view rest_;
};

}  // namespace linnet::cache
