// Walks the tree.
#include "text/jinja/builtins.h"
#include "text/jinja/syntax.h"
#include "text/jinja/template.h"

namespace linnet::jinja {
namespace {

using Kind = Expression::Kind;

// The variables of one run of a block.
struct Scope {
  const Block& block;
  const Scope* parent;
  std::map<std::string_view, Value> values;  // the names belong to the tree
  std::shared_ptr<const Scope*> handle;      // tells the macros defined here whether it still lives
};

class Namespace : public Object {
 public:
  std::string_view type_name() const override { return "a namespace"; }

  std::optional<Value> attribute(const Value& name) override {
    const Value* found = members_.find(name);
    return found != nullptr ? std::optional(*found) : std::nullopt;
  }

  void set(const Value& name, const Value& value) {
    if (name.as_text().starts_with('_')) fail(kFault, "a namespace's names may not start with '_'");
    members_.set(name, value);
  }

  void clear() { members_ = Dict(); }

 private:
  Dict members_;
};

// The variable `loop`. As in Jinja, the condition sees an item only once that is needed, and so
// after what the body did for the earlier ones.
class Loop : public Object {
 public:
  using Condition = std::function<bool(const Value&)>;

  Loop(Values candidates, Condition accepts)
      : candidates_(std::move(candidates)), accepts_(std::move(accepts)) {}

  bool advance() { return has(++index_); }
  Value item() const { return accepted_[index_]; }
  void finish() { accepts_ = nullptr; }

  std::string_view type_name() const override { return "a loop"; }

  std::optional<Value> attribute(const Value& key) override {
    if (!accepts_) unsupported("using 'loop' after its end");
    const std::string& name = key.as_text();
    if (name == "index0") return Value::integer(index_);
    if (name == "index") return Value::integer(index_ + 1);
    if (name == "first") return Value::boolean(index_ == 0);
    if (name == "last") return Value::boolean(!has(index_ + 1));
    if (name == "length") return Value::integer(length());
    if (name == "revindex0") return Value::integer(length() - index_ - 1);
    if (name == "revindex") return Value::integer(length() - index_);
    if (name == "depth0") return Value::integer(0);
    if (name == "depth") return Value::integer(1);
    if (name == "previtem" && index_ > 0) return accepted_[index_ - 1];
    if (name == "nextitem" && has(index_ + 1)) return accepted_[index_ + 1];
    if (name == "changed") unsupported("loop.changed()");
    if (name != "cycle") return std::nullopt;
    return Value::function([index = index_](Arguments& arguments) {
      const Values choices = arguments.take_positional();
      if (choices.empty()) fail(kFault, "loop.cycle() needs values");
      return choices[index % choices.size()];
    });
  }

 private:
  bool has(int64_t index) {
    while (std::ssize(accepted_) <= index && examined_ < candidates_.size()) {
      const Value& candidate = candidates_[examined_++];
      if (accepts_(candidate)) accepted_.push_back(candidate);
    }
    return index < std::ssize(accepted_);
  }

  int64_t length() {
    has(std::ssize(candidates_));
    return std::ssize(accepted_);
  }

  Values candidates_;
  Condition accepts_;
  size_t examined_ = 0;
  Values accepted_;
  int64_t index_ = -1;
};

// Serves one rendering, which any error ends.
class Evaluator {
 public:
  explicit Evaluator(const Dict& variables) : variables_(variables) {}
  Evaluator(const Evaluator&) = delete;
  Evaluator& operator=(const Evaluator&) = delete;

  // Namespaces alone can form cycles, or chains too long to destroy by recursion.
  ~Evaluator() {
    for (const auto& space : namespaces_) space->clear();
  }

  std::string render(const Block& root) {
    try {
      const Budget budget;
      Scope scope = {root, nullptr};
      return capture(scope);
    } catch (const Error& error) {
      throw error.within(fmt::format("line {}", line_));
    }
  }

 private:
  // These two surround each node. An error skips the second, which leaves its line in `line_`.
  int enter(int line) {
    const int outer_line = std::exchange(line_, line);
    spend_step();
    if (++depth_ > kMaxDepth) fail(kFault, "the template recurses more than {} deep", kMaxDepth);
    return outer_line;
  }

  void leave(int outer_line) {
    --depth_;
    line_ = outer_line;
  }

  // Statements

  std::string capture(Scope& scope) {
    std::string outer = std::exchange(output_, {});
    run(scope.block.statements, scope);
    return std::exchange(output_, std::move(outer));
  }

