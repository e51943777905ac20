#pragma once

#include <optional>
#include <string>

namespace linnet::vision {

// Each is a model's name, as ModelBundle takes it.
struct OcrFiles {
  // Finds those that are not given in `place`: a folder, owner/name or owner/name:folder. They are
  // the ONNX or LEF files with "det" and "rec" in their paths.
  void complete_from(const std::string& place);

  std::optional<std::string> detector;
  std::optional<std::string> recognizer;
  std::optional<std::string> alphabet;
  std::optional<std::string> spare_alphabet;  // a file that was found, for a recogniser with none
};

}  // namespace linnet::vision
