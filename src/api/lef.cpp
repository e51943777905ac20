#include <algorithm>
#include <mutex>

#include "api/arguments.h"
#include "api/guard.h"
#include "api/handles.h"
#include "api/lefs.h"
#include "api/models.h"

namespace linnet::api {
namespace {

constexpr const char* kNameOfStream = "the streamed model";

struct LefObject {
  using Handle = linnet_lef;
  static constexpr std::string_view kKind = "lef";

  explicit LefObject(std::shared_ptr<const lef::Reader> opened)
      : reader(std::move(opened)), hash(reader->hash().to_string()) {}

  // Null if there is none. It is kept, since the caller is given a pointer into it.
  const lef::Bytes* file(std::string_view name) {
    std::unique_lock lock(mutex);
    if (const auto kept = files.find(name); kept != files.end()) return &kept->second;
    lock.unlock();
    const std::optional<lef::Bytes> content = reader->file(name);
    lock.lock();
    return content ? &files.emplace(name, *content).first->second : nullptr;
  }

  const std::shared_ptr<const lef::Reader> reader;
  const std::string hash;
  std::mutex mutex;
  std::map<std::string, lef::Bytes, std::less<>> files;
};

// The body of a function that opens the reader that `make` returns.
template <typename Make>
linnet_status open_with(const char* function, linnet_lef** handle, const Make& make) {
  return guarded(function, [&] {
    auto& result = result_argument(handle, "lef");
    result = publish(std::make_shared<LefObject>(make()));
  });
}

}  // namespace

std::shared_ptr<const lef::Reader> reader_of(const linnet_lef* lef) {
  return lookup<LefObject>(lef)->reader;
}

}  // namespace linnet::api

using namespace linnet;       // NOLINT(google-build-using-namespace)
using namespace linnet::api;  // NOLINT(google-build-using-namespace)

linnet_status linnet_lef_open(const char* path, linnet_lef** lef) {
  return open_with(__func__, lef, [&] { return lef::Reader::open(text_argument(path, "path")); });
}

linnet_status linnet_lef_open_memory(const void* data, size_t bytes, linnet_lef** lef) {
  return open_with(__func__, lef, [&] {
    return lef::Reader::copying(kNameInMemory, bytes_argument(data, bytes));
  });
}

linnet_status linnet_lef_open_borrowed(const void* data, size_t bytes, void* user,
                                       linnet_release_callback release, linnet_lef** lef) {
  std::shared_ptr<UserData> owner;
  const linnet_status status = open_with(__func__, lef, [&] {
    owner = std::make_shared<UserData>(user);
    return lef::Reader::borrowing(kNameInMemory, {bytes_argument(data, bytes), owner});
  });
  if (status == LINNET_OK) owner->adopt(release);
  return status;
}

linnet_status linnet_lef_open_stream(uint64_t size, linnet_read_callback callback, void* user,
                                     linnet_release_callback release,
                                     const linnet_lef_stream_options* options, linnet_lef** lef) {
  std::shared_ptr<UserData> owner;
  const linnet_status status = open_with(__func__, lef, [&] {
    required(callback, "callback");
    const auto given = read_options(options, LINNET_LEF_STREAM_OPTIONS_INIT);
    owner = std::make_shared<UserData>(user);
    lef::Stream stream = {size, [callback, owner](uint64_t offset, std::span<std::byte> target) {
                            call_back("the read callback", callback, offset, target.data(),
                                      target.size(), owner->get());
                          }};
    if (given.prefetch_bytes != 0)
      stream.prefetch_bytes = std::max<int64_t>(given.prefetch_bytes, 0);
    return lef::Reader::streaming(kNameOfStream, std::move(stream));
  });
  if (status == LINNET_OK) owner->adopt(release);
  return status;
}

linnet_status linnet_lef_destroy(linnet_lef* lef) {
  return guarded(__func__, [&] { retire<LefObject>(lef); });
}

linnet_status linnet_lef_get_info(const linnet_lef* lef, linnet_lef_info* info) {
  return guarded(__func__, [&] {
    const StructResult result(info, "info");
    const auto object = lookup<LefObject>(lef);
    const lef::Header& header = object->reader->header();
    result.set({.hash = object->hash.c_str(),
                .major_version = header.major_version,
                .minor_version = header.minor_version,
                .timestamp = header.timestamp,
                .bytes = header.file_size(),
                .tensor_count = object->reader->tensor_names().size(),
                .metadata_count = object->reader->metadata().size()});
  });
}

linnet_status linnet_lef_get_metadata(const linnet_lef* lef, size_t index, const char** key,
                                      const char** value) {
  return guarded(__func__, [&] {
    auto& key_result = result_argument(key, "key");
    auto& value_result = result_argument(value, "value");
    const auto reader = reader_of(lef);
    check_index(index, reader->metadata().size(), "metadata");
    const auto pair = std::next(reader->metadata().begin(), static_cast<std::ptrdiff_t>(index));
    key_result = pair->first.c_str();
    value_result = pair->second.c_str();
  });
}

linnet_status linnet_lef_find_metadata(const linnet_lef* lef, const char* name,
                                       const char** value) {
  return guarded(__func__, [&] {
    auto& result = result_argument(value, "value");
    const auto reader = reader_of(lef);
    const auto pair = reader->metadata().find(text_argument(name, "name"));
    if (pair != reader->metadata().end()) result = pair->second.c_str();
  });
}

linnet_status linnet_lef_read_file(const linnet_lef* lef, const char* name, const void** content,
                                   size_t* size) {
  return guarded(__func__, [&] {
    auto& content_result = result_argument(content, "content");
    auto& size_result = result_argument(size, "size");
    const auto object = lookup<LefObject>(lef);
    if (const lef::Bytes* file = object->file(text_argument(name, "name"))) {
      content_result = file->view.data();
      size_result = file->size();
    }
  });
}

linnet_status linnet_lef_verify(const linnet_lef* lef) {
  return guarded(__func__, [&] { reader_of(lef)->verify(); });
}

linnet_status linnet_model_load_lef(const linnet_lef* lef, const linnet_model_options* options,
                                    linnet_model** model) {
  return guarded(__func__, [&] {
    auto& result = result_argument(model, "model");
    result = publish_model(packed_source(reader_of(lef)), model_settings(options));
  });
}
