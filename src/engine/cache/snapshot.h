// A model whose passes have run, without the elements of its large constants.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/model_source.h"

namespace linnet::cache {

struct Snapshot {
  std::string bytes;
  std::vector<Attribute> foreign;  // what has no form as bytes, such as strings and decision trees
  // False with any of those, or with an operator that is not in the graph's own set.
  bool suits_other_processes = true;
};

// `model` has a graph.
Snapshot take_snapshot(const ImportedModel& model);

// Reading the elements of a large constant then throws Unusable.
ImportedModel restore_snapshot(std::string_view bytes, std::span<const Attribute> foreign,
                               const OpSet& ops);

}  // namespace linnet::cache
