#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace linnet {

// A JSON value, for output only: Json::object({{"name", name}, {"sizes", sizes}}).
// NOLINTBEGIN(google-explicit-constructor)
class Json {
 public:
  using Members = std::vector<std::pair<std::string, Json>>;

  Json() : text_("null") {}
  Json(bool value) : text_(value ? "true" : "false") {}
  Json(std::integral auto value) : text_(std::to_string(value)) {}
  Json(double value);           // null unless finite
  Json(std::string_view text);  // invalid UTF-8 becomes U+FFFD
  Json(const std::string& text) : Json(std::string_view(text)) {}
  Json(const char* text) : Json(std::string_view(text)) {}

  template <typename T>
  Json(const std::vector<T>& elements) : text_("[") {
    for (const T& element : elements) append(Json(element).text());
    text_ += ']';
  }

  static Json object(const Members& members);  // in the order given

  const std::string& text() const { return text_; }  // on one line

 private:
  void append(std::string_view element);

  std::string text_;
};
// NOLINTEND(google-explicit-constructor)

}  // namespace linnet
