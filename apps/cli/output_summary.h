// What `linnet run` says of a model's outputs.
#pragma once

#include <span>
#include <string>

#include "base/json.h"
#include "engine/model.h"

namespace linnet::cli {

std::string summary_text(std::span<const Port> ports, std::span<const TensorView> outputs);
Json summary_json(const Model& model, std::span<const TensorView> outputs);

}  // namespace linnet::cli
