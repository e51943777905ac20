#include <algorithm>
#include <span>

#include "ir/coded_elements.h"
#include "passes/passes.h"

namespace linnet::passes {
namespace {

using Form = CodedElements::Form;

Form form_of(const Value* weights) {
  const CodedElements* coded = weights->constant ? CodedElements::of(*weights->constant) : nullptr;
  return coded != nullptr ? coded->form() : Form::kOther;
}

// Empty unless all of a Linear's matrices are coded alike.
std::string storage_of(const Node& linear) {
  const Form form = form_of(linear.inputs[1]);
  const auto is_alike = [&](const Value* other) {
    return other == nullptr || form_of(other) == form;
  };
  if (!std::ranges::all_of(std::span(linear.inputs).subspan(1), is_alike)) return "";
  // In the order of Form.
  constexpr const char* kStorages[] = {"", "f16", "bf16", "int8", "int4"};
  return kStorages[static_cast<size_t>(form)];
}

}  // namespace

void adopt_codings(Graph& graph) {
  for (Node* node : graph.nodes()) {
    if (!node->is("linnet.Linear") || node->attributes.has("storage")) continue;
    if (std::string storage = storage_of(*node); !storage.empty())
      node->attributes.set("storage", std::move(storage));
  }
}

}  // namespace linnet::passes
