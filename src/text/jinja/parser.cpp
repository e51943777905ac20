// Recursive descent, with Jinja's order of precedence.
#include <algorithm>
#include <initializer_list>

#include "text/jinja/lexer.h"
#include "text/jinja/strings.h"
#include "text/jinja/syntax.h"
#include "text/jinja/template.h"

namespace linnet::jinja {
namespace {

using Kind = Expression::Kind;
using Words = std::initializer_list<std::string_view>;

constexpr ErrorCode kSyntax = ErrorCode::kModel;

void check_nesting(int depth, int limit) {
  if (depth > limit) fail(kSyntax, "the template is nested more than {} deep", limit);
}

// Counts one level of the parser's recursion while it lives.
class Nested {
 public:
  explicit Nested(int& depth) : depth_(depth) { check_nesting(++depth_, kMaxSyntaxDepth); }
  ~Nested() { --depth_; }
  Nested(const Nested&) = delete;
  Nested& operator=(const Nested&) = delete;

 private:
  int& depth_;
};

// A chain such as a.b.c deepens the tree with no recursion here, so heights are counted too.
void adopt(Expression& parent, Expression child) {
  parent.height = std::max(parent.height, child.height + 1);
  check_nesting(parent.height, kMaxNesting);
  parent.operands.push_back(std::move(child));
}

class Parser {
 public:
  explicit Parser(std::vector<Token> tokens) : tokens_(std::move(tokens)) {}

  Block run() {
    try {
      Block root;
      context_.block = &root;
      root.statements = statements_until({});
      return root;
    } catch (const Error& error) {
      throw error.within(fmt::format("line {}", peek().line));
    }
  }

 private:
  // Where the parser is, within the innermost block.
  struct Context {
    Block* block = nullptr;
    bool is_conditional = false;
    bool is_in_loop = false;
    bool is_in_macro = false;
  };

  // Tokens

  const Token& peek(size_t ahead = 0) const {
    return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
  }

  bool at(Token::Kind kind) const { return peek().kind == kind; }

  bool at(std::string_view word, size_t ahead = 0) const {
    const Token& token = peek(ahead);
    return (token.kind == Token::Kind::kName || token.kind == Token::Kind::kSymbol) &&
           token.text == word;
  }

  bool at_any(Words words) const {
    return std::ranges::any_of(words, [&](std::string_view word) { return at(word); });
  }

  const std::string& take() { return tokens_[next_++].text; }

  bool accept(std::string_view word) {
    if (!at(word)) return false;
    take();
    return true;
  }

  [[noreturn]] void fail_expecting(std::string_view wanted) const {
    if (at(Token::Kind::kEnd)) fail(kSyntax, "the template ends where {} is expected", wanted);
    fail(kSyntax, "{} is expected, not {}", wanted,
         at(Token::Kind::kString) ? "a string" : quote(peek().text));
  }

  void expect(std::string_view word) {
    if (!accept(word)) fail_expecting(quote(word));
  }

  const std::string& take_name() {
    if (!at(Token::Kind::kName)) fail_expecting("a name");
    return take();
  }

  // Whether another item of a list comes before `closing`. Takes the comma, or the closing.
  bool has_item(std::string_view closing, bool is_first) {
    if (!is_first && !at(closing) && !accept(",")) fail_expecting(quote(closing));
    return !accept(closing);
  }

  // Nodes, which get the line of the last token taken

  Expression node(Kind kind) const { return {.kind = kind, .line = tokens_[next_ - 1].line}; }

  Expression node(Kind kind, Expression first) const {
    Expression parent = node(kind);
    adopt(parent, std::move(first));
    return parent;
  }

  Expression constant(Value value) const {
    Expression result = node(Kind::kConstant);
    result.value = std::move(value);
    return result;
  }

  Expression named(Kind kind, std::string name) const {
    Expression result = node(kind);
    result.name = std::move(name);
    return result;
  }

  // Statements

