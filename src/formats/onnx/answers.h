#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/builder.h"

namespace linnet::onnx {

// Each costs a run of the graph as far as its value.
inline constexpr size_t kMaxQuestions = 256;

// Ends an import that has reached a value which only a run can tell.
struct Unanswered {
  Value* value;
  std::string what;
};

// Builds the main graph. It answers decide() from a list, in the order in which values are asked
// for.
class AnsweringBuilder : public Builder {
 public:
  AnsweringBuilder(Graph& graph, std::span<const Tensor> answers)
      : Builder(graph), answers_(answers) {}

 private:
  Tensor ask(Value* value, std::string_view what) override;

  std::span<const Tensor> answers_;
  Values asked_;
};

}  // namespace linnet::onnx
