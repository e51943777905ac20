// Packed models. See linnet/lef.h.
#ifndef LINNET_CPP_LEF_HPP
#define LINNET_CPP_LEF_HPP

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "linnet/cpp/base.hpp"
#include "linnet/cpp/model.hpp"
#include "linnet/lef.h"

namespace linnet {
inline namespace v1 {

class Lef : public Handle<linnet_lef, linnet_lef_destroy> {
 public:
  using Handle::Handle;

  // Fills all of the buffer, or throws.
  using Read = std::function<void(uint64_t offset, void* buffer, size_t bytes)>;

  static Lef open(const std::string& path) {
    return Lef(detail::result_of<linnet_lef*>(linnet_lef_open, path.c_str()));
  }
  static Lef open_memory(const void* data, size_t bytes) {
    return Lef(detail::result_of<linnet_lef*>(linnet_lef_open_memory, data, bytes));
  }

  // It holds `owner` for as long as the bytes are needed.
  static Lef open_borrowed(const void* data, size_t bytes, std::shared_ptr<const void> owner) {
    using Owner = std::shared_ptr<const void>;
    auto user = std::make_unique<Owner>(std::move(owner));
    Lef lef(detail::result_of<linnet_lef*>(linnet_lef_open_borrowed, data, bytes, user.get(),
                                           detail::delete_user<Owner>));
    std::ignore = user.release();
    return lef;
  }

  static Lef open_stream(uint64_t size, Read read, int64_t prefetch_bytes = 0) {
    const auto call = [](uint64_t offset, void* buffer, size_t bytes, void* user) {
      return detail::shielded([&] { (*static_cast<Read*>(user))(offset, buffer, bytes); });
    };
    linnet_lef_stream_options options = LINNET_LEF_STREAM_OPTIONS_INIT;
    options.prefetch_bytes = prefetch_bytes;
    auto user = std::make_unique<Read>(std::move(read));
    Lef lef(detail::result_of<linnet_lef*>(linnet_lef_open_stream, size, call, user.get(),
                                           detail::delete_user<Read>, &options));
    std::ignore = user.release();
    return lef;
  }

  linnet_lef_info info() const {
    return detail::struct_of<linnet_lef_info>(linnet_lef_get_info, get());
  }

  std::map<std::string, std::string> metadata() const {
    std::map<std::string, std::string> all;
    for (size_t index = 0, count = info().metadata_count; index < count; ++index) {
      const char* key = nullptr;
      const char* value = nullptr;
      check(linnet_lef_get_metadata(get(), index, &key, &value));
      all.emplace(key, value);
    }
    return all;
  }

  // Valid for as long as this is.
  std::optional<std::string_view> file(const std::string& name) const {
    const void* content = nullptr;
    size_t size = 0;
    check(linnet_lef_read_file(get(), name.c_str(), &content, &size));
    if (content == nullptr) return std::nullopt;
    return std::string_view(static_cast<const char*>(content), size);
  }

  void verify() const { check(linnet_lef_verify(get())); }

  Model load_model(const ModelOptions& options = {}) const {
    return Model::made_by(linnet_model_load_lef, get(), &options);
  }
};

}  // namespace v1
}  // namespace linnet

#endif  // LINNET_CPP_LEF_HPP
