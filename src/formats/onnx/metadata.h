#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace linnet {

// What a model says of itself. None of it changes what it computes.
struct ModelMetadata {
  std::string producer;
  std::string domain;
  std::string description;
  std::string graph_name;
  std::string graph_description;
  int64_t version = 0;
  std::vector<std::pair<std::string, std::string>> pairs;
};

ModelMetadata read_onnx_metadata(std::string_view model);

}  // namespace linnet