  Flow run(const Statements& statements, Scope& scope) {
    for (const Statement& statement : statements) {
      const int outer_line = enter(statement.line);
      const Flow flow =
          std::visit([&](const auto& action) { return execute(action, scope); }, statement.action);
      leave(outer_line);
      if (flow != Flow::kNext) return flow;
    }
    return Flow::kNext;
  }

  static Flow execute(Flow jump, Scope& /*scope*/) { return jump; }

  Flow execute(const Print& print, Scope& scope) {
    const std::string text = to_text(evaluate(print.value, scope));
    append(output_, text);
    return Flow::kNext;
  }

  Flow execute(const Set& set, Scope& scope) {
    assign(set.target, evaluate(set.value, scope), scope);
    return Flow::kNext;
  }

  Flow execute(const If& choice, Scope& scope) {
    for (const If::Branch& branch : choice.branches) {
      if (evaluate(branch.condition, scope).is_true()) return run(branch.statements, scope);
    }
    return Flow::kNext;
  }

  Flow execute(const For& statement, Scope& scope) {
    const auto accepts = [&](const Value& item) {
      if (!statement.condition) return true;
      Scope header = {no_names_, &scope};
      assign(statement.target, item, header);
      return evaluate(*statement.condition, header).is_true();
    };
    const Value items = evaluate(statement.items, scope);
    const auto loop = std::make_shared<Loop>(items.iterate(), accepts);
    const Value loop_variable = Value::object(loop, items.depth());

    // Jinja runs `else` unless some pass has reached the end of the body.
    bool has_passed = false;
    while (loop->advance()) {
      Scope pass = {statement.body, &scope};
      pass.values["loop"] = loop_variable;
      assign(statement.target, loop->item(), pass);
      const Flow flow = run(statement.body.statements, pass);
      if (flow == Flow::kBreak) break;
      if (flow == Flow::kNext) has_passed = true;
    }
    loop->finish();
    if (has_passed) return Flow::kNext;
    Scope otherwise = {statement.otherwise, &scope};
    return run(statement.otherwise.statements, otherwise);
  }

  Flow execute(const Macro& macro, Scope& scope) {
    if (!scope.handle) scope.handle = std::make_shared<const Scope*>(&scope);
    const std::weak_ptr<const Scope*> home = scope.handle;
    scope.values[macro.name] = Value::function([this, &macro, home](Arguments& arguments) {
      if (home.expired()) unsupported("calling a macro after the end of its block");
      return call_macro(macro, *home.lock(), arguments);
    });
    return Flow::kNext;
  }

  Value call_macro(const Macro& macro, const Scope* home, Arguments& arguments) {
    Scope scope = {macro.body, home};
    std::vector<const Macro::Parameter*> defaulted;
    for (const Macro::Parameter& parameter : macro.parameters) {
      spend_step();
      const std::optional<Value> given = arguments.take_if_given(parameter.name);
      scope.values[parameter.name] = given ? *given : undefined_name(parameter.name);
      if (!given && parameter.fallback) defaulted.push_back(&parameter);
    }
    for (const Macro::Parameter* parameter : defaulted) {
      scope.values[parameter->name] = evaluate(*parameter->fallback, scope);
    }
    return Value::string(capture(scope));
  }

  // Variables

  void assign(const Expression& target, const Value& value, Scope& scope) {
    spend_step();
    if (target.kind == Kind::kName) {
      scope.values[target.name] = value;
    } else if (target.kind == Kind::kTuple) {
      const Values parts = value.iterate();
      if (parts.size() != target.operands.size()) {
        fail(kFault, "{} values do not fit {} names", parts.size(), target.operands.size());
      }
      for (size_t i = 0; i < parts.size(); ++i) assign(target.operands[i], parts[i], scope);
    } else {
      const Value owner = evaluate(target.operands[0], scope);
      auto* space =
          owner.is(Type::kObject) ? dynamic_cast<Namespace*>(&owner.as_object()) : nullptr;
      if (space == nullptr) owner.reject("a namespace");
      space->set(target.value, value);
    }
  }

  static Value undefined_name(const std::string& name) {
    return Value::undefined("'" + name + "' is undefined");
  }

  Value look_up(const std::string& name, const Scope& innermost) {
    bool starts_unset = false;  // as the outermost block to mention the name has it
    for (const Scope* scope = &innermost; scope != nullptr; scope = scope->parent) {
      spend_step();
      if (const auto found = scope->values.find(name); found != scope->values.end()) {
        return found->second;
      }
      const auto& mentions = scope->block.starts_unset;
      if (const auto found = mentions.find(name); found != mentions.end())
        starts_unset = found->second;
    }
    if (starts_unset) return undefined_name(name);
    if (const Value* given = variables_.find(Value::string(name))) return *given;
    if (name == "namespace") {
      return Value::function([this](Arguments& arguments) { return make_namespace(arguments); });
    }
    const std::optional<Value> function = find_function(name);
    return function ? *function : undefined_name(name);
  }

