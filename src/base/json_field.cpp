#include "base/json_field.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text_decoder.h"
#include "base/unicode.h"

namespace linnet {
namespace {

using nlohmann::json;

constexpr size_t kMaxConfigBytes = size_t{16} << 20;

json parse_json(std::string_view bytes) {
  const char* problem = nullptr;
  if (bytes.empty()) problem = "is empty";
  if (bytes.starts_with('<')) problem = "is a web page";
  if (bytes.starts_with("version https://git-lfs")) problem = "is a Git LFS pointer";
  if (bytes.size() > kMaxConfigBytes) problem = "is over 16 MiB";
  if (problem != nullptr) {
    fail(ErrorCode::kModel, "the file {}, not a JSON config; download it again", problem);
  }
  TextDecoder decoder;
  std::u32string characters = decoder.decode(bytes);
  characters += decoder.finish();
  const std::string text = to_utf8(characters);
  try {
    return json::parse(text, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const json::parse_error& error) {
    if (error.byte > text.size()) {
      fail(ErrorCode::kModel, "the JSON is cut off; download the file again");
    }
    const auto before = std::string_view(text).substr(0, error.byte - 1);
    fail(ErrorCode::kModel, "line {} is not valid JSON; mend it or download the file again",
         std::ranges::count(before, '\n') + 1);
  } catch (const json::out_of_range&) {
    fail(ErrorCode::kModel, "a number in the JSON is too large; mend it");
  }
}

bool is_between(const json& value, double low, double high) {
  return value.is_number() && value.get<double>() >= low && value.get<double>() <= high;
}

// Integers are compared as such, since a double cannot tell the largest ones apart.
std::optional<int64_t> whole_number(const json& value) {
  constexpr double kLargestExact = 0x1p53;
  if (value.is_number_unsigned() && value.get<uint64_t>() > INT64_MAX) return std::nullopt;
  const bool is_whole =
      value.is_number_integer() ||
      (is_between(value, -kLargestExact, kLargestExact) && std::fmod(value.get<double>(), 1) == 0);
  return is_whole ? std::optional(value.get<int64_t>()) : std::nullopt;
}

}  // namespace

JsonField JsonField::parse(std::string_view bytes) {
  return {std::make_shared<const json>(parse_json(bytes)), ""};
}

JsonField JsonField::parse_strict(std::string_view text) {
  constexpr ErrorCode kCode = ErrorCode::kInvalidArgument;
  if (!is_utf8(text)) fail(kCode, "the JSON is not in UTF-8");
  // The parser would take it for the end.
  if (text.find('\0') != std::string_view::npos) fail(kCode, "the JSON holds a NUL byte");
  try {
    return {std::make_shared<const json>(json::parse(text)), ""};
  } catch (const json::parse_error& error) {
    if (error.byte > text.size()) fail(kCode, "the JSON is empty or cut off");
    fail(kCode, "the JSON is not valid at byte {}", error.byte);
  } catch (const json::out_of_range&) {
    fail(kCode, "a number in the JSON is too large");
  }
}

std::string JsonField::dump() const { return value_->dump(); }

bool JsonField::present() const { return !value_->is_null(); }
bool JsonField::is_object() const { return value_->is_object(); }
bool JsonField::is_list() const { return value_->is_array(); }
bool JsonField::is_text() const { return value_->is_string(); }
bool JsonField::is_boolean() const { return value_->is_boolean(); }
bool JsonField::is_number() const { return value_->is_number(); }
bool JsonField::is_integer() const { return value_->is_number_integer(); }

JsonField JsonField::operator[](const std::string& key) const {
  static const json absent;
  if (present() && !is_object()) reject("an object");
  const auto found = value_->find(key);
  const json& member = found != value_->end() ? *found : absent;
  return {{value_, &member}, name_.empty() ? key : name_ + "." + key};
}

std::vector<std::string> JsonField::keys() const {
  if (present() && !is_object()) reject("an object");
  std::vector<std::string> names;
  for (const auto& item : value_->items()) names.push_back(item.key());
  return names;
}

std::vector<JsonField> JsonField::elements() const {
  if (present() && !is_list()) reject("a list");
  std::vector<JsonField> fields;
  for (const json& element : *value_) {
    fields.push_back({{value_, &element}, "an element of " + name_});
  }
  return fields;
}

std::string JsonField::text() const {
  if (!is_text()) reject("a string");
  return value_->get<std::string>();
}

bool JsonField::boolean() const {
  if (!is_boolean()) reject("true or false");
  return value_->get<bool>();
}

double JsonField::number(double low, double high, std::optional<double> fallback) const {
  if (!present() && fallback) return *fallback;
  if (!is_between(*value_, low, high)) reject(fmt::format("a number from {} to {}", low, high));
  return value_->get<double>();
}

int64_t JsonField::integer(int64_t low, int64_t high, std::optional<int64_t> fallback) const {
  if (!present() && fallback) return *fallback;
  const std::optional<int64_t> number = whole_number(*value_);
  if (!number || *number < low || *number > high) {
    reject(fmt::format("a whole number from {} to {}", low, high));
  }
  return *number;
}

void JsonField::reject(std::string_view wanted) const {
  fail(ErrorCode::kModel, "{} {} {}", name_, present() ? "must be" : "is missing; it must be",
       wanted);
}

}  // namespace linnet
