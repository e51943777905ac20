#pragma once

#include <string_view>

#include "tasks/speech/song/score.h"

namespace linnet::fuzz {

// Sets its lyrics, and checks what score.h promises the singer.
void check_score(Score score);

// Reads a score file as it is written, and again with another part, verse and tempo.
void check_score_file(std::string_view bytes);

}  // namespace linnet::fuzz
