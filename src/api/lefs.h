// The files behind the handles of linnet/lef.h, for the rest of the C API.
#pragma once

#include <memory>

#include "formats/lef/reader.h"
#include "linnet/lef.h"

namespace linnet::api {

std::shared_ptr<const lef::Reader> reader_of(const linnet_lef* lef);

}  // namespace linnet::api
