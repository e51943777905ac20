// The models behind the handles of linnet/model.h, for the rest of the C API.
#pragma once

#include <memory>

#include "api/extensible.h"
#include "base/allocator.h"
#include "engine/model.h"
#include "formats/lef/provider.h"
#include "linnet/model.h"

namespace linnet::api {

struct ModelSettings {
  ModelOptions engine;
  std::shared_ptr<Allocator> allocator;  // to have in scope while loading and running
};

inline constexpr const char* kNameInMemory = "the model in memory";

// The parameters `data` and `bytes`, checked.
std::string_view bytes_argument(const void* data, size_t bytes);

std::shared_ptr<const ModelSource> packed_source(std::shared_ptr<const lef::Provider> provider);

ModelSettings model_settings(const linnet_model_options* options);

// Compiles `source`, and gives a new handle.
linnet_model* publish_model(std::shared_ptr<const ModelSource> source,
                            const ModelSettings& settings);

// It owns all that it points to.
std::shared_ptr<const linnet_port> describe_port(Port port);
// The same text, kept for ever.
const char* static_device_name(const std::string& device);

struct SharedModel {
  std::shared_ptr<const Model> model;  // with the extensions that it had when it was asked for
  std::shared_ptr<Allocator> allocator;
  std::shared_ptr<Extended<Model>> extended;
};

SharedModel model_of(const linnet_model* model);

}  // namespace linnet::api
