#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "tasks/language/language_model.h"
#include "tasks/language/sampler.h"

namespace linnet {

struct GenerationOptions {
  int64_t max_new = 0;
  bool ignores_end = false;
  std::vector<std::string> stops;  // none is empty
  // Whether the text goes on from the prompt's, and so keeps a space that it starts with.
  bool continues_prompt = false;
  // Asked before each token but the first. Context::cancel() also ends a text, from any thread.
  std::function<bool()> is_cancelled;
};

struct Generation {
  enum class End : uint8_t { kEndToken, kStopString, kMaxNew, kContextFull, kCancelled };

  std::string text;             // without an end token or a stop string
  std::vector<int32_t> tokens;  // with them
  End end = End::kMaxNew;
  size_t reused_tokens = 0;    // of the prompt, which the context had read already
  double prefill_seconds = 0;  // until the first token
  double decode_seconds = 0;   // for the others
};

// `on_text` gets the text in pieces of whole characters, as soon as they cannot start a stop
// string. A model with an encoder answers the prompt, and any other continues it. A text that is
// cancelled is given as far as it got, and leaves the context fit for another.
Generation generate(Context& context, std::span<const int32_t> prompt, Sampler& sampler,
                    const GenerationOptions& options,
                    const std::function<void(std::string_view)>& on_text);

}  // namespace linnet
