#include "engine/describe.h"

#include <map>

#include "base/error.h"
#include "engine/backends.h"
#include "engine/compile.h"
#include "formats/onnx/import.h"
#include "ir/text.h"
#include "ops/registry.h"

namespace linnet {

std::string describe_optimized(const std::filesystem::path& path, const ModelOptions& options) {
  ImportedModel imported = import_onnx(path, standard_ops());
  if (!imported.graph) {
    fail(ErrorCode::kInvalidArgument, "{}: its graph depends on {}", path.string(),
         imported.undecided);
  }
  Graph& graph = *imported.graph;
  optimize(graph, *open_backend(options.device, options.allow_fallback));

  std::map<std::string, int> applied;
  std::string refusals;
  for (const Rewrite& rewrite : graph.rewrites()) {
    if (rewrite.refusal.empty()) {
      ++applied[rewrite.rule];
    } else {
      refusals +=
          fmt::format("refused {} at {}: {}\n", rewrite.rule, rewrite.node, rewrite.refusal);
    }
  }
  std::string text = to_text(graph);
  for (const auto& [rule, count] : applied) text += fmt::format("applied {}: {}\n", rule, count);
  return text + refusals;
}

}  // namespace linnet
