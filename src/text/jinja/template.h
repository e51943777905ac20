// The subset of Jinja that chat templates use, as `transformers` sets it up: trim_blocks,
// lstrip_blocks, loop controls and the immutable sandbox. What it does not do as Jinja2 does, it
// refuses. Errors name the line.
#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace linnet::jinja {

struct Block;
class Dict;

// Immutable, so any number of threads may render it.
class Template {
 public:
  explicit Template(std::string_view source);  // in parser.cpp

  std::string render(const Dict& variables) const;  // in evaluator.cpp

 private:
  std::shared_ptr<const Block> root_;
};

}  // namespace linnet::jinja
