// A model as if its inputs had been declared with other sizes.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "formats/model_source.h"

namespace linnet {

class OnnxSource;

struct InputEdit {
  std::string identity;  // differs between edits that do
  // May fix or rename open sizes, and nothing else.
  std::function<void(std::vector<DeclaredPort>& inputs)> apply;
};

std::shared_ptr<const ModelSource> with_edited_inputs(std::shared_ptr<const OnnxSource> onnx,
                                                      InputEdit edit);

}  // namespace linnet
