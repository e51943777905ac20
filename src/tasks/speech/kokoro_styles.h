// Kokoro's voice files. Errors name the file.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "base/model_path.h"

namespace linnet {

// One voice: a style for each length of utterance.
class Styles {
 public:
  static constexpr size_t kWidth = 256;

  // Bare float32, a .npy array or a .pt tensor; or the voice `name` in a .npz archive.
  static Styles read(const ModelPath& file, const std::string& name = {});

  // The voices in a .npz archive such as voices-v1.0.bin, by name. None if it is another file.
  static std::vector<std::string> names_in(const ModelPath& file);

  size_t rows() const { return values_.size() / kWidth; }

  // Adds `weight` times the style for this many symbols.
  void add_to(std::span<float> style, size_t symbols, double weight) const;

 private:
  std::vector<float> values_;  // [rows, kWidth]
};

}  // namespace linnet
