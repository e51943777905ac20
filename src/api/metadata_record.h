#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "formats/onnx/metadata.h"
#include "linnet/metadata.h"

namespace linnet {
class ModelSource;
}

namespace linnet::api {

// Owns what a linnet_model_metadata points to. The source is read only when someone asks, since a
// model that comes from the cache has not touched it. Thread-safe.
class MetadataRecord {
 public:
  explicit MetadataRecord(std::shared_ptr<const ModelSource> source) : source_(std::move(source)) {}

  linnet_model_metadata describe();

 private:
  std::mutex mutex_;
  std::shared_ptr<const ModelSource> source_;  // null once it has been read
  ModelMetadata metadata_;
  std::vector<const char*> keys_;
  std::vector<const char*> values_;
};

}  // namespace linnet::api
