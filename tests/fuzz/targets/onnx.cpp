#include <string_view>

#include "formats/onnx/import.h"
#include "fuzz/models.h"
#include "fuzz/target.h"

namespace linnet::fuzz {
namespace {

void fuzz_onnx(std::string_view bytes) {
  run_model(OnnxSource::borrowing("input", bytes, nullptr));
}

const Registration kRegistration("onnx", fuzz_onnx);

}  // namespace
}  // namespace linnet::fuzz
