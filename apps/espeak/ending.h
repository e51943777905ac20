// How a clause ends, which Piper's voices need and espeak-ng's phonemes leave out.
#pragma once

#include <string_view>

namespace linnet_espeak {

// An ending is one of . ? ! (which end a sentence), one of , : ; (which do not), or one of these.
inline constexpr char kOtherSentenceEnd = 's';  // the end of the text, or a mark such as 。
inline constexpr char kOtherPause = 'p';        // a mark such as …
inline constexpr char kNoEnding = '-';          // the clause was cut for its length

// From what espeak_TextToPhonemesWithTerminator reports.
char ending_from_terminator(int terminator);

// For libraries without that function: from the UTF-8 that was consumed to make the clause.
char ending_from_text(std::string_view consumed, bool is_last);

}  // namespace linnet_espeak
