// LEFX files. See linnet/extension.h.
#ifndef LINNET_CPP_EXTENSION_HPP
#define LINNET_CPP_EXTENSION_HPP

#include <string>
#include <string_view>

#include "linnet/cpp/base.hpp"
#include "linnet/extension.h"

namespace linnet {
inline namespace v1 {

// The C struct, with its defaults filled in.
struct AttachOptions : linnet_attach_options {
  AttachOptions() : linnet_attach_options LINNET_ATTACH_OPTIONS_INIT {}
};

class Extension : public Handle<linnet_extension, linnet_extension_destroy> {
 public:
  using Handle::Handle;

  static Extension load(const std::string& path) {
    return Extension(detail::result_of<linnet_extension*>(linnet_extension_load, path.c_str()));
  }
  static Extension load_memory(const void* data, size_t bytes) {
    return Extension(
        detail::result_of<linnet_extension*>(linnet_extension_load_memory, data, bytes));
  }

  // What these two give is valid while this is.
  linnet_extension_info info() const {
    return detail::struct_of<linnet_extension_info>(linnet_extension_get_info, get());
  }
  std::string_view plugin_data(const std::string& plugin) const {
    const void* data = nullptr;
    size_t bytes = 0;
    check(linnet_extension_get_plugin_data(get(), plugin.c_str(), &data, &bytes));
    return {static_cast<const char*>(data), bytes};
  }
};

class ExtensionList : public Handle<linnet_extension_list, linnet_extension_list_destroy> {
 public:
  using Handle::Handle;

  size_t size() const { return detail::result_of<size_t>(linnet_extension_list_get_count, get()); }

  // Its text is valid while this is.
  linnet_extension_info operator[](size_t index) const {
    return detail::struct_of<linnet_extension_info>(linnet_extension_list_get_info, get(), index);
  }
};

namespace detail {

// The methods of a class whose C type has these four functions.
template <typename Self, auto kAttach, auto kDetach, auto kSetBlend, auto kList>
class Extensible {
 public:
  void attach(const Extension& extension, const AttachOptions& options = {}) const {
    check(kAttach(handle(), extension.get(), &options));
  }
  void detach(const std::string& name) const { check(kDetach(handle(), name.c_str())); }
  void set_blend(const std::string& name, double blend) const {
    check(kSetBlend(handle(), name.c_str(), blend));
  }
  ExtensionList extensions() const {
    return ExtensionList(result_of<linnet_extension_list*>(kList, handle()));
  }

 private:
  friend Self;
  Extensible() = default;

  auto* handle() const { return static_cast<const Self*>(this)->get(); }
};

}  // namespace detail
}  // namespace v1
}  // namespace linnet

#endif  // LINNET_CPP_EXTENSION_HPP
