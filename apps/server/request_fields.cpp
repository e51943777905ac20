#include "server/request_fields.h"

#include <utility>

#include "server/refusal.h"

namespace linnet::server {
namespace {

// Each value but the outermost follows a bracket or a comma.
bool has_too_many_values(std::string_view json, int max_values) {
  int values = 0;
  bool is_in_string = false;
  for (size_t at = 0; at < json.size() && values <= max_values; ++at) {
    const char c = json[at];
    if (c == '\\') ++at;
    if (c == '"') is_in_string = !is_in_string;
    if (!is_in_string && (c == '[' || c == '{' || c == ',')) ++values;
  }
  return values > max_values;
}

TextOrTokens read_input(const JsonField& field, int64_t vocabulary) {
  if (field.is_text()) return {.text = field.text()};
  if (!field.is_list()) field.reject("a string or a list of token ids");
  TextOrTokens input;
  for (const JsonField& id : field.elements()) {
    input.tokens.push_back(
        static_cast<int32_t>(id.called("a token id").integer(0, vocabulary - 1)));
  }
  return input;
}

}  // namespace

JsonField parse_object(std::string_view json, int max_values) {
  if (has_too_many_values(json, max_values)) {
    throw Refusal(400, "invalid_json",
                  fmt::format("the JSON may hold at most {} values", max_values));
  }
  try {
    JsonField object = JsonField::parse_strict(json);
    if (object.is_object()) return object;
  } catch (const Error& error) {
    throw Refusal(400, "invalid_json", error.what());
  }
  throw Refusal(400, "invalid_json", "the JSON must be an object");
}

std::optional<std::string> text_field(const JsonField& object, const std::string& name) {
  if (!object[name].present()) return std::nullopt;
  return required_text_field(object, name);
}

std::string required_text_field(const JsonField& object, const std::string& name) {
  return from_client(name, [&] { return object[name].text(); });
}

std::optional<double> number_field(const JsonField& object, const std::string& name, double low,
                                   double high) {
  if (!object[name].present()) return std::nullopt;
  return from_client(name, [&] { return object[name].number(low, high); });
}

std::optional<int64_t> integer_field(const JsonField& object, const std::string& name, int64_t low,
                                     int64_t high) {
  if (!object[name].present()) return std::nullopt;
  return from_client(name, [&] { return object[name].integer(low, high); });
}

bool flag_field(const JsonField& object, const std::string& name) {
  return from_client(name, [&] { return object[name].present() && object[name].boolean(); });
}

std::vector<TextOrTokens> inputs_field(const JsonField& object, const std::string& name,
                                       size_t most, int64_t vocabulary) {
  return from_client(name, [&] {
    const JsonField field = object[name];
    std::vector<JsonField> each = field.is_list() ? field.elements() : std::vector{field};
    if (!each.empty() && each.front().is_number()) each = {field};
    if (each.empty() || each.size() > most) {
      field.reject(fmt::format("a list of 1 to {} texts, and not {}", most, each.size()));
    }
    std::vector<TextOrTokens> inputs;
    inputs.reserve(each.size());
    for (const JsonField& one : each) inputs.push_back(read_input(one, vocabulary));
    return inputs;
  });
}

void check_token_count(size_t tokens, int64_t limit, std::string_view what,
                       const std::string& param, std::string_view mend) {
  if (tokens == 0) {
    throw Refusal(400, "invalid_value", fmt::format("{} has no tokens; give it some text", what),
                  param);
  }
  if (std::cmp_less_equal(tokens, limit)) return;
  throw Refusal(400, "context_length_exceeded",
                fmt::format("{} has {} tokens, but the model's context holds {}; {}", what, tokens,
                            limit, mend),
                param);
}

}  // namespace linnet::server
