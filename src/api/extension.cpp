#include "linnet/extension.h"

#include "api/arguments.h"
#include "api/engines.h"
#include "api/extensible.h"
#include "api/guard.h"
#include "api/handles.h"

namespace linnet::api {
namespace {

// Owns the text that a linnet_extension_info points to.
struct Described {
  explicit Described(lefx::Attached given)
      : attached(std::move(given)),
        base(attached.extension->manifest().base.value_or(lefx::BaseModel())),
        manifest(Json::object(attached.extension->manifest().members()).text()) {}

  linnet_extension_info info() const {
    const lefx::Manifest& own = attached.extension->manifest();
    return {.name = own.name.c_str(),
            .version = own.version.c_str(),
            .base_name = base.name.c_str(),
            .base_version = base.version.c_str(),
            .base_hash = base.hash.c_str(),
            .manifest = manifest.c_str(),
            .blend = attached.blend,
            .kind = static_cast<linnet_extension_kind>(own.kind),
            .is_dependency = attached.is_given ? 0 : 1};
  }

  lefx::Attached attached;
  lefx::BaseModel base;
  std::string manifest;
};

struct ExtensionObject : Described {
  using Handle = linnet_extension;
  static constexpr std::string_view kKind = "extension";

  explicit ExtensionObject(const std::shared_ptr<const lefx::Extension>& extension)
      : Described({extension, extension->manifest().blend}) {}
};

struct ListObject {
  using Handle = linnet_extension_list;
  static constexpr std::string_view kKind = "list";

  explicit ListObject(const lefx::Attachments& attachments)
      : entries(attachments.all().begin(), attachments.all().end()) {}

  std::vector<Described> entries;
};

struct AttachCall {
  AttachCall(const linnet_extension* extension, const linnet_attach_options* options)
      : request{lookup<ExtensionObject>(extension)->attached.extension} {
    const auto given = read_options(options, linnet_attach_options LINNET_ATTACH_OPTIONS_INIT);
    if (given.blend != LINNET_EXTENSION_DEFAULT) request.blend = lefx::checked_blend(given.blend);
    libraries = array_argument(given.plugins, given.plugin_count, "plugins");
  }

  lefx::Request request;
  std::span<const char* const> libraries;
};

template <typename Handle>
void attach(const Handle* model, const AttachCall& call) {
  if (!call.libraries.empty()) {
    fail(ErrorCode::kInvalidArgument, "plug-ins process speech, so only an engine takes them");
  }
  extensible_of(model)->change(
      [&](const lefx::Attachments& now) { return now.with({&call.request, 1}); });
}

template <typename Handle>
void detach(const Handle* model, const char* name) {
  extensible_of(model)->change(
      [&](const lefx::Attachments& now) { return now.without(required(name, "name")); });
}

template <typename Handle>
void set_blend(const Handle* model, const char* name, double blend) {
  extensible_of(model)->change(
      [&](const lefx::Attachments& now) { return now.with_blend(required(name, "name"), blend); });
}

template <typename Handle>
void list_extensions(const Handle* model, linnet_extension_list** list) {
  auto& result = result_argument(list, "list");
  result = publish(std::make_shared<ListObject>(extensible_of(model)->attachments()));
}

}  // namespace
}  // namespace linnet::api

using namespace linnet;       // NOLINT(google-build-using-namespace)
using namespace linnet::api;  // NOLINT(google-build-using-namespace)

linnet_status linnet_extension_load(const char* path, linnet_extension** extension) {
  return guarded(__func__, [&] {
    auto& result = result_argument(extension, "extension");
    result = publish(
        std::make_shared<ExtensionObject>(lefx::Extension::open(text_argument(path, "path"))));
  });
}

linnet_status linnet_extension_load_memory(const void* data, size_t bytes,
                                           linnet_extension** extension) {
  return guarded(__func__, [&] {
    auto& result = result_argument(extension, "extension");
    const std::span content = array_argument(static_cast<const char*>(data), bytes, "data");
    result = publish(std::make_shared<ExtensionObject>(
        lefx::Extension::copying("the extension in memory", {content.data(), content.size()})));
  });
}

linnet_status linnet_extension_destroy(linnet_extension* extension) {
  return guarded(__func__, [&] { retire<ExtensionObject>(extension); });
}

