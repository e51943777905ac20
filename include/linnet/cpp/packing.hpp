// Makes LEF files. See linnet/packing.h.
#ifndef LINNET_CPP_PACKING_HPP
#define LINNET_CPP_PACKING_HPP

#include <string>

#include "linnet/cpp/base.hpp"
#include "linnet/packing.h"

namespace linnet {
inline namespace v1 {

// The C struct, with its defaults filled in.
struct PackOptions : linnet_pack_options {
  PackOptions() : linnet_pack_options LINNET_PACK_OPTIONS_INIT {}
};

inline linnet_pack_report pack(const std::string& name, const std::string& path,
                               const PackOptions& options = {}) {
  return detail::struct_of<linnet_pack_report>(linnet_pack, name.c_str(), path.c_str(), &options);
}

}  // namespace v1
}  // namespace linnet

#endif  // LINNET_CPP_PACKING_HPP
