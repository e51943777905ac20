#include "base/json.h"

#include <fmt/core.h>

#include <cmath>

#include "base/unicode.h"

namespace linnet {

Json::Json(double value) : text_(std::isfinite(value) ? fmt::format("{}", value) : "null") {}

Json::Json(std::string_view text) : text_("\"") {
  constexpr std::string_view kEscaped = "\"\\\b\f\n\r\t";
  constexpr std::string_view kLetters = "\"\\bfnrt";
  while (!text.empty()) {
    const std::string_view character = take_character(text);
    const auto first = static_cast<unsigned char>(character.front());
    if (const size_t escape = kEscaped.find(character); escape != std::string_view::npos) {
      text_ += {'\\', kLetters[escape]};
    } else if (first < ' ') {
      text_ += fmt::format("\\u{:04x}", first);
    } else {
      text_ += character;
    }
  }
  text_ += '"';
}

Json Json::object(const Members& members) {
  Json object;
  object.text_ = "{";
  for (const auto& [name, value] : members) object.append(Json(name).text() + ": " + value.text());
  object.text_ += '}';
  return object;
}

void Json::append(std::string_view element) {
  if (text_.size() > 1) text_ += ", ";
  text_ += element;
}

}  // namespace linnet
