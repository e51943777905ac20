#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_field.h"
#include "text/tokenizers/allowance.h"

namespace linnet::tokenizers {

// Turns tokens into text as they come. Each step rewrites tokens and hands them on, and holds back
// only what a later token could change. A copy carries on from the same point, on its own.
class Decoder {
 public:
  using Token = std::optional<std::string_view>;  // nothing marks the end
  using Sink = std::function<void(std::string_view)>;
  using Step = std::function<void(Token, const Sink&)>;

  explicit Decoder(const JsonField& settings);

  void push(std::string_view token, std::string& out);
  void finish(std::string& out);

 private:
  void run_from(size_t step, Token token, std::string& out);

  std::vector<Step> steps_;
  Allowance allowance_;
};

}  // namespace linnet::tokenizers
