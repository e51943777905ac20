#include "formats/onnx/metadata.h"

#include "formats/onnx/proto.h"
#include "formats/onnx/wire.h"

namespace linnet {

ModelMetadata read_onnx_metadata(std::string_view model) {
  const onnx::ModelProto parsed = onnx::ModelProto::parse(model);
  ModelMetadata metadata = {.producer = std::string(parsed.producer_name)};
  for (const auto& [key, value] : parsed.metadata) metadata.pairs.emplace_back(key, value);

  enum : uint8_t { kDomain = 4, kVersion = 5, kDescription = 6 };
  for (onnx::Fields field(model); field.next();) {
    if (field.number() == kDomain) metadata.domain = field.bytes();
    if (field.number() == kVersion) metadata.version = field.integer();
    if (field.number() == kDescription) metadata.description = field.bytes();
  }
  enum : uint8_t { kGraphName = 2, kGraphDescription = 10 };
  for (onnx::Fields field(parsed.graph.value_or("")); field.next();) {
    if (field.number() == kGraphName) metadata.graph_name = field.bytes();
    if (field.number() == kGraphDescription) metadata.graph_description = field.bytes();
  }
  return metadata;
}

}  // namespace linnet
