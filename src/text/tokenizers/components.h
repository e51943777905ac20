// Reading the parts that tokenizer.json describes as {"type": NAME, ...}.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/json_field.h"
#include "text/tokenizers/utf8.h"

namespace linnet::tokenizers {

inline bool flag(const JsonField& field, bool fallback) {
  return field.present() ? field.boolean() : fallback;
}

inline std::string text_or(const JsonField& field, std::string_view fallback) {
  return field.present() ? field.text() : std::string(fallback);
}

inline std::string one_character(const JsonField& field) {
  std::string text = field.text();
  if (text.empty() || text.size() != character_size(text[0])) field.reject("one character");
  return text;
}

// The steps of a part in order, with each Sequence replaced by the members of its `list`.
inline std::vector<JsonField> steps_of(const JsonField& part, const std::string& list) {
  constexpr int kMaxSteps = 64;
  std::vector<JsonField> steps;
  std::vector<JsonField> waiting;
  if (part.present()) waiting.push_back(part);
  for (int seen = 0; !waiting.empty(); ++seen) {
    if (seen > kMaxSteps) part.reject(fmt::format("at most {} steps", kMaxSteps));
    const JsonField step = waiting.back();
    waiting.pop_back();
    if (step["type"].text() == "Sequence") {
      const std::vector<JsonField> members = step[list].elements();
      waiting.insert(waiting.end(), members.rbegin(), members.rend());
    } else {
      steps.push_back(step);
    }
  }
  return steps;
}

[[noreturn]] inline void fail_unknown(std::string_view part, std::string_view type) {
  fail(ErrorCode::kNotImplemented,
       "the {} '{}' is not supported; docs/tokenizers.md lists those that are", part, type);
}

// The settings that Metaspace has both as a pre-tokenizer and as a decoder.
struct Metaspace {
  enum class Prepend : uint8_t { kAlways, kFirst, kNever };

  explicit Metaspace(const JsonField& step) : mark(one_character(step["replacement"])) {
    const std::string scheme = text_or(step["prepend_scheme"], "always");
    if (scheme == "never" || !flag(step["add_prefix_space"], true)) {
      prepend = Prepend::kNever;
    } else if (scheme == "first") {
      prepend = Prepend::kFirst;
    } else if (scheme != "always") {
      step["prepend_scheme"].reject("always, first or never");
    }
  }

  std::string mark;  // which stands for a space
  Prepend prepend = Prepend::kAlways;
};

}  // namespace linnet::tokenizers
