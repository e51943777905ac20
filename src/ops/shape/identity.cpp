#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

Values expand(Builder& /*builder*/, const SourceNode& source) {
  return {required_input(source, 0)};
}

}  // namespace

void define_identity(OpSet& ops) {
  ops.add({
      .name = "Identity",
      .profile = reshape_profile("Passes its input on."),
      .expand = expand,
      .takes_containers = true,
  });
}

}  // namespace linnet::ops
