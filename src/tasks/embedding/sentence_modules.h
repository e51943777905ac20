// What sentence-transformers does after the encoder, as a folder's modules.json lists it.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

namespace linnet {

class ModelPath;

enum class Pooling : uint8_t { kCls, kMax, kMean, kMeanBySqrt, kWeightedMean, kLastToken };

Pooling pooling_named(std::string_view name);  // as sentence-transformers spells it

// To a length of 1, unless it is 0.
void normalize(std::vector<float>& vector);

struct SentenceModules {
  // Without modules.json there is only the mean.
  static SentenceModules read(const ModelPath& folder);

  // From one text's `states`, [tokens, width], which start with those of a prompt.
  std::vector<float> apply(std::span<const float> states, size_t width, size_t prompt_tokens) const;

  std::vector<Pooling> poolings = {Pooling::kMean};  // their results are joined
  bool pools_prompt = true;
  std::vector<std::function<void(std::vector<float>&)>> steps;
};

}  // namespace linnet
