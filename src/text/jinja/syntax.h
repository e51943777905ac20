// The tree of a parsed template.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "text/jinja/operators.h"
#include "text/jinja/value.h"

namespace linnet::jinja {

struct Block;
struct Statement;
using Statements = std::vector<Statement>;

struct Expression {
  enum class Kind : uint8_t {
    kConstant,     // `value`
    kName,         // `name`
    kList,         // the items
    kTuple,        // the items
    kDict,         // keys and values in turn
    kAttribute,    // subject, and the name as `value`
    kSubscript,    // subject, key
    kSlice,        // subject, start, stop, step
    kCall,         // callee, arguments
    kFilter,       // subject, arguments; `name`
    kTest,         // subject, arguments; `name`
    kSign,         // number, and 1 or -1 as `value`
    kNot,          // operand
    kAnd,          // left, right
    kOr,           // left, right
    kOperators,    // operands, with one of `operators` between each two, applied from the left
    kComparisons,  // the same, but chained as in a < b < c
    kConditional,  // result, condition, other result
    kCapture,      // what `block` prints
  };

  Kind kind = Kind::kConstant;
  int line = 0;
  int height = 0;
  std::vector<Expression> operands;
  Value value;
  std::string name;
  std::vector<std::string> keywords;  // the names of the last arguments, or their "*" or "**"
  std::vector<Operator> operators;
  std::shared_ptr<const Block> block;
};

// Statements with a scope of their own.
struct Block {
  Statements statements;

  // The names that the block mentions, apart from in inner blocks, and for each whether the first
  // mention is an unconditional assignment. Jinja never looks for such a name among the caller's
  // variables, not even from an inner block that runs before the assignment.
  std::map<std::string, bool> starts_unset;
};

struct Print {
  Expression value;
};

// A target is a name, a tuple of targets, or an attribute of a namespace.
struct Set {
  Expression target;
  Expression value;
};

struct If {
  struct Branch {
    Expression condition;  // true for `else`
    Statements statements;
  };

  std::vector<Branch> branches;
};

struct For {
  Expression target;
  Expression items;
  std::optional<Expression> condition;
  Block body;
  Block otherwise;
};

struct Macro {
  struct Parameter {
    std::string name;
    std::optional<Expression> fallback;
  };

  std::string name;
  std::vector<Parameter> parameters;
  Block body;
};

enum class Flow : uint8_t { kNext, kBreak, kContinue };

struct Statement {
  int line;
  std::variant<Print, Set, If, For, Macro, Flow> action;
};

}  // namespace linnet::jinja
