#include "ending.h"

#include <array>
#include <utility>

namespace linnet_espeak {
namespace {

// espeak-ng's public headers do not define the parts of a terminator.
constexpr int kMeaningfulBits = 0xFFFFF;
constexpr int kClause = 0x40000;
constexpr int kSentence = 0x80000;
constexpr std::array<std::pair<int, char>, 6> kTerminators = {{
    {kSentence | 0x0000 | 40, '.'},
    {kSentence | 0x2000 | 40, '?'},
    {kSentence | 0x3000 | 45, '!'},
    {kClause | 0x1000 | 20, ','},
    {kClause | 0x0000 | 30, ':'},
    {kClause | 0x1000 | 30, ';'},
}};

// The marks that espeak-ng takes for each ending, in the scripts that it can read.
constexpr std::array<std::pair<std::string_view, char>, 8> kMarks = {{
    {".\u06D4።᙮᠃᠉︒﹒｡", '.'},
    {"?\u037E\u061F፧⁇❓❔︖﹖", '?'},
    {"!‼❕❗❢❣︕﹗", '!'},
    {",՝\u060C༔፣᠂᠈︐︑﹐﹑､", ','},
    {":፥፦᠄︓﹕", ':'},
    {";\u0387\u061B፤–—⁏⸺⸻︔︱︲﹔", ';'},
    {"։।॥෴།༎჻፨。！．？", kOtherSentenceEnd},
    {"¡¿᠁…⋮⋯、︙，：；", kOtherPause},
}};

// What may stand between the last mark and the end of the text.
constexpr std::string_view kClosers = " \"')]}>»”’";

std::string_view last_character(std::string_view text) {
  size_t start = text.size();
  while (start > 0 && (static_cast<unsigned char>(text[--start]) & 0xC0) == 0x80) continue;
  return text.substr(start);
}

std::string_view without_last(std::string_view text) {
  return text.substr(0, text.size() - last_character(text).size());
}

bool ends_in_one_of(std::string_view text, std::string_view characters) {
  return !text.empty() && characters.find(last_character(text)) != std::string_view::npos;
}

}  // namespace

char ending_from_terminator(int terminator) {
  for (const auto& [code, ending] : kTerminators) {
    if ((terminator & kMeaningfulBits) == code) return ending;
  }
  if ((terminator & kSentence) != 0) return kOtherSentenceEnd;
  return (terminator & kClause) != 0 ? kOtherPause : kNoEnding;
}

char ending_from_text(std::string_view consumed, bool is_last) {
  // espeak-ng has read one character of the next clause.
  std::string_view text = is_last ? consumed : without_last(consumed);
  while (ends_in_one_of(text, kClosers)) text = without_last(text);
  if (text.ends_with("...")) return kOtherPause;
  // Of a run such as "?!", the first counts.
  while (ends_in_one_of(text, "?!") && ends_in_one_of(without_last(text), "?!")) {
    text = without_last(text);
  }
  for (const auto& [marks, ending] : kMarks) {
    if (ends_in_one_of(text, marks)) return ending;
  }
  return is_last ? kOtherSentenceEnd : kNoEnding;
}

}  // namespace linnet_espeak
