#include <algorithm>

#include "api/arguments.h"
#include "api/guard.h"
#include "api/handles.h"
#include "api/metadata_record.h"
#include "api/models.h"
#include "api/operators.h"
#include "api/schedulers.h"
#include "api/tensors.h"
#include "engine/devices.h"
#include "engine/open_source.h"
#include "formats/declared_shape.h"
#include "formats/lef/reader.h"
#include "formats/onnx/import.h"
#include "formats/packed_folder.h"
#include "hub/resolve.h"

namespace linnet::api {
namespace {

// Never destroyed, since its text is handed out as static.
const std::vector<DeviceInfo>& devices() {
  static const auto* const all = new std::vector<DeviceInfo>(list_devices());
  return *all;
}

linnet_port_kind kind_of(Container container) {
  if (container == Container::kNone || container == Container::kOptional) return LINNET_PORT_TENSOR;
  return container == Container::kMaps ? LINNET_PORT_MAPS : LINNET_PORT_SEQUENCE;
}

// Owns the arrays that a linnet_port points to. Moving it leaves them where they are.
class PortRecord {
 public:
  explicit PortRecord(const Port& port)
      : port_(&port), declared_(DeclaredShape::parse(port.shape)) {
    for (const DeclaredSize& size : declared_.sizes) {
      sizes_.push_back(size.fixed.value_or(-1));
      names_.push_back(size.name.c_str());
    }
  }
  PortRecord(PortRecord&&) = default;

  linnet_port describe() const {
    return {.name = port_->name.c_str(),
            .kind = kind_of(port_->container),
            .dtype = dtype_to_api(port_->dtype),
            .is_optional = is_optional(port_->container),
            .has_rank = declared_.has_rank,
            .rank = sizes_.size(),
            .shape = sizes_.data(),
            .size_names = names_.data()};
  }

 private:
  const Port* port_;
  DeclaredShape declared_;
  std::vector<int64_t> sizes_;
  std::vector<const char*> names_;
};

struct ModelObject : SharedModel {
  using Handle = linnet_model;
  static constexpr std::string_view kKind = "model";

  ModelObject(SharedModel shared, std::shared_ptr<const ModelSource> source)
      : SharedModel(std::move(shared)),
        inputs(model->inputs().begin(), model->inputs().end()),
        outputs(model->outputs().begin(), model->outputs().end()),
        metadata(std::move(source)) {}

  std::vector<PortRecord> inputs;
  std::vector<PortRecord> outputs;
  MetadataRecord metadata;
};

std::shared_ptr<const ModelSource> source_in_file(const std::filesystem::path& path) {
  if (lef::is_lef(path)) return packed_source(lef::Reader::open(path));
  return OnnxSource::from_file(path);
}

// With no owner, the bytes are copied.
std::shared_ptr<const ModelSource> source_in_memory(std::string_view bytes,
                                                    const std::shared_ptr<const void>& owner) {
  if (lef::begins_as_lef(bytes)) {
    return packed_source(owner ? lef::Reader::borrowing(kNameInMemory, {bytes, owner})
                               : lef::Reader::copying(kNameInMemory, bytes));
  }
  return owner ? OnnxSource::borrowing(kNameInMemory, bytes, owner)
               : OnnxSource::copying(kNameInMemory, bytes);
}

// Callers hold on to what they have been told of the ports.
std::shared_ptr<const Model> load_extended(const ModelPath& folder,
                                           const std::shared_ptr<const Model>& base,
                                           ModelSettings settings) {
  const AllocatorScope scope(settings.allocator);
  settings.engine.shares_with = base;
  std::shared_ptr<const Model> model = Model::load(source_in(folder), settings.engine);
  const auto are_same = [](const Port& a, const Port& b) {
    return a.name == b.name && a.dtype == b.dtype && a.shape == b.shape &&
           a.container == b.container;
  };
  if (std::ranges::equal(model->inputs(), base->inputs(), are_same) &&
      std::ranges::equal(model->outputs(), base->outputs(), are_same)) {
    return model;
  }
  fail(ErrorCode::kInvalidArgument, "{} has other inputs or outputs than its base",
       folder.string());
}

// The body of a function that loads the source that `open` returns.
template <typename Open>
linnet_status load(const char* function, const linnet_model_options* options, linnet_model** model,
                   const Open& open) {
  return guarded(function, [&] {
    auto& result = result_argument(model, "model");
    const ModelSettings settings = model_settings(options);
    const AllocatorScope scope(settings.allocator);
    result = publish_model(open(), settings);
  });
}

}  // namespace

std::string_view bytes_argument(const void* data, size_t bytes) {
  check_array(data, bytes, 1, "data");
  return {static_cast<const char*>(data), bytes};
}

std::shared_ptr<const ModelSource> packed_source(std::shared_ptr<const lef::Provider> provider) {
  return source_in(folder_of(std::move(provider)));
}

const char* static_device_name(const std::string& device) {
  static const auto* const names = new std::vector<std::string>(device_names());
  return std::ranges::find(*names, device)->c_str();
}

ModelSettings model_settings(const linnet_model_options* options) {
  const auto given = read_options(options, LINNET_MODEL_OPTIONS_INIT);
  ModelSettings settings = {.allocator = allocator_of(given.allocator)};
  if (given.device != nullptr) settings.engine.device = given.device;
  settings.engine.allow_fallback = !given.no_fallback;
  settings.engine.threads = given.threads;
  settings.engine.ops = ops_of(given.operators);
  settings.engine.scheduler = scheduler_of(given.scheduler);
  settings.engine.max_weight_bytes =
      static_cast<int64_t>(std::min<uint64_t>(given.max_weight_bytes, INT64_MAX));
  settings.engine.uses_cache = (given.flags & LINNET_MODEL_NO_CACHE) == 0;
  if ((given.flags & LINNET_MODEL_F16) != 0) settings.engine.precision = DType::kF16;
  if ((given.flags & LINNET_MODEL_BF16) != 0) settings.engine.precision = DType::kBF16;
  if ((given.flags & LINNET_MODEL_F16) != 0 && (given.flags & LINNET_MODEL_BF16) != 0)
    fail(ErrorCode::kInvalidArgument, "'options' has the flags of both f16 and bf16; choose one");
  if (given.flags > (LINNET_MODEL_NO_CACHE | LINNET_MODEL_F16 | LINNET_MODEL_BF16)) {
    fail(ErrorCode::kNotImplemented, "'options' has flags that this version does not know");
  }
  if (given.scheduler != nullptr && given.threads != 0) {
    fail(ErrorCode::kInvalidArgument, "'options' has both 'threads' and a 'scheduler'; choose one");
  }
  return settings;
}

linnet_model* publish_model(std::shared_ptr<const ModelSource> source,
                            const ModelSettings& settings) {
  const AllocatorScope scope(settings.allocator);
  lefx::Attachments none(source->name(), provider_behind(*source));
  const std::shared_ptr<const Model> base = Model::load(source, settings.engine);
  auto extended = std::make_shared<Extended<Model>>(
      base, std::move(none), [base, settings](std::shared_ptr<const lef::Provider> parts) {
        return load_extended(folder_of(std::move(parts)), base, settings);
      });
  return publish(std::make_shared<ModelObject>(SharedModel{base, settings.allocator, extended},
                                               std::move(source)));
}

std::shared_ptr<const linnet_port> describe_port(Port port) {
  struct Owner {
    explicit Owner(Port given) : port(std::move(given)) {}

    Port port;
    PortRecord record{port};
    linnet_port described = record.describe();
  };
  const auto owner = std::make_shared<Owner>(std::move(port));
  return {owner, &owner->described};
}

SharedModel model_of(const linnet_model* model) {
  const auto object = lookup<ModelObject>(model);
  return {object->extended->current(), object->allocator, object->extended};
}

std::shared_ptr<Extensible> extensible_of(const linnet_model* model) {
  return lookup<ModelObject>(model)->extended;
}

}  // namespace linnet::api

