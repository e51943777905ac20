// A bundle with model.safetensors, or with shards and their index.
#include <string_view>

#include "formats/safetensors.h"
#include "fuzz/bundle.h"
#include "fuzz/models.h"
#include "fuzz/target.h"

namespace linnet::fuzz {
namespace {

void fuzz_safetensors(std::string_view bytes) {
  for (const auto& [name, constant] : read_safetensors_folder(unbundle(bytes))) {
    touch(constant.load());
  }
}

const Registration kRegistration("safetensors", fuzz_safetensors);

}  // namespace
}  // namespace linnet::fuzz
