// A language model's blueprint, as graphs that write text.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "formats/blueprint/blueprint.h"
#include "formats/model_source.h"

namespace linnet::blueprint {

// A blueprint computes all T positions at once. Where each of its nodes can take a few at a time,
// the decoder does that, with a cache for each SDPA node. What depends on the prompt of an
// encoder-decoder model alone is a graph of its own, which runs once.
struct Decoding {
  struct Cache {
    int64_t heads = 0;
    int64_t depth = 0;
  };

  // `storage` is that of linnet.Linear, or empty. Errors name the file.
  static Decoding plan(const Blueprint& blueprint, const std::string& storage, bool all_logits);

  // Takes the prompt, int64 [longest_prompt]. Null for a causal model.
  std::shared_ptr<const ModelSource> encoder;

  // Gives logits. Its inputs are, in order:
  // - if `obstacle` is empty, the new tokens, int64 [length]; `past`, whose shape, [past, 0], tells
  //   how many came before; and the caches, each float32 [2, heads, capacity, depth];
  // - otherwise all tokens with their padding, int64 [positions], for which it gives all logits;
  // - and then the encoder's outputs.
  std::shared_ptr<const ModelSource> decoder;

  std::string obstacle;  // the node that cannot take a token at a time, if there is one
  std::vector<Cache> caches;
  int64_t longest_prompt = 0;
  int64_t positions = 0;
  int64_t vocabulary = 0;
  std::vector<std::string> zeroed_inputs;  // those that no convention fills
};

}  // namespace linnet::blueprint
