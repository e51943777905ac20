#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "base/json_field.h"
#include "text/tokenizers/allowance.h"

namespace linnet::tokenizers {

// Text that is never empty, and lasts only as long as the call that it is given to.
struct Word {
  std::string_view text;
  bool is_first = false;  // in the whole input
};

// Cuts a text into the words that no token may span. Each word goes through all the steps before
// the next is cut, so none is stored.
class PreTokenizer {
 public:
  using Sink = std::function<void(Word)>;
  using Step = std::function<void(Word, const Sink&)>;

  explicit PreTokenizer(const JsonField& settings);

  void split(Word text, const Sink& sink) const;

 private:
  void run_from(size_t step, Word word, const Sink& sink, Allowance& allowance) const;

  std::vector<Step> steps_;
};

}  // namespace linnet::tokenizers
