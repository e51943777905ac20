#include "text/jinja/value.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/unicode.h"
#include "text/jinja/strings.h"

namespace linnet::jinja {
namespace {

constexpr size_t kAllocationBytes = 64;  // about what a shared block or a map's node adds

thread_local Budget* current_budget = nullptr;

struct Sequence {
  Values items;
  bool was_read = false;  // of an iterator
};

class Function : public Object {
 public:
  explicit Function(std::function<Value(Arguments&)> body) : body_(std::move(body)) {}

  std::string_view type_name() const override { return "a function"; }
  bool is_callable() const override { return true; }
  Value call(Arguments& arguments) override { return body_(arguments); }

 private:
  std::function<Value(Arguments&)> body_;
};

std::string required_hash_key(const Value& value) {
  std::optional<std::string> key = hash_key(value);
  if (!key) fail(kFault, "{} cannot be a key", value.type_name());
  return std::move(*key);
}

// fmt has Python's shortest digits, and turns to an exponent at the same sizes.
std::string float_repr(double number) {
  const std::string digits = fmt::format("{}", number);
  return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
}

std::string sequence_repr(const Value& value) {
  const bool is_list = value.is(Type::kList);
  std::string text = is_list ? "[" : "(";
  for (const Value& item : value.items()) {
    if (text.size() > 1) text += ", ";
    append(text, repr(item));
  }
  if (is_list) return text + "]";
  return text + (value.items().size() == 1 ? ",)" : ")");
}

std::string dict_repr(const Dict& dict) {
  std::string text = "{";
  for (const auto& [key, value] : dict.entries()) {
    if (text.size() > 1) text += ", ";
    append(text, repr(key) + ": ");
    append(text, repr(value));
  }
  return text + "}";
}

}  // namespace

Budget::Budget() : outer_(std::exchange(current_budget, this)) {}
Budget::~Budget() { current_budget = outer_; }

void spend_bytes(size_t bytes) {
  if (current_budget == nullptr) return;
  if (bytes > current_budget->bytes_left_) {
    fail(kFault, "the template takes more than {} steps", kMaxSteps);
  }
  current_budget->bytes_left_ -= bytes;
}

void check_text_size(size_t bytes) {
  if (bytes > kMaxTextBytes) fail(kFault, "a text is longer than {} MiB", kMaxTextBytes >> 20);
}

void append(std::string& text, std::string_view more) {
  check_text_size(text.size() + more.size());
  spend_bytes(more.size());
  text += more;
}

void unsupported(std::string_view what) {
  fail(ErrorCode::kNotImplemented, "{} is not supported", what);
}

Value::Value(Type type, std::shared_ptr<void> content, int depth)
    : type_(type), depth_(depth), content_(std::move(content)) {
  if (depth > kMaxNesting) fail(kFault, "values are nested more than {} deep", kMaxNesting);
  spend_bytes(kAllocationBytes);
}

Value Value::undefined(std::string complaint) {
  spend_bytes(complaint.size());
  return {Type::kUndefined, std::make_shared<std::string>(std::move(complaint)), 0};
}

Value Value::real(double number) {
  if (!std::isfinite(number)) unsupported("a number that is not finite");
  return {Type::kFloat, std::bit_cast<int64_t>(number)};
}

Value Value::string(std::string_view text, bool is_markup) {
  check_text_size(text.size());
  spend_bytes(text.size());
  Value value(Type::kString, std::make_shared<std::string>(text), 0);
  value.is_markup_ = is_markup;
  return value;
}

Value Value::sequence(Type type, Values items) {
  spend_bytes(items.size() * sizeof(Value));
  int depth = 0;
  for (const Value& item : items) depth = std::max(depth, item.depth_);
  return {type, std::make_shared<Sequence>(Sequence{std::move(items)}), depth + 1};
}

Value Value::dict(Dict entries) {
  int depth = 0;
  for (const auto& [key, value] : entries.entries()) {
    depth = std::max({depth, key.depth_, value.depth_});
  }
  return {Type::kDict, std::make_shared<Dict>(std::move(entries)), depth + 1};
}

Value Value::object(std::shared_ptr<Object> object, int held_depth) {
  return {Type::kObject, std::move(object), held_depth + 1};
}

Value Value::function(std::function<Value(Arguments&)> body, int held_depth) {
  return object(std::make_shared<Function>(std::move(body)), held_depth);
}

std::string_view Value::type_name() const {
  switch (type_) {
    case Type::kUndefined:
      return "an undefined value";
    case Type::kNone:
      return "none";
    case Type::kBoolean:
      return "a boolean";
    case Type::kInteger:
      return "an integer";
    case Type::kFloat:
      return "a float";
    case Type::kString:
      return "a string";
    case Type::kList:
      return "a list";
    case Type::kTuple:
      return "a tuple";
    case Type::kRange:
      return "a range";
    case Type::kView:
      return "a view of a dict";
    case Type::kIterator:
      return "an iterator";
    case Type::kDict:
      return "a dict";
    case Type::kObject:
      break;
  }
  return as_object().type_name();
}

bool Value::is_true() const {
  if (is_number()) return as_real() != 0;
  if (is(Type::kString)) return !as_text().empty();
  if (is(Type::kIterator) || is(Type::kObject)) return true;
  return !is(Type::kNone) && length() > 0;
}

int64_t Value::as_integer() const {
  if (!is_whole()) reject("an integer");
  return bits_;
}

double Value::as_real() const {
  if (!is_number()) reject("a number");
  return is_whole() ? static_cast<double>(bits_) : std::bit_cast<double>(bits_);
}

const std::string& Value::as_text() const {
  if (!is(Type::kString)) reject("a string");
  return *static_cast<const std::string*>(content_.get());
}

const Values& Value::items() const {
  if (!has_items()) reject("a list");
  return static_cast<const Sequence*>(content_.get())->items;
}

const Dict& Value::as_dict() const {
  if (!is(Type::kDict)) reject("a dict");
  return *static_cast<const Dict*>(content_.get());
}

Object& Value::as_object() const {
  if (!is(Type::kObject)) reject("a function");
  return *static_cast<Object*>(content_.get());
}

int64_t Value::length() const {
  if (!is_defined()) return 0;
  if (is(Type::kString)) return count_characters(as_text());
  if (is(Type::kDict)) return std::ssize(as_dict().entries());
  if (!has_items() || is(Type::kIterator)) fail(kFault, "{} has no length", type_name());
  return std::ssize(items());
}

Values Value::iterate() const {
  Values visited;
  if (is(Type::kString)) {
    for (std::string_view rest = as_text(); !rest.empty();) {
      visited.push_back(string(take_character(rest)));
    }
  } else if (is(Type::kDict)) {
    for (const Dict::Entry& entry : as_dict().entries()) visited.push_back(entry.first);
  } else if (is_defined()) {
    visited = items();
  }
  // Python would go on from wherever the first reader stopped.
  if (is(Type::kIterator) &&
      std::exchange(static_cast<Sequence*>(content_.get())->was_read, true)) {
    unsupported("reading an iterator twice");
  }
  spend_bytes(visited.size() * sizeof(Value));
  return visited;
}

void Value::require_defined() const {
  if (!is_defined()) fail(kFault, "{}", *static_cast<const std::string*>(content_.get()));
}

void Value::reject(std::string_view wanted) const {
  require_defined();
  fail(kFault, "{} is needed, not {}", wanted, type_name());
}

const Value* Dict::find(const Value& key) const {
  const auto found = positions_.find(required_hash_key(key));
  return found == positions_.end() ? nullptr : &entries_[found->second].second;
}

void Dict::set(const Value& key, Value value) {
  const auto [place, is_new] = positions_.emplace(required_hash_key(key), entries_.size());
  if (is_new) {
    spend_bytes(sizeof(Entry) + kAllocationBytes);
    entries_.emplace_back(key, Value());
  }
  entries_[place->second].second = std::move(value);
}

Values Dict::pairs() const {
  Values tuples;
  for (const auto& [key, value] : entries_) tuples.push_back(Value::tuple({key, value}));
  return tuples;
}

Value Object::call(Arguments& /*arguments*/) { fail(kFault, "{} cannot be called", type_name()); }

// The limit also bounds the recursion of map('map', 'map', ...).
void Arguments::make_room() const {
  spend_step();
  if (positional_.size() + named_.size() == kMaxArguments) {
    fail(kFault, "a call has more than {} arguments", kMaxArguments);
  }
}

void Arguments::add(Value value) {
  make_room();
  positional_.push_back(std::move(value));
}

void Arguments::add(std::string name, Value value) {
  make_room();
  named_.emplace_back(std::move(name), std::move(value));
}

std::optional<Value> Arguments::take_if_given(std::string_view name) {
  if (has_positional()) return positional_[next_++];
  for (auto entry = named_.begin(); entry != named_.end(); ++entry) {
    spend_step();
    if (entry->first != name) continue;
    Value value = entry->second;
    named_.erase(entry);
    return value;
  }
  return std::nullopt;
}

Value Arguments::take(std::string_view name) {
  const std::optional<Value> given = take_if_given(name);
  if (!given) fail(kFault, "the argument '{}' is missing", name);
  return *given;
}

Value Arguments::take(std::string_view name, const Value& fallback) {
  return take_if_given(name).value_or(fallback);
}

Values Arguments::take_positional() {
  const size_t first = std::exchange(next_, positional_.size());
  return {positional_.begin() + static_cast<ptrdiff_t>(first), positional_.end()};
}

void Arguments::spend_reading() const {
  spend_bytes((positional_.size() + named_.size() + 1) * kBytesPerStep);
  for (const Value& value : positional_) jinja::spend_reading(value);
  for (const auto& [name, value] : named_) {
    spend_bytes(name.size());
    jinja::spend_reading(value);
  }
}

void Arguments::check_all_taken() const {
  if (has_positional()) fail(kFault, "a call has more arguments than are supported");
  if (!named_.empty()) fail(kFault, "the argument '{}' is not expected", named_.front().first);
}

void spend_reading(const Value& value) {
  if (value.is(Type::kString)) spend_bytes(value.as_text().size());
}

std::optional<std::string> hash_key(const Value& value) {
  spend_reading(value);
  if (value.is(Type::kString)) return "'" + value.as_text();
  if (value.is_whole()) return std::to_string(value.as_integer());
  if (value.is(Type::kFloat)) {
    const double number = value.as_real();
    const bool is_whole = number == std::floor(number) && number >= -0x1p63 && number < 0x1p63;
    return is_whole ? std::to_string(static_cast<int64_t>(number)) : float_repr(number);
  }
  if (value.is(Type::kList) || value.is(Type::kDict)) return std::nullopt;
  if (!value.is(Type::kTuple)) return repr(value);

  std::string key = "(";
  for (const Value& item : value.items()) {
    spend_step();
    const std::optional<std::string> part = hash_key(item);
    if (!part) return std::nullopt;
    append(key, fmt::format("{}:{}", part->size(), *part));
  }
  return key;
}

std::string to_text(const Value& value) {
  spend_reading(value);
  if (value.is(Type::kString)) return value.as_text();
  return value.is_defined() ? repr(value) : "";
}

std::string repr(const Value& value) {
  spend_step();
  switch (value.type()) {
    case Type::kUndefined:
      return "Undefined";
    case Type::kNone:
      return "None";
    case Type::kBoolean:
      return value.is_true() ? "True" : "False";
    case Type::kInteger:
      return std::to_string(value.as_integer());
    case Type::kFloat:
      return float_repr(value.as_real());
    case Type::kString:
      return value.is_markup() ? fmt::format("Markup({})", quote(value.as_text()))
                               : quote(value.as_text());
    case Type::kList:
    case Type::kTuple:
      return sequence_repr(value);
    case Type::kDict:
      return dict_repr(value.as_dict());
    default:
      unsupported(fmt::format("printing {}", value.type_name()));
  }
}

}  // namespace linnet::jinja
