// The custom operators and attributes of linnet/graph.h, for the rest of the C API.
#pragma once

#include <memory>
#include <string>

#include "ir/op_def.h"
#include "linnet/graph.h"

namespace linnet::api {

// As they are now. Null gives the standard ones.
std::shared_ptr<const OpSet> ops_of(const linnet_operators* operators);

// "Conv", or "com.example.Swish". `domain` may be null.
std::string qualified_name(const char* domain, std::string_view name);

// A copy that outlives the tensor.
Constant constant_from_api(const linnet_tensor* tensor);

// A copy of one of any kind but a graph. Errors do not name it.
Attribute attribute_from_api(const linnet_attribute& attribute);

}  // namespace linnet::api
