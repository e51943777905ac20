// A list of notes on the first line, and then their lyrics.
#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

#include "fuzz/scores.h"
#include "fuzz/target.h"

namespace linnet::fuzz {
namespace {

void fuzz_notes(std::string_view bytes) {
  const size_t end = std::min(bytes.find('\n'), bytes.size());
  check_score(parse_notes(bytes.substr(0, end), {.lyrics = std::string(bytes.substr(end))}));
}

const Registration kRegistration("notes", fuzz_notes);

}  // namespace
}  // namespace linnet::fuzz
