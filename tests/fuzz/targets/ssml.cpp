#include <string_view>

#include "fuzz/passages.h"
#include "fuzz/target.h"
#include "tasks/speech/ssml.h"

namespace linnet::fuzz {
namespace {

void fuzz_ssml(std::string_view bytes) {
  const Ssml ssml = read_ssml(bytes, {.language = "en-us"});
  for (const Passage& passage : ssml.passages) check_passage(passage);
}

const Registration kRegistration("ssml", fuzz_ssml);

}  // namespace
}  // namespace linnet::fuzz
