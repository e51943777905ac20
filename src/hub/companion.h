#pragma once

#include <string>

namespace linnet {

// For a model from the hub, downloads the file `name` beside its others, if the repository has one.
// Once that is known, it makes no request. A local model is left alone.
void fetch_companion(const std::string& model, const std::string& name);

}  // namespace linnet
