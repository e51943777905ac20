// Reads text with espeak-ng. The helper program and the module for web pages share this.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace linnet_espeak {

struct Clause {
  char ending;  // see ending.h
  std::string phonemes;
};

// espeak_TextToPhonemesWithTerminator, which only recent versions have.
using PhonemesWithTerminator = const char*(const void** text, int text_mode, int phoneme_mode,
                                           int* terminator);

// Returns what went wrong, if anything. `data` is a folder, or null for the system's.
std::string start(const char* data, const std::string& voice);

// Nothing if espeak-ng fails. `with_terminator` may be null.
std::optional<std::vector<Clause>> read_clauses(std::string text,
                                                PhonemesWithTerminator* with_terminator);

}  // namespace linnet_espeak