linnet_status linnet_extension_get_info(const linnet_extension* extension,
                                        linnet_extension_info* info) {
  return guarded(__func__, [&] {
    const StructResult result(info, "info");
    result.set(lookup<ExtensionObject>(extension)->info());
  });
}

linnet_status linnet_extension_get_plugin_data(const linnet_extension* extension,
                                               const char* plugin, const void** data,
                                               size_t* bytes) {
  return guarded(__func__, [&] {
    auto& data_result = result_argument(data, "data");
    auto& bytes_result = result_argument(bytes, "bytes");
    const std::string_view found =
        lookup<ExtensionObject>(extension)->attached.extension->plugin_data(
            required(plugin, "plugin"));
    data_result = found.data();
    bytes_result = found.size();
  });
}

linnet_status linnet_extension_list_get_count(const linnet_extension_list* list, size_t* count) {
  return guarded(__func__, [&] {
    auto& result = result_argument(count, "count");
    result = lookup<ListObject>(list)->entries.size();
  });
}

linnet_status linnet_extension_list_get_info(const linnet_extension_list* list, size_t index,
                                             linnet_extension_info* info) {
  return guarded(__func__, [&] {
    const StructResult result(info, "info");
    const auto object = lookup<ListObject>(list);
    check_index(index, object->entries.size(), "extensions");
    result.set(object->entries[index].info());
  });
}

linnet_status linnet_extension_list_destroy(linnet_extension_list* list) {
  return guarded(__func__, [&] { retire<ListObject>(list); });
}

linnet_status linnet_engine_attach(linnet_engine* engine, const linnet_extension* extension,
                                   const linnet_attach_options* options) {
  return guarded(__func__, [&] {
    const std::shared_ptr<SpeechEngine> found = engine_of(engine);
    const AttachCall call(extension, options);
    std::vector<Plugin> plugins;
    plugins.reserve(call.libraries.size());
    for (const char* path : call.libraries)
      plugins.emplace_back(required(path, "a plug-in's path"));
    found->change_extensions(
        [&](const VoiceExtensions& now) { return now.with({&call.request, 1}, plugins); });
  });
}

linnet_status linnet_engine_detach(linnet_engine* engine, const char* name) {
  return guarded(__func__, [&] {
    engine_of(engine)->change_extensions(
        [&](const VoiceExtensions& now) { return now.without(required(name, "name")); });
  });
}

linnet_status linnet_engine_set_blend(linnet_engine* engine, const char* name, double blend) {
  return guarded(__func__, [&] {
    engine_of(engine)->change_extensions(
        [&](const VoiceExtensions& now) { return now.with_blend(required(name, "name"), blend); });
  });
}

linnet_status linnet_engine_list_extensions(const linnet_engine* engine,
                                            linnet_extension_list** list) {
  return guarded(__func__, [&] {
    auto& result = result_argument(list, "list");
    result = publish(std::make_shared<ListObject>(engine_of(engine)->extensions()->attachments()));
  });
}

linnet_status linnet_model_attach(linnet_model* model, const linnet_extension* extension,
                                  const linnet_attach_options* options) {
  return guarded(__func__, [&] { attach(model, {extension, options}); });
}

linnet_status linnet_model_detach(linnet_model* model, const char* name) {
  return guarded(__func__, [&] { detach(model, name); });
}

linnet_status linnet_model_set_blend(linnet_model* model, const char* name, double blend) {
  return guarded(__func__, [&] { set_blend(model, name, blend); });
}

linnet_status linnet_model_list_extensions(const linnet_model* model,
                                           linnet_extension_list** list) {
  return guarded(__func__, [&] { list_extensions(model, list); });
}

linnet_status linnet_language_model_attach(linnet_language_model* model,
                                           const linnet_extension* extension,
                                           const linnet_attach_options* options) {
  return guarded(__func__, [&] { attach(model, {extension, options}); });
}

linnet_status linnet_language_model_detach(linnet_language_model* model, const char* name) {
  return guarded(__func__, [&] { detach(model, name); });
}

linnet_status linnet_language_model_set_blend(linnet_language_model* model, const char* name,
                                              double blend) {
  return guarded(__func__, [&] { set_blend(model, name, blend); });
}

linnet_status linnet_language_model_list_extensions(const linnet_language_model* model,
                                                    linnet_extension_list** list) {
  return guarded(__func__, [&] { list_extensions(model, list); });
}