  // Up to a tag that starts with one of `endings`, of which the last is required. That word is
  // next.
  Statements statements_until(Words endings) {
    const Nested nested(depth_);
    Statements statements;
    while (!at(Token::Kind::kEnd)) {
      const int line = peek().line;
      if (at(Token::Kind::kText)) {
        statements.push_back({line, Print{constant(Value::string(take()))}});
      } else if (accept("{{")) {
        statements.push_back({line, Print{tuple(&Parser::expression)}});
        expect("}}");
      } else {
        expect("{%");
        if (at_any(endings)) return statements;
        statements.push_back(statement(line));
        expect("%}");
      }
    }
    if (endings.size() > 0) fail_expecting(quote(*std::rbegin(endings)));
    return statements;
  }

  // Takes the end of the opening tag first.
  Statements body_until(Words endings) {
    accept(":");
    expect("%}");
    return statements_until(endings);
  }

  Context enter(Block& block, bool is_in_loop) {
    return std::exchange(context_, {&block, false, is_in_loop, context_.is_in_macro});
  }

  void note_assignment(const std::string& name) const {
    context_.block->starts_unset.emplace(name, !context_.is_conditional);
  }

  void note_assignment(const Expression& target) const {
    if (target.kind == Kind::kName) note_assignment(target.name);
    if (target.kind != Kind::kTuple) return;
    for (const Expression& part : target.operands) note_assignment(part);
  }

  Statement statement(int line) {
    if (accept("if")) return {line, if_statement()};
    if (accept("for")) return {line, for_statement()};
    if (accept("set")) return {line, set_statement()};
    if (accept("macro")) return {line, macro_statement()};
    if (accept("generation")) return {line, Print{capture("endgeneration", false)}};
    if (accept("filter")) return {line, Print{capture("endfilter", true)}};
    if (at_any({"break", "continue"})) {
      if (!context_.is_in_loop) fail(kSyntax, "'{}' is not directly in a loop", peek().text);
      return {line, take() == "break" ? Flow::kBreak : Flow::kContinue};
    }
    const std::string& tag = take_name();
    if (tag.starts_with("end") || tag.starts_with("el")) fail(kSyntax, "'{}' is out of place", tag);
    unsupported(fmt::format("the tag '{}'", tag));
  }

  If if_statement() {
    const bool was_conditional = std::exchange(context_.is_conditional, true);
    If choice;
    do {
      Expression condition = tuple(&Parser::disjunction);
      choice.branches.push_back({std::move(condition), body_until({"elif", "else", "endif"})});
    } while (accept("elif"));
    if (accept("else")) {
      choice.branches.push_back({constant(Value::boolean(true)), body_until({"endif"})});
    }
    expect("endif");
    context_.is_conditional = was_conditional;
    return choice;
  }

  For for_statement() {
    For loop;
    loop.target = tuple(&Parser::target);
    expect("in");
    loop.items = tuple(&Parser::disjunction);

    Block header;  // the condition's names count for neither the body nor what is around it
    const Context outer = enter(header, false);
    if (accept("if")) loop.condition = expression();
    if (at("recursive")) unsupported("a recursive loop");
    enter(loop.body, true);
    loop.body.statements = body_until({"else", "endfor"});
    enter(loop.otherwise, outer.is_in_loop);
    if (accept("else")) loop.otherwise.statements = body_until({"endfor"});
    expect("endfor");
    context_ = outer;
    return loop;
  }

  Set set_statement() {
    Set assignment;
    assignment.target = tuple(&Parser::target);
    assignment.value = accept("=") ? tuple(&Parser::expression) : capture("endset", accept("|"));
    note_assignment(assignment.target);
    return assignment;
  }

  Macro macro_statement() {
    Macro macro;
    macro.name = take_name();
    note_assignment(macro.name);
    const Context outer = enter(macro.body, false);
    context_.is_in_macro = true;
    expect("(");
    while (has_item(")", macro.parameters.empty())) {
      Macro::Parameter parameter = {take_name()};
      note_assignment(parameter.name);
      if (accept("=")) parameter.fallback = expression();
      macro.parameters.push_back(std::move(parameter));
    }
    macro.body.statements = body_until({"endmacro"});
    expect("endmacro");
    context_ = outer;
    return macro;
  }

