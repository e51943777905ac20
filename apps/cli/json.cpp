#include "json.h"

#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

namespace linnet::cli {

Json::Json(double value) : text_(std::isfinite(value) ? fmt::format("{}", value) : "null") {}

Json::Json(std::string_view text)
    : text_(nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)) {}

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

}  // namespace linnet::cli
