#include "server/other_fields.h"

#include <algorithm>
#include <array>
#include <cfloat>
#include <mutex>
#include <set>

#include "base/log.h"
#include "base/suggest.h"
#include "server/http.h"
#include "server/refusal.h"

namespace linnet::server {
namespace {

template <typename... Names>
constexpr auto names(Names... each) {
  return std::array{std::string_view(each)...};
}

// These could not change an answer, and are not worth a line in the log.
constexpr auto kHarmless =
    names("metadata", "name", "parallel_tool_calls", "prediction", "prompt_cache_key",
          "prompt_cache_options", "prompt_cache_retention", "safety_identifier", "service_tier",
          "store", "user");

// These could: OpenAI's, and those that clients send to llama.cpp, vLLM, Ollama and their kin.
constexpr auto kWishes = names(
    "audio", "chat_template", "chat_template_kwargs", "continue_final_message", "dry_multiplier",
    "echo", "format", "function_call", "functions", "grammar", "guided_choice", "guided_grammar",
    "guided_json", "guided_regex", "images", "json_schema", "logprobs", "max_new_tokens",
    "max_output_tokens", "min_p", "min_tokens", "mirostat", "modalities", "moderation", "n_predict",
    "num_predict", "reasoning_effort", "response_format", "stop_token_ids", "structured_outputs",
    "suffix", "tool_calls", "tool_choice", "tools", "top_a", "top_logprobs", "use_beam_search",
    "verbosity", "web_search_options", "xtc_probability");
// So could these, which ask for nothing when they are 1 or true.
constexpr auto kWishesUnlessOne = names("add_generation_prompt", "best_of", "length_penalty",
                                        "num_beams", "skip_special_tokens", "tfs_z", "typical_p");
constexpr auto kFormWishes = names(
    "chunking_strategy", "diarize", "hotwords", "include", "initial_prompt", "keywords",
    "known_speaker_names", "known_speaker_references", "languages", "translate", "word_timestamps");

bool is_among(std::string_view name, FieldNames list) { return std::ranges::count(list, name) > 0; }

bool is_the_text(const JsonField& field, std::string_view text) {
  return field.is_text() && field.text() == text;
}

bool asks_for_nothing(const std::string& name, const JsonField& object) {
  const JsonField field = object[name];
  const bool is_usually_on = is_among(name, kWishesUnlessOne);
  if (!field.present()) return true;
  if (name == "tools" && is_the_text(object["tool_choice"], "none")) return true;
  if (field.is_boolean()) return field.boolean() == is_usually_on;
  if (field.is_number()) {
    // "logprobs": 0 asks for those of the chosen tokens.
    return name != "logprobs" && field.number(-DBL_MAX, DBL_MAX) == (is_usually_on ? 1 : 0);
  }
  if (field.is_text()) {
    const std::string text = field.text();
    return text.empty() || text == "none" || text == "auto" ||
           (name == "verbosity" && text == "medium");
  }
  if (field.is_object()) {
    if (name == "response_format" && is_the_text(field["type"], "text")) return true;
    return field.keys().empty() && name != "web_search_options";
  }
  return std::ranges::all_of(field.elements(), [&](const JsonField& element) {
    return name == "modalities" && is_the_text(element, "text");
  });
}

[[noreturn]] void refuse(const std::string& name, std::string_view mend) {
  throw Refusal(400, "unsupported_parameter",
                fmt::format("this server cannot honour '{}'; {}", excerpt(name), mend),
                excerpt(name));
}

// So that "maxTokens" and "max_tokens" are equal.
std::string bare(std::string_view name) {
  std::string letters = in_lower_case(name);
  std::erase(letters, '_');
  return letters;
}

void refuse_if_misspelt(const std::string& name, FieldNames read) {
  constexpr size_t kShortest = 4;  // shorter names are all much alike
  for (const std::string_view known : read) {
    if (known.size() < kShortest || name.size() > known.size() + 1) continue;
    if (edit_distance(bare(name), bare(known)) > 1) continue;
    refuse(name, fmt::format("did you mean {}?", known));
  }
}

void log_as_ignored(const std::string& name) {
  constexpr size_t kMaxNames = 64;
  static std::mutex mutex;
  static std::set<std::string> logged;
  {
    const std::lock_guard lock(mutex);
    if (logged.size() == kMaxNames || !logged.insert(excerpt(name)).second) return;
  }
  warn(fmt::format("the field '{}' of a request is unknown, and is ignored", excerpt(name)));
}

// For a field whose value asks for something.
void refuse_or_ignore(const std::string& name, bool is_wish,
                      std::initializer_list<FieldNames> read) {
  if (is_wish) refuse(name, "leave it out");
  if (is_among(name, kHarmless)) return;
  for (const FieldNames list : read) refuse_if_misspelt(name, list);
  log_as_ignored(name);
}

}  // namespace

void check_other_fields(const JsonField& object, std::initializer_list<FieldNames> read) {
  for (const std::string& name : object.keys()) {
    const auto has_it = [&](FieldNames list) { return is_among(name, list); };
    if (std::ranges::any_of(read, has_it) || asks_for_nothing(name, object)) continue;
    refuse_or_ignore(name, has_it(kWishes) || has_it(kWishesUnlessOne), read);
  }
}

void check_other_form_field(const std::string& name, std::string_view value, FieldNames read) {
  if (is_among(in_lower_case(value), names("auto", "false", "0"))) return;
  refuse_or_ignore(name, is_among(name, kFormWishes), {read});
}

}  // namespace linnet::server