using namespace linnet;       // NOLINT(google-build-using-namespace)
using namespace linnet::api;  // NOLINT(google-build-using-namespace)

linnet_status linnet_device_count(size_t* count) {
  return guarded(__func__, [&] {
    auto& result = result_argument(count, "count");
    result = devices().size();
  });
}

linnet_status linnet_device_get_info(size_t index, linnet_device_info* info) {
  return guarded(__func__, [&] {
    const StructResult result(info, "info");
    check_index(index, devices().size(), "devices");
    const DeviceInfo& device = devices()[index];
    result.set({.name = device.name.c_str(),
                .detail = device.detail.c_str(),
                .is_available = device.available});
  });
}

linnet_status linnet_model_load_file(const char* path, const linnet_model_options* options,
                                     linnet_model** model) {
  return load(__func__, options, model,
              [&] { return source_in_file(text_argument(path, "path")); });
}

linnet_status linnet_model_load(const char* name, const linnet_model_options* options,
                                linnet_model** model) {
  return load(__func__, options, model,
              [&] { return open_source(resolve_model(required(name, "name"))); });
}

linnet_status linnet_model_load_memory(const void* data, size_t bytes,
                                       const linnet_model_options* options, linnet_model** model) {
  return load(__func__, options, model,
              [&] { return source_in_memory(bytes_argument(data, bytes), nullptr); });
}

linnet_status linnet_model_load_borrowed(const void* data, size_t bytes, void* user,
                                         linnet_release_callback release,
                                         const linnet_model_options* options,
                                         linnet_model** model) {
  std::shared_ptr<UserData> owner;
  const linnet_status status = load(__func__, options, model, [&] {
    owner = std::make_shared<UserData>(user);
    return source_in_memory(bytes_argument(data, bytes), owner);
  });
  if (status == LINNET_OK) owner->adopt(release);
  return status;
}

linnet_status linnet_model_destroy(linnet_model* model) {
  return guarded(__func__, [&] { retire<ModelObject>(model); });
}

linnet_status linnet_model_get_info(const linnet_model* model, linnet_model_info* info) {
  return guarded(__func__, [&] {
    const StructResult result(info, "info");
    const std::shared_ptr<const Model> loaded = lookup<ModelObject>(model)->model;
    result.set({.name = loaded->name().c_str(),
                .device = loaded->device().c_str(),
                .threads = loaded->threads(),
                .input_count = loaded->inputs().size(),
                .output_count = loaded->outputs().size()});
  });
}

linnet_status linnet_model_get_metadata(const linnet_model* model,
                                        linnet_model_metadata* metadata) {
  return guarded(__func__, [&] {
    const StructResult result(metadata, "metadata");
    result.set(lookup<ModelObject>(model)->metadata.describe());
  });
}

linnet_status linnet_model_get_input(const linnet_model* model, size_t index, linnet_port* port) {
  return guarded(__func__, [&] {
    const StructResult result(port, "port");
    const auto object = lookup<ModelObject>(model);
    check_index(index, object->inputs.size(), "inputs");
    result.set(object->inputs[index].describe());
  });
}

linnet_status linnet_model_get_output(const linnet_model* model, size_t index, linnet_port* port) {
  return guarded(__func__, [&] {
    const StructResult result(port, "port");
    const auto object = lookup<ModelObject>(model);
    check_index(index, object->outputs.size(), "outputs");
    result.set(object->outputs[index].describe());
  });
}
