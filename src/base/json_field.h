#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/mapped_file.h"

namespace linnet {

// A value in a config or a manifest, which knows its own name and keeps its document alive.
// Null counts as absent. A getter throws if the value is of another kind.
class JsonField {
 public:
  // The root of a document, in UTF-8 or UTF-16 and with any comments.
  static JsonField parse(std::string_view bytes);

  // The same for a message from a program, which must be JSON to the letter.
  static JsonField parse_strict(std::string_view text);

  std::string dump() const;  // as JSON, on one line

  // The same value, under another name in messages.
  JsonField called(std::string name) const { return {value_, std::move(name)}; }

  bool present() const;
  bool is_object() const;
  bool is_list() const;
  bool is_text() const;
  bool is_boolean() const;
  bool is_number() const;
  bool is_integer() const;  // written without a point or an exponent

  // An absent value counts as an empty object or list.
  JsonField operator[](const std::string& key) const;
  std::vector<std::string> keys() const;
  std::vector<JsonField> elements() const;

  std::string text() const;
  bool boolean() const;
  double number(double low, double high, std::optional<double> fallback = {}) const;
  int64_t integer(int64_t low, int64_t high, std::optional<int64_t> fallback = {}) const;

  [[noreturn]] void reject(std::string_view wanted) const;

 private:
  JsonField(std::shared_ptr<const nlohmann::json> value, std::string name)
      : value_(std::move(value)), name_(std::move(name)) {}

  std::shared_ptr<const nlohmann::json> value_;
  std::string name_;
};

// What `read` makes of a file's root. Errors name the file.
template <typename Read>
auto read_json_file(const std::filesystem::path& file, const Read& read) {
  const MappedFile content(file);
  try {
    return read(JsonField::parse(content.text()));
  } catch (const Error& error) {
    throw error.within(file.string());
  }
}

}  // namespace linnet
