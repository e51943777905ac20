// Operators that join, split, filter and match strings.
#include "base/strings.h"

#include <algorithm>
#include <memory>
#include <string>
#include <unordered_set>

#include "base/unicode.h"
#include "ops/common/pointwise.h"
#include "ops/common/regex.h"

namespace linnet::ops {
namespace {

Profile text_profile(std::string_view summary, std::vector<std::string_view> pipeline) {
  return {
      .possible_primitives = {"host_text"}, .pipeline = std::move(pipeline), .summary = summary};
}

void run_concat(const Call& call) {
  const Shape& shape = call.output().shape;
  const auto* front = broadcast_to(call, call.input(0), shape).as<const String>();
  const auto* back = broadcast_to(call, call.input(1), shape).as<const String>();
  std::string text;
  for (String& result : call.output().span<String>()) {
    text = front++->text();
    text += back++->text();
    result = String::of(text);
  }
}

struct Pattern : AttributeObject {
  explicit Pattern(std::string_view pattern) : regex(pattern) {}

  Regex regex;
};

Values expand_match(Builder& builder, const SourceNode& source) {
  if (!source.attributes.has("pattern")) fail(ErrorCode::kModel, "'pattern' is missing");
  const auto pattern = std::make_shared<Pattern>(source.attributes.text("pattern", ""));
  return {builder.add("RegexFullMatch", source.inputs, {{"pattern", pattern}})};
}

void run_match(const Call& call) {
  const Regex& regex = call.attributes.object<Pattern>("pattern").regex;
  std::ranges::transform(call.input(0).span<const String>(), call.output().as<uint8_t>(),
                         [&](String string) { return regex.matches(string.text()); });
}

// Splits as Python's str.split does.
class Splitter {
 public:
  explicit Splitter(const Attributes& attributes)
      : delimiter_(attributes.text("delimiter", "")),
        max_splits_(attributes.integer("maxsplit", -1)) {}

  // Valid until the next call.
  const std::vector<std::string_view>& split(std::string_view text) {
    constexpr std::string_view kSpaces = " \t\n\r\f\v";
    pieces_.clear();
    while (true) {
      if (delimiter_.empty()) {
        text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
        if (text.empty()) return pieces_;
      }
      size_t end = delimiter_.empty() ? text.find_first_of(kSpaces) : text.find(delimiter_);
      if (std::ssize(pieces_) == max_splits_) end = std::string_view::npos;
      pieces_.push_back(text.substr(0, end));
      if (end == std::string_view::npos) return pieces_;
      text.remove_prefix(end + delimiter_.size());
    }
  }

 private:
  std::string_view delimiter_;
  int64_t max_splits_;  // negative for any number
  std::vector<std::string_view> pieces_;
};

Values expand_split(Builder& builder, const SourceNode& source) {
  return builder.add(builder.ops().get("StringSplit"), source.inputs, source.attributes, 2);
}

void infer_split(ShapeRule& rule) {
  const Splitter checked(rule.attributes());
  const Dims& shape = rule.input(0).shape;
  rule.set_output(0, input_type(rule, 0, Types::kStrings), joined(shape, {rule.measured_size()}));
  rule.set_output(1, DType::kI64, shape);
}

void measure_split(const Call& call, std::span<int64_t> sizes) {
  Splitter splitter(call.attributes);
  sizes[0] = 0;
  for (const String string : call.input(0).span<const String>()) {
    sizes[0] = std::max<int64_t>(sizes[0], std::ssize(splitter.split(string.text())));
  }
}

void run_split(const Call& call) {
  Splitter splitter(call.attributes);
  std::ranges::fill(call.output(0).span<String>(), String());
  auto* row = call.output(0).as<String>();
  auto* count = call.output(1).as<int64_t>();
  for (const String string : call.input(0).span<const String>()) {
    const std::vector<std::string_view>& pieces = splitter.split(string.text());
    std::ranges::transform(pieces, row, String::of);
    row += call.output(0).shape.back();
    *count++ = std::ssize(pieces);
  }
}

// Case changes a character at a time, in the same way for every locale that is accepted.
class Normalizer : public AttributeObject {
 public:
  explicit Normalizer(const Attributes& attributes)
      : is_case_sensitive_(attributes.integer("is_case_sensitive", 0) != 0) {
    const std::string_view action = attributes.text("case_change_action", "NONE");
    if (action == "LOWER") change_ = to_lower_case;
    if (action == "UPPER") change_ = to_upper_case;
    if (change_ == nullptr && action != "NONE") {
      fail(ErrorCode::kModel, "'case_change_action' must be LOWER, UPPER or NONE, not '{}'",
           action);
    }
    const std::string_view locale = attributes.text("locale", "");
    const std::string_view language = locale.substr(0, locale.find_first_of("_-."));
    if (language == "tr" || language == "az") {
      fail(ErrorCode::kNotImplemented, "the locale '{}', which has a dotless i, is not supported",
           locale);
    }
    if (!attributes.has("stopwords")) return;
    for (const std::string& word : attributes.texts("stopwords")) stop_words_.insert(key_of(word));
  }

