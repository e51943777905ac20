// The Python values that a template handles. All are immutable, as in Jinja's immutable sandbox,
// so copies share their content; only an Object can change.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "text/jinja/budget.h"

namespace linnet::jinja {

class Arguments;
class Dict;
class Object;
class Value;
using Values = std::vector<Value>;

// A fault that Python would raise, which the variables may be the cause of.
constexpr ErrorCode kFault = ErrorCode::kInvalidArgument;

enum class Type : uint8_t {
  kUndefined,
  kNone,
  kBoolean,
  kInteger,
  kFloat,
  kString,
  kList,
  kTuple,
  kRange,
  kView,      // of a dict's keys, values or items
  kIterator,  // from a filter such as `map`: always true, without a length, and read once
  kDict,
  kObject,
};

class Value {
 public:
  Value() = default;  // none

  static Value undefined(std::string complaint);  // the error, should it be used
  static Value boolean(bool truth) { return {Type::kBoolean, truth}; }
  static Value integer(int64_t number) { return {Type::kInteger, number}; }
  static Value real(double number);  // finite
  // In UTF-8. Markup is what `safe` makes: it escapes the HTML in a string that is added to it.
  static Value string(std::string_view text, bool is_markup = false);
  static Value sequence(Type type, Values items);  // kList to kIterator
  static Value list(Values items) { return sequence(Type::kList, std::move(items)); }
  static Value tuple(Values items) { return sequence(Type::kTuple, std::move(items)); }
  static Value dict(Dict entries);
  // A value that the object or function keeps alive counts as nested in it.
  static Value object(std::shared_ptr<Object> object, int held_depth = 0);
  static Value function(std::function<Value(Arguments&)> body, int held_depth = 0);

  Type type() const { return type_; }
  std::string_view type_name() const;  // "a string"
  bool is(Type type) const { return type_ == type; }
  bool is_defined() const { return type_ != Type::kUndefined; }
  bool is_whole() const { return is(Type::kBoolean) || is(Type::kInteger); }
  bool is_number() const { return is_whole() || is(Type::kFloat); }
  bool is_list_or_tuple() const { return is(Type::kList) || is(Type::kTuple); }
  bool has_items() const { return type_ >= Type::kList && type_ <= Type::kIterator; }
  bool is_markup() const { return is_markup_; }
  bool is_true() const;
  int depth() const {
    return depth_;
  }  // bounds the recursion of printing, comparing and destroying
  bool shares_content_with(const Value& other) const { return content_ == other.content_; }

  // Each throws for a value of another type. A boolean is an integer, and an integer is real.
  int64_t as_integer() const;
  double as_real() const;
  const std::string& as_text() const;
  const Values& items() const;
  const Dict& as_dict() const;
  Object& as_object() const;

  int64_t length() const;  // of a string, in code points
  Values iterate() const;  // what a loop visits

  void require_defined() const;
  [[noreturn]] void reject(std::string_view wanted) const;

 private:
  Value(Type type, int64_t bits) : type_(type), bits_(bits) {}
  Value(Type type, std::shared_ptr<void> content, int depth);

  Type type_ = Type::kNone;
  bool is_markup_ = false;
  int depth_ = 0;
  int64_t bits_ = 0;
  std::shared_ptr<void> content_;
};

// Keeps its keys in the order of their first insertion.
class Dict {
 public:
  using Entry = std::pair<Value, Value>;

  const Value* find(const Value& key) const;
  void set(const Value& key, Value value);

  const std::vector<Entry>& entries() const { return entries_; }
  Values pairs() const;  // a tuple for each entry

 private:
  std::vector<Entry> entries_;
  std::map<std::string, size_t> positions_;
};

// A function, a macro, a namespace or a loop.
class Object {
 public:
  virtual ~Object() = default;

  virtual std::string_view type_name() const = 0;
  virtual std::optional<Value> attribute(const Value& /*name*/) { return std::nullopt; }
  virtual bool is_callable() const { return false; }
  virtual Value call(Arguments& arguments);
};

// Those of a call. The callee takes them in the order of its parameters, each by position or else
// by name, and the caller then checks that none is left.
class Arguments {
 public:
  using Named = std::vector<std::pair<std::string, Value>>;

  void add(Value value);
  void add(std::string name, Value value);

  bool has_positional() const { return next_ < positional_.size(); }
  std::optional<Value> take_if_given(std::string_view name);
  Value take(std::string_view name);
  Value take(std::string_view name, const Value& fallback);
  bool take_flag(std::string_view name) { return take(name, Value()).is_true(); }
  Values take_positional();
  Named take_named() { return std::exchange(named_, {}); }
  Arguments take_rest() { return std::exchange(*this, {}); }

  void spend_reading() const;  // for a callee that may scan the strings among them
  void check_all_taken() const;

 private:
  void make_room() const;

  Values positional_;
  size_t next_ = 0;
  Named named_;
};

void spend_reading(const Value& value);

// A text that is equal for equal values, unless Python could not hash this one.
std::optional<std::string> hash_key(const Value& value);

std::string to_text(const Value& value);  // Python's str()
std::string repr(const Value& value);

}  // namespace linnet::jinja
