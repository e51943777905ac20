// The fields of a request in JSON. All of these throw a Refusal for what a client got wrong.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_field.h"

namespace linnet::server {

// Once parsed, a value takes some thirty times the bytes that it can be sent in.
inline constexpr int kMaxJsonValues = 10'000;
inline constexpr int kMaxJsonValuesWithTokens = 150'000;

JsonField parse_object(std::string_view json, int max_values = kMaxJsonValues);

std::optional<std::string> text_field(const JsonField& object, const std::string& name);
std::string required_text_field(const JsonField& object, const std::string& name);
std::optional<double> number_field(const JsonField& object, const std::string& name, double low,
                                   double high);
std::optional<int64_t> integer_field(const JsonField& object, const std::string& name, int64_t low,
                                     int64_t high);
bool flag_field(const JsonField& object, const std::string& name);  // false if it is absent

// What OpenAI's routes take as a prompt or an input: text, or else token ids.
struct TextOrTokens {
  std::optional<std::string> text;
  std::vector<int32_t> tokens;
};

// One of those, or a list of 1 to `most`. The ids are below `vocabulary`.
std::vector<TextOrTokens> inputs_field(const JsonField& object, const std::string& name,
                                       size_t most, int64_t vocabulary);

// Unless there are from 1 to `limit`. `what` is "the prompt".
void check_token_count(size_t tokens, int64_t limit, std::string_view what,
                       const std::string& param, std::string_view mend = "shorten it");

}  // namespace linnet::server
