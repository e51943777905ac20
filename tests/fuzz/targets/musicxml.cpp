// Plain or compressed.
#include <string_view>

#include "fuzz/checksums.h"
#include "fuzz/scores.h"
#include "fuzz/target.h"

namespace linnet::fuzz {
namespace {

void fuzz_musicxml(std::string_view bytes) { check_score_file(with_zip_checksums(bytes)); }

const Registration kRegistration("musicxml", fuzz_musicxml);

}  // namespace
}  // namespace linnet::fuzz
