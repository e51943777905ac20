#pragma once

#include "linnet/extension.h"
#include "values.h"

namespace linnet::python {

// Attaches the LEFX files at `paths` with `attach`, such as linnet_engine_attach.
template <typename Target, typename Attach>
void attach_all(Target* target, Attach attach, const nb::tuple& paths) {
  for (const char* path : texts_of(paths, "an extension")) {
    Handle<linnet_extension, linnet_extension_destroy> extension;
    call([&] { return linnet_extension_load(path, extension.out()); });
    const linnet_extension* loaded = extension.get();
    call([&] { return attach(target, loaded, nullptr); });
  }
}

}  // namespace linnet::python
