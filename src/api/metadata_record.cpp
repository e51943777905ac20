#include "api/metadata_record.h"

#include "engine/open_source.h"
#include "formats/lef/provider.h"
#include "formats/onnx/import.h"

namespace linnet::api {
namespace {

ModelMetadata metadata_of(const ModelSource& source) {
  if (const auto packed = provider_behind(source)) {
    return {.pairs = {packed->metadata().begin(), packed->metadata().end()}};
  }
  const auto* onnx = dynamic_cast<const OnnxSource*>(&source);
  return onnx != nullptr ? read_onnx_metadata(onnx->storage().bytes) : ModelMetadata();
}

}  // namespace

linnet_model_metadata MetadataRecord::describe() {
  const std::lock_guard lock(mutex_);
  if (source_ != nullptr) {
    metadata_ = metadata_of(*source_);
    keys_.clear();
    values_.clear();
    for (const auto& [key, value] : metadata_.pairs) {
      keys_.push_back(key.c_str());
      values_.push_back(value.c_str());
    }
    source_.reset();
  }
  return {.producer = metadata_.producer.c_str(),
          .domain = metadata_.domain.c_str(),
          .description = metadata_.description.c_str(),
          .graph_name = metadata_.graph_name.c_str(),
          .graph_description = metadata_.graph_description.c_str(),
          .version = metadata_.version,
          .pair_count = keys_.size(),
          .keys = keys_.data(),
          .values = values_.data()};
}

}  // namespace linnet::api