  // The text of a block, after any filters that its opening tag names.
  Expression capture(std::string_view ending, bool has_filter) {
    const auto block = std::make_shared<Block>();
    Expression result = node(Kind::kCapture);
    result.block = block;
    for (; has_filter; has_filter = accept("|")) result = filter(std::move(result));
    const Context outer = enter(*block, false);
    block->statements = body_until({ending});
    expect(ending);
    context_ = outer;
    return result;
  }

  Expression target() {
    const Nested nested(depth_);
    if (accept("(")) {
      Expression inner = tuple(&Parser::target);
      expect(")");
      return inner;
    }
    if (at(".", 1)) return member(variable());
    return named(Kind::kName, take_name());
  }

  // Expressions, from the loosest to the tightest

  using Rule = Expression (Parser::*)();

  // One item, or a tuple if there is a comma.
  Expression tuple(Rule item) {
    Expression first = (this->*item)();
    if (!at(",")) return first;
    Expression items = node(Kind::kTuple, std::move(first));
    while (accept(",") && !at_any({"}}", "%}", ")"})) adopt(items, (this->*item)());
    return items;
  }

  Expression expression() {
    const Nested nested(depth_);
    Expression result = disjunction();
    while (accept("if")) {
      result = node(Kind::kConditional, std::move(result));
      adopt(result, disjunction());
      adopt(result,
            accept("else") ? expression() : constant(Value::undefined("'else' is missing")));
    }
    return result;
  }

  Expression logical(Kind kind, std::string_view word, Rule operand) {
    Expression result = (this->*operand)();
    while (accept(word)) {
      result = node(kind, std::move(result));
      adopt(result, (this->*operand)());
    }
    return result;
  }

  Expression disjunction() { return logical(Kind::kOr, "or", &Parser::conjunction); }
  Expression conjunction() { return logical(Kind::kAnd, "and", &Parser::negation); }

  Expression negation() {
    if (!accept("not")) return comparison();
    const Nested nested(depth_);
    return node(Kind::kNot, negation());
  }

  Expression chain(Kind kind, Words symbols, Rule operand) {
    Expression first = (this->*operand)();
    if (!at_any(symbols)) return first;
    Expression result = node(kind, std::move(first));
    while (at_any(symbols)) {
      const bool is_negated = accept("not");
      if (is_negated) expect("in");
      result.operators.push_back(find_operator(is_negated ? "not in" : take()));
      adopt(result, (this->*operand)());
    }
    return result;
  }

  Expression comparison() {
    return chain(Kind::kComparisons, {"==", "!=", "<", "<=", ">", ">=", "in", "not"}, &Parser::sum);
  }
  Expression sum() { return chain(Kind::kOperators, {"+", "-"}, &Parser::concatenation); }
  Expression concatenation() { return chain(Kind::kOperators, {"~"}, &Parser::product); }
  Expression product() { return chain(Kind::kOperators, {"*", "/", "//", "%"}, &Parser::power); }
  Expression power() { return chain(Kind::kOperators, {"**"}, &Parser::filtered); }

  Expression filtered() {
    Expression result = signed_operand();
    while (at_any({"|", "is"})) {
      result = take() == "|" ? filter(std::move(result)) : test(std::move(result));
    }
    return result;
  }

  Expression filter(Expression subject) {
    Expression result = named(Kind::kFilter, take_name());
    adopt(result, std::move(subject));
    if (accept("(")) add_arguments(result);
    return result;
  }

  Expression test(Expression subject) {
    const bool is_negated = accept("not");
    Expression result = named(Kind::kTest, take_name());
    adopt(result, std::move(subject));
    // One argument needs no brackets: x is divisibleby 3.
    const bool at_operand = !at(Token::Kind::kSymbol) || at_any({"[", "{"});
    if (accept("(")) {
      add_arguments(result);
    } else if (at_operand && !at_any({"else", "or", "and"})) {
      adopt(result, postfixed());
    }
    if (is_negated) return node(Kind::kNot, std::move(result));
    return result;
  }

