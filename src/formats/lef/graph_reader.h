// Builds a graph from its canonical form, which graph_writer.cpp makes and docs/lef.md defines.
#pragma once

#include <functional>
#include <string_view>

#include "formats/input_edit.h"

namespace linnet::lef {

inline constexpr size_t kMaxGraphBytes = size_t{1} << 27;

using FindTensor = std::function<std::optional<Constant>(std::string_view name)>;

// Trusts nothing: each node goes through its shape rule again. Errors do not name the file.
ImportedModel read_graph(std::string_view json, const FindTensor& find_tensor,
                         const ImportRequest& request, const InputEdit& edit = {});

}  // namespace linnet::lef
