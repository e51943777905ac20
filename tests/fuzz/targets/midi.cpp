#include <string_view>

#include "fuzz/scores.h"
#include "fuzz/target.h"

namespace linnet::fuzz {
namespace {

void fuzz_midi(std::string_view bytes) { check_score_file(bytes); }

const Registration kRegistration("midi", fuzz_midi);

}  // namespace
}  // namespace linnet::fuzz
