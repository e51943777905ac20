// The lists behind the handles of linnet/sequence.h, for the rest of the C API.
#pragma once

#include <string_view>

#include "engine/model.h"
#include "linnet/sequence.h"

namespace linnet::api {

// As the engine takes it for `port`.
Tensor sequence_for(const Port& port, const linnet_sequence* sequence);

// Copies the elements too, from the allocator in scope.
linnet_sequence* new_sequence_copy(const Sequence& sequence);

}  // namespace linnet::api
