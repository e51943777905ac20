// Small graphs that between them use every GPU kernel.
#pragma once

#include "support/test_graph.h"

namespace linnet::testing {

struct Example {
  std::string name;
  std::vector<std::string> kernels;  // the beginnings of names that its runs must show
  Recipe recipe;
  std::vector<Sizes> runs = {{}};
  double tolerance = 2e-5;
};

std::vector<Example> product_examples();
std::vector<Example> other_examples();
std::vector<Example> all_examples();

}  // namespace linnet::testing
