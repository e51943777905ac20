#pragma once

#include <string>

#include "base/json.h"
#include "engine/explain.h"

namespace linnet::cli {

// Unless `in_full`, like rewrites share a row, and long lists are cut short. No node is left out.
std::string explanation_text(const Explanation& explanation, bool in_full);

Json explanation_json(const Explanation& explanation);

// The graph that runs, in Graphviz's language.
std::string explanation_dot(const Explanation& explanation);

}  // namespace linnet::cli
