// A Hugging Face model: config.json and safetensors, from which a short builder makes a graph.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

namespace linnet {

class ModelSource;

struct CheckpointOptions {
  // As Linear's attribute: "f32", "f16", "bf16", "int8" or "int4". Empty keeps the file's type.
  std::string storage;
  bool has_cache = false;
  bool only_last_logits = false;
};

struct DecoderSizes {
  int64_t layers = 0;
  int64_t width = 0;
  int64_t heads = 0;
  int64_t key_heads = 0;
  int64_t head_depth = 0;
  int64_t vocabulary = 0;
  int64_t context = 0;
};

// The graph takes `input_ids`, int64 [batch, length], and gives `logits`.
//
// With a cache the batch is 1, and there are two more inputs. `cache` is float32 [2 * layers,
// key heads, capacity, head depth], and each run writes its keys and values into it. `past` has no
// elements: its shape, [past, 0], tells how many positions earlier runs have written.
struct Checkpoint {
  // Errors name the file. The tensors are checked when the source is imported.
  static Checkpoint open(const std::filesystem::path& folder,
                         const CheckpointOptions& options = {});

  std::shared_ptr<const ModelSource> source;
  DecoderSizes sizes;
};

}  // namespace linnet
