// The options that say what `sing` sings.
#pragma once

#include <optional>
#include <string>

#include "options.h"
#include "tasks/speech/song/score.h"

namespace linnet::cli {

struct ScoreFlags {
  std::optional<std::string> file;
  std::optional<std::string> notes;
  std::optional<std::string> lyrics_file;
  int verse = 0;  // unless one is chosen
  ScoreOptions reading;

  void declare(Options& options);

  // With its lyrics set to its notes, unless that takes a voice to count their syllables.
  Score read() const;
};

}  // namespace linnet::cli
