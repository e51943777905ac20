#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "formats/model_source.h"

namespace linnet {

// What the inputs and outputs of an ONNX decoder are for, by the names that exporters give them.
struct DecoderPorts {
  enum class Role : uint8_t { kTokens, kMask, kPositions, kUsesCache, kLogitsToKeep };

  struct Input {
    DeclaredPort port;
    Role role = Role::kTokens;
  };

  // Keys or values: an input with those of the past, and an output with the new ones after them.
  struct Past {
    DeclaredPort port;
    size_t present = 0;  // among the outputs
    Shape shape;         // for a batch of one, with 0 positions
    size_t time_axis = 0;
  };

  // `head_depth` is for a file that leaves it open. Throws if the model is no causal decoder.
  static DecoderPorts read(const ImportedModel& declared, std::optional<int64_t> head_depth);

  bool has(Role role) const;

  std::vector<Input> inputs;
  std::vector<Past> pasts;
  size_t logits = 0;  // among the outputs
  bool takes_one_token = false;
  // That branch serves an empty cache too, so the other's weights need not be kept.
  bool takes_cache_branch = true;
};

}  // namespace linnet
