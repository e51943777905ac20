// From a variant, an adapter or a recipe alone to one LEFX file. See docs/lefx.md.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "formats/lefx/difference.h"
#include "tasks/packing/extension_recipe.h"
#include "tasks/packing/pack.h"

namespace linnet::packing {

struct ExtensionOptions {
  std::optional<std::string> base;  // a LEF file, which only an extension without a model may lack
  ExtensionRecipe recipe;
  int64_t rank = 0;   // of low-rank deltas; 0 for none
  std::string delta;  // "int8" or "int4" for quantised ones
};

struct ExtensionReport {
  lefx::Manifest manifest;
  lef::Writer::Result file;
  uint64_t base_bytes = 0;
  size_t base_tensors = 0;
  lefx::Loss loss;
};

// `variant.model` may be empty. Otherwise it is packed in memory as `variant` says, and compared
// with the base. The file at `variant.output` appears whole or not at all.
ExtensionReport pack_extension(const PackOptions& variant, const ExtensionOptions& options);

}  // namespace linnet::packing