  bool keeps(String string) const {
    return stop_words_.empty() || !stop_words_.contains(key_of(string.text()));
  }

  String changed(String string) const {
    return change_ == nullptr ? string : String::of(in_case(string.text(), change_));
  }

 private:
  using CaseChange = char32_t (*)(char32_t);

  static std::string in_case(std::string_view text, CaseChange change) {
    if (!is_utf8(text)) fail(ErrorCode::kInvalidArgument, "a string is not UTF-8");
    std::u32string characters = from_utf8(text);
    std::ranges::transform(characters, characters.begin(), change);
    return to_utf8(characters);
  }

  std::string key_of(std::string_view text) const {
    return is_case_sensitive_ ? std::string(text) : in_case(text, to_lower_case);
  }

  bool is_case_sensitive_;
  CaseChange change_ = nullptr;
  std::unordered_set<std::string> stop_words_;
};

Values expand_normalizer(Builder& builder, const SourceNode& source) {
  return {builder.add("StringNormalizer", source.inputs,
                      {{"rules", std::make_shared<Normalizer>(source.attributes)}})};
}

void infer_normalizer(ShapeRule& rule) {
  Dims shape = rule.input(0).shape;
  if (shape.empty() || shape.size() > 2) {
    fail(ErrorCode::kModel, "the input must have rank 1 or 2, not {}", shape.size());
  }
  if (shape.size() == 2) rule.require_equal(shape[0], 1, "the input must have one row");
  shape.back() = rule.measured_size();
  rule.set_output(0, input_type(rule, 0, Types::kStrings), std::move(shape));
}

// If no string is kept, the result is one empty string.
void measure_normalizer(const Call& call, std::span<int64_t> sizes) {
  const auto& rules = call.attributes.object<Normalizer>("rules");
  const auto keeps = [&](String string) { return rules.keeps(string); };
  sizes[0] = std::max<int64_t>(std::ranges::count_if(call.input(0).span<const String>(), keeps), 1);
}

void run_normalizer(const Call& call) {
  const auto& rules = call.attributes.object<Normalizer>("rules");
  auto* result = call.output().as<String>();
  *result = String();
  for (const String string : call.input(0).span<const String>()) {
    if (rules.keeps(string)) *result++ = rules.changed(string);
  }
}

}  // namespace

void define_strings(OpSet& ops) {
  ops.add({
      .name = "StringConcat",
      .inputs = {2, 2},
      .profile =
          text_profile("Joins the strings of two tensors, pair by pair.", {"broadcast", "join"}),
      .infer = infer_same_type<Types::kStrings>,
      .run = run_concat,
  });
  ops.add({
      .name = "RegexFullMatch",
      .attributes = {{"pattern"}},
      .profile = text_profile("Tells which strings match a regular expression wholly.", {"match"}),
      .expand = expand_match,
      .infer = infer_predicate<Types::kStrings>,
      .run = run_match,
  });
  ops.add({
      .name = "StringSplit",
      .outputs = {1, 2},
      .attributes = {{"delimiter"}, {"maxsplit"}},
      .profile =
          text_profile("Splits each string at a delimiter, or at spaces.", {"count", "split"}),
      .expand = expand_split,
      .infer = infer_split,
      .run = run_split,
      .measure = measure_split,
  });
  ops.add({
      .name = "StringNormalizer",
      .attributes = {{"case_change_action"},
                     {"is_case_sensitive"},
                     {"locale"},
                     {"stopwords"},
                     {.name = "rules", .internal = true}},
      .profile = text_profile("Drops stop words, and changes the case of the rest.",
                              {"count", "filter", "change case"}),
      .expand = expand_normalizer,
      .infer = infer_normalizer,
      .run = run_normalizer,
      .measure = measure_normalizer,
  });
}

}  // namespace linnet::ops