  Value make_namespace(Arguments& arguments) {
    const Dict members = make_dict(arguments);
    const auto space = namespaces_.emplace_back(std::make_shared<Namespace>());
    for (const auto& [name, value] : members.entries()) space->set(name, value);
    return Value::object(space);
  }

  // Expressions

  Value evaluate(const Expression& expression, const Scope& scope) {
    const int outer_line = enter(expression.line);
    Value value = compute(expression, scope);
    leave(outer_line);
    return value;
  }

  Value compute(const Expression& node, const Scope& scope) {
    const auto operand = [&](size_t index) { return evaluate(node.operands[index], scope); };
    switch (node.kind) {
      case Kind::kConstant:
        return node.value;
      case Kind::kName:
        return look_up(node.name, scope);
      case Kind::kAttribute:
        return attribute(operand(0), node.value);
      case Kind::kNot:
        return Value::boolean(!operand(0).is_true());
      case Kind::kConditional:
        return operand(operand(1).is_true() ? 0 : 2);
      case Kind::kAnd:
      case Kind::kOr: {
        const Value left = operand(0);
        return left.is_true() == (node.kind == Kind::kOr) ? left : operand(1);
      }
      case Kind::kOperators: {
        Value result = operand(0);
        for (size_t i = 0; i < node.operators.size(); ++i) {
          result = node.operators[i](result, operand(i + 1));
        }
        return result;
      }
      case Kind::kComparisons: {
        Value left = operand(0);
        for (size_t i = 0; i < node.operators.size(); ++i) {
          const Value right = operand(i + 1);
          if (!node.operators[i](left, right).is_true()) return Value::boolean(false);
          left = right;
        }
        return Value::boolean(true);
      }
      case Kind::kCapture: {
        Scope inner = {*node.block, &scope};
        return Value::string(capture(inner));
      }
      default: {
        Values operands;
        for (size_t i = 0; i < node.operands.size(); ++i) operands.push_back(operand(i));
        return combine(node, std::move(operands));
      }
    }
  }

  // For the kinds that need all of their operands.
  static Value combine(const Expression& node, Values operands) {
    switch (node.kind) {
      case Kind::kList:
        return Value::list(std::move(operands));
      case Kind::kTuple:
        return Value::tuple(std::move(operands));
      case Kind::kSubscript:
        return subscript(operands[0], operands[1]);
      case Kind::kSlice:
        return slice(operands[0], operands[1], operands[2], operands[3]);
      case Kind::kSign:
        if (!operands[0].is_number()) operands[0].reject("a number");
        return multiply(operands[0], node.value);
      case Kind::kDict: {
        Dict dict;
        for (size_t i = 0; i < operands.size(); i += 2) dict.set(operands[i], operands[i + 1]);
        return Value::dict(std::move(dict));
      }
      default:
        return call(node, operands);
    }
  }

  static Value call(const Expression& node, const Values& operands) {
    Arguments arguments;
    const size_t first_named = operands.size() - node.keywords.size();
    for (size_t i = 1; i < first_named; ++i) arguments.add(operands[i]);
    for (size_t i = first_named; i < operands.size(); ++i) {
      const std::string& keyword = node.keywords[i - first_named];
      if (keyword == "*") {
        for (const Value& value : operands[i].iterate()) arguments.add(value);
      } else if (keyword == "**") {
        for (const auto& [name, value] : operands[i].as_dict().entries()) {
          arguments.add(to_text(name), value);
        }
      } else {
        arguments.add(keyword, operands[i]);
      }
    }
    if (node.kind == Kind::kFilter)
      return apply_filter(node.name, operands[0], std::move(arguments));
    if (node.kind == Kind::kTest) {
      return Value::boolean(apply_test(node.name, operands[0], std::move(arguments)));
    }
    Value result = operands[0].as_object().call(arguments);
    arguments.check_all_taken();
    return result;
  }

  const Dict& variables_;
  const Block no_names_{};
  std::vector<std::shared_ptr<Namespace>> namespaces_;
  std::string output_;
  int line_ = 1;
  int depth_ = 0;
};

}  // namespace

std::string Template::render(const Dict& variables) const {
  return Evaluator(variables).render(*root_);
}

}  // namespace linnet::jinja
