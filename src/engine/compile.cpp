#include "engine/compile.h"

#include "base/buffer.h"
#include "ir/control.h"
#include "passes/passes.h"
#include "passes/precision.h"

namespace linnet {

void optimize(Graph& graph, const Backend& backend, Tiling tiling, Sums sums) {
  const FusionLimits* limits = backend.fusion_limits();
  if (limits == nullptr) return;
  passes::widen_halves(graph);
  passes::lower_quantization(graph);
  passes::simplify(graph);
  passes::raise_idioms(graph);
  passes::restate_fourier(graph);
  passes::fold_into_weights(graph);
  passes::fold_padding(graph);
  passes::choose_layout(graph);
  passes::restate_windows(graph, *limits);
  passes::simplify(graph);
  passes::merge_padding(graph);
  passes::hoist_pointwise(graph, *limits);
  passes::mark_exact(graph);
  passes::fuse(graph, *limits);
  for (Node* node : graph.nodes()) {
    if (sums == Sums::kPlain && node->region) node->attributes.set("plain_sums", int64_t{1});
  }
  if (tiling == Tiling::kOn) passes::tile(graph, *limits);
  for (const Node* node : graph.nodes()) {
    const Control* control = control_of(*node);
    if (control == nullptr) continue;
    for (const Body& body : control->bodies) {
      if (body.graph) optimize(*body.graph, backend, tiling, sums);
    }
  }
}

std::shared_ptr<const Program> compile(Graph graph, const Backend& backend, Tiling tiling,
                                       const std::function<void(const Graph&)>& on_optimized,
                                       Sums sums) {
  optimize(graph, backend, tiling, sums);
  if (on_optimized) on_optimized(graph);
  trim_heap();  // most of the imported graph is gone, and the weights are about to need the room
  std::shared_ptr<const Program> program = compile_program(std::move(graph), backend);
  trim_heap();
  return program;
}

}  // namespace linnet
