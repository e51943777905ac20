#include <string_view>

#include "formats/npy.h"
#include "fuzz/models.h"
#include "fuzz/target.h"

namespace linnet::fuzz {
namespace {

void fuzz_npy(std::string_view bytes) { touch(parse_npy(bytes)); }

const Registration kRegistration("npy", fuzz_npy);

}  // namespace
}  // namespace linnet::fuzz
