#include "tasks/speech/own_phonemizer.h"

#include <algorithm>
#include <utility>

#include "base/unicode.h"

namespace linnet {
namespace {

constexpr std::u32string_view kSentenceMarks = U".?!";
constexpr std::u32string_view kPauseMarks = U",:;";

Clause clause_of(std::u32string_view line) {
  while (!line.empty() && is_space(line.front())) line.remove_prefix(1);
  while (!line.empty() && is_space(line.back())) line.remove_suffix(1);
  Clause clause;
  if (line.empty()) return clause;
  clause.ends_sentence = kSentenceMarks.find(line.back()) != std::u32string_view::npos;
  if (clause.ends_sentence || kPauseMarks.find(line.back()) != std::u32string_view::npos) {
    clause.mark = static_cast<char>(line.back());
    line.remove_suffix(1);
  }
  clause.phonemes = line;
  return clause;
}

std::vector<Clause> clauses_of(std::u32string_view answer) {
  std::vector<Clause> clauses;
  while (!answer.empty()) {
    const size_t end = std::min(answer.find('\n'), answer.size());
    Clause clause = clause_of(answer.substr(0, end));
    if (!clause.phonemes.empty() || clause.mark != '\0') clauses.push_back(std::move(clause));
    answer.remove_prefix(std::min(end + 1, answer.size()));
  }
  // As with espeak-ng, a text that just stops has ended its sentence.
  if (!clauses.empty() && clauses.back().mark == '\0') clauses.back().ends_sentence = true;
  return clauses;
}

}  // namespace

std::optional<std::vector<std::vector<Clause>>> ask_own_phonemizer(
    std::span<const std::u32string_view> texts, const std::string& language) {
  if (!OwnPhonemizer::is_set()) return std::nullopt;
  std::vector<std::vector<Clause>> answers;
  for (const std::u32string_view text : texts) {
    PhonemeRequest request = {to_utf8(text), language};
    if (!OwnPhonemizer::tell(request)) return std::nullopt;
    answers.push_back(clauses_of(from_utf8(request.answer)));
  }
  return answers;
}

}  // namespace linnet
