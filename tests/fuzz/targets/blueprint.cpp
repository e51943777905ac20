// A bundle with config.json and model.safetensors.
#include <string_view>

#include "formats/blueprint/source.h"
#include "fuzz/bundle.h"
#include "fuzz/models.h"
#include "fuzz/target.h"

namespace linnet::fuzz {
namespace {

void fuzz_blueprint(std::string_view bytes) {
  const ModelPath folder = unbundle(bytes);
  const blueprint::Files files = {folder / "config.json", folder / "model.safetensors"};
  run_model(blueprint::source_of(blueprint::Blueprint::read(files)));
}

const Registration kRegistration("blueprint", fuzz_blueprint);

}  // namespace
}  // namespace linnet::fuzz
