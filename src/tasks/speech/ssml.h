// SSML, the W3C's markup for speech. docs/ssml.md says how each element is read.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "tasks/speech/passage.h"
#include "tasks/speech/text_options.h"

namespace linnet {

struct Ssml {
  static constexpr size_t kMaxBytes = size_t{8} << 20;
  static constexpr int kMaxDepth = 100;
  static constexpr double kMaxBreakSeconds = 60;  // of all the breaks in a row

  std::vector<Passage> passages;      // their ranges point into the document as it was written
  std::vector<std::string> warnings;  // about what was ignored, each once; nothing is logged
};

// Reads a whole document, in UTF-8 or UTF-16, with or without its <speak> root. It opens no file
// and expands no entity of a DTD. Throws kInvalidArgument, naming the line and the column.
Ssml read_ssml(std::string_view document, const TextOptions& options);

}  // namespace linnet
