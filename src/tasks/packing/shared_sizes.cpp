#include "tasks/packing/shared_sizes.h"

#include <set>

#include "base/error.h"
#include "formats/input_edit.h"
#include "formats/lef/source.h"
#include "ir/control.h"

namespace linnet::packing {
namespace {

bool has_shared_name(const std::vector<DeclaredPort>& inputs) {
  std::set<std::string_view> names;
  for (const DeclaredPort& input : inputs) {
    for (const DeclaredSize& size : input.shape.sizes) {
      if (!size.name.empty() && !names.insert(size.name).second) return true;
    }
  }
  return false;
}

void drop_names(std::vector<DeclaredPort>& inputs) {
  for (DeclaredPort& input : inputs) {
    for (DeclaredSize& size : input.shape.sizes) size.name.clear();
  }
}

// Each node's operator, and how many sizes it measures.
using Work = std::multiset<std::pair<const OpDef*, size_t>>;

Work work_of(const Graph& graph) {
  Work work;
  for (const Node* node : graph.nodes()) {
    work.emplace(node->op, node->measured.size());
    const Control* control = control_of(*node);
    if (control == nullptr) continue;
    for (const Body& body : control->bodies) {
      if (body.graph) work.merge(work_of(*body.graph));
    }
  }
  return work;
}

// Of the package's graph, as a run with equal sizes has it once it is simplified.
Work work_of(Package package) {
  ImportedModel model = package.import(*lef::source_of(package.provider()));
  package.set_graph(model);
  return work_of(model.graph.value());
}

}  // namespace

void untie_sizes(Package& package, const std::shared_ptr<const OnnxSource>& source,
                 const ImportedModel& tied) {
  if (!has_shared_name(tied.inputs)) return;
  ImportedModel apart;
  try {
    apart = package.import(*with_edited_inputs(source, {"sizes apart", drop_names}));
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kOutOfMemory || error.code() == ErrorCode::kIo) throw;
    return;  // the source too runs only if they are equal
  }
  apart.inputs = tied.inputs;  // whose names tie the symbols again as the graph is read
  Package untied = package;
  if (untied.set_graph(apart) && work_of(untied) == work_of(package)) package = std::move(untied);
}

}  // namespace linnet::packing
