#include "engine/describe.h"

#include <map>

#include "base/error.h"
#include "engine/backends.h"
#include "engine/compile.h"
#include "engine/open_source.h"
#include "formats/model_source.h"
#include "ir/text.h"
#include "ops/registry.h"

namespace linnet {

Optimization describe_optimization(const ModelSource& source, const ModelOptions& options) {
  ImportedModel imported = source.import({options.ops ? *options.ops : standard_ops()});
  if (!imported.graph) {
    fail(ErrorCode::kInvalidArgument, "{}: its graph depends on {}", source.name(),
         imported.undecided);
  }
  Graph& graph = *imported.graph;
  Optimization result = {.text_before = to_text(graph), .nodes_before = graph.nodes().size()};
  optimize(graph, *open_backend(options));
  result.text_after = to_text(graph);
  result.nodes_after = graph.nodes().size();
  result.rewrites = graph.rewrites();
  return result;
}

std::string describe_optimized(const std::filesystem::path& path, const ModelOptions& options) {
  const Optimization optimization = describe_optimization(*open_source(path), options);
  std::map<std::string, int> applied;
  std::string refusals;
  for (const Rewrite& rewrite : optimization.rewrites) {
    if (rewrite.refusal.empty()) {
      ++applied[rewrite.rule];
    } else {
      refusals +=
          fmt::format("refused {} at {}: {}\n", rewrite.rule, rewrite.node, rewrite.refusal);
    }
  }
  std::string text = optimization.text_after;
  for (const auto& [rule, count] : applied) text += fmt::format("applied {}: {}\n", rule, count);
  return text + refusals;
}

}  // namespace linnet