  void add_arguments(Expression& call) {
    while (has_item(")", call.operands.size() == 1)) {
      if (at_any({"*", "**"})) {
        call.keywords.push_back(take());
      } else if (at("=", 1)) {
        call.keywords.push_back(take_name());
        expect("=");
      } else if (!call.keywords.empty()) {
        fail_expecting("a named argument");
      }
      adopt(call, expression());
    }
  }

  Expression signed_operand() {
    if (!at_any({"-", "+"})) return postfixed();
    const Nested nested(depth_);
    const int sign = take() == "-" ? -1 : 1;
    Expression result = node(Kind::kSign, signed_operand());
    result.value = Value::integer(sign);
    return result;
  }

  Expression postfixed() {
    Expression result = primary();
    while (true) {
      if (at(".")) {
        result = member(std::move(result));
      } else if (accept("[")) {
        result = subscripted(std::move(result));
      } else if (accept("(")) {
        result = node(Kind::kCall, std::move(result));
        add_arguments(result);
      } else {
        return result;
      }
    }
  }

  Expression member(Expression subject) {
    expect(".");
    const bool is_index = at(Token::Kind::kInteger);
    Expression result = node(Kind::kAttribute, std::move(subject));
    result.value = is_index ? number() : Value::string(take_name());
    return result;
  }

  Expression subscripted(Expression subject) {
    const auto bound = [&] { return at_any({":", "]"}) ? constant(Value()) : expression(); };
    Expression result = node(Kind::kSubscript, std::move(subject));
    adopt(result, at(":") ? constant(Value()) : expression());
    if (accept(":")) {
      result.kind = Kind::kSlice;
      adopt(result, bound());
      adopt(result, accept(":") ? bound() : constant(Value()));
    }
    expect("]");
    return result;
  }

  Expression primary() {
    if (accept("true") || accept("True")) return constant(Value::boolean(true));
    if (accept("false") || accept("False")) return constant(Value::boolean(false));
    if (accept("none") || accept("None")) return constant(Value());
    if (at(Token::Kind::kName)) return variable();
    if (at(Token::Kind::kInteger) || at(Token::Kind::kFloat)) return constant(number());
    if (at(Token::Kind::kString)) {
      std::string text;
      while (at(Token::Kind::kString)) text += take();
      return constant(Value::string(text));
    }
    if (accept("[")) return list();
    if (accept("{")) return dict();
    if (!accept("(")) fail_expecting("a value");
    Expression inner = at(")") ? node(Kind::kTuple) : tuple(&Parser::expression);
    expect(")");
    return inner;
  }

  Expression variable() {
    // Merely naming one of these changes what a macro accepts.
    if (context_.is_in_macro && at_any({"varargs", "kwargs", "caller"}) &&
        !context_.block->starts_unset.contains(peek().text)) {
      unsupported(fmt::format("'{}' in a macro", peek().text));
    }
    context_.block->starts_unset.emplace(peek().text, false);
    return named(Kind::kName, take_name());
  }

  Value number() {
    if (at(Token::Kind::kFloat)) return Value::real(parse_float(take()).value());
    return Value::integer(parse_integer(take()).value());
  }

  Expression list() {
    Expression result = node(Kind::kList);
    while (has_item("]", result.operands.empty())) adopt(result, expression());
    return result;
  }

  Expression dict() {
    Expression result = node(Kind::kDict);
    while (has_item("}", result.operands.empty())) {
      adopt(result, expression());
      expect(":");
      adopt(result, expression());
    }
    return result;
  }

  std::vector<Token> tokens_;
  size_t next_ = 0;
  int depth_ = 0;
  Context context_;
};

}  // namespace

Template::Template(std::string_view source)
    : root_(std::make_shared<const Block>(Parser(tokenize(source)).run())) {}

}  // namespace linnet::jinja
