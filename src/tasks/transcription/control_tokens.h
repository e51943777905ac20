// The tokens that steer Whisper. Ids below `end` are text, and those after `no_timestamps` times.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace linnet {

class ModelPath;
class Tokenizer;

struct ControlTokens {
  // From generation_config.json, or config.json, with the tokenizer for what those leave out.
  static ControlTokens read(const ModelPath& folder, const Tokenizer& tokenizer,
                            int64_t vocabulary);

  int32_t first_timestamp() const { return no_timestamps + 1; }
  int32_t no_speech() const { return no_timestamps - 1; }
  bool is_multilingual() const { return !languages.empty(); }

  // The code for "fr", "French", "fr-CA" or "<|fr|>". Throws if the model lacks the language.
  std::string language_code(std::string_view language) const;

  int32_t start = 0;
  int32_t end = 0;
  int32_t earlier_text = 0;  // comes before a prompt
  int32_t transcribe = 0;
  int32_t translate = 0;
  int32_t no_timestamps = 0;
  std::map<std::string, int32_t> languages;  // by code; none if it knows only English

  std::vector<int32_t> suppressed;
  std::vector<int32_t> suppressed_at_start;
  int64_t latest_first_timestamp = 0;  // counted from first_timestamp()

  // What a fine-tuned model asks for.
  std::string usual_language;
  bool usually_translates = false;
  bool usually_has_timestamps = false;
};

// "french" for "fr", or the code itself if it is not one of Whisper's.
std::string language_name(std::string_view code);

}  // namespace linnet
