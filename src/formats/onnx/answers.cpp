#include "formats/onnx/answers.h"

#include <algorithm>

#include "base/error.h"

namespace linnet::onnx {
namespace {

constexpr int kMaxComparedDepth = 6;

// Exporters compute the same condition afresh for each node that tests it.
bool is_same(const Value* a, const Value* b, int depth) {
  if (a == b) return true;
  if (a == nullptr || b == nullptr || a->dtype != b->dtype || a->shape != b->shape) return false;
  if (a->contents || b->contents) return a->contents == b->contents;
  const Node* left = a->producer;
  const Node* right = b->producer;
  if (left == nullptr || right == nullptr || depth == kMaxComparedDepth) return false;
  if (!left->has(Structure::kPointwise) && !left->has(Structure::kReshape)) return false;
  return left->op == right->op && left->attributes == right->attributes &&
         std::ranges::equal(left->inputs, right->inputs, [&](const Value* x, const Value* y) {
           return is_same(x, y, depth + 1);
         });
}

}  // namespace

Tensor AnsweringBuilder::ask(Value* value, std::string_view what) {
  if (value->container || value->dtype == DType::kString) {
    fail(ErrorCode::kModel, "{} must be a tensor of numbers", what);
  }
  for (size_t index = 0; index < asked_.size(); ++index) {
    if (is_same(asked_[index], value, 0)) return answers_[index];
  }
  if (asked_.size() == kMaxQuestions) {
    fail(ErrorCode::kNotImplemented,
         "{} must be known to compile the model, as must {} values before it, the limit", what,
         kMaxQuestions);
  }
  if (asked_.size() == answers_.size()) {
    throw Unanswered{value, fmt::format("{} of the node '{}'", what, name())};
  }
  asked_.push_back(value);
  return answers_[asked_.size() - 1];
}

}  // namespace linnet::onnx
