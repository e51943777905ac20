// The functions of the module for web pages, which bindings/js/espeak calls.
#include <emscripten/emscripten.h>

#include <string>

#include "clauses.h"
#include "ending.h"

namespace {

std::string answer;  // valid until the next call

}  // namespace

// Gives what went wrong, or "".
extern "C" EMSCRIPTEN_KEEPALIVE const char* start(const char* voice) {
  answer = linnet_espeak::start("/data", voice);
  return answer.c_str();
}

// Gives a line for each clause, as linnet_phonemes_append takes them, or null.
extern "C" EMSCRIPTEN_KEEPALIVE const char* phonemize(const char* text) {
  const auto clauses = linnet_espeak::read_clauses(text, nullptr);
  if (!clauses) return nullptr;
  answer.clear();
  for (const auto& [ending, phonemes] : *clauses) {
    answer += phonemes;
    if (ending == linnet_espeak::kOtherPause) {
      answer += ',';  // voices have no symbol for an ellipsis and its like
    } else if (ending != linnet_espeak::kOtherSentenceEnd && ending != linnet_espeak::kNoEnding) {
      answer += ending;
    }
    answer += '\n';
  }
  return answer.c_str();
}
