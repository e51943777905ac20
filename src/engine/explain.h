// What the compiler made of a model, and why.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/model.h"

namespace linnet {

struct Explanation {
  struct Decision {
    std::string rule;
    std::string node;
    std::string refusal;               // empty if the rewrite was applied
    std::vector<std::string> needed;   // the preservation classes that it relies on
    std::vector<std::string> lacking;  // those of them that refused it
  };

  // A tensor that exists while the model runs, other than a constant.
  struct Value {
    std::string name;
    std::string type;  // "float32[1, 80]"
    size_t bytes = 0;
    std::optional<size_t> slot;      // none for the model's inputs
    std::optional<size_t> alias_of;  // the value whose memory it is a reshape of
  };

  struct Step {
    std::vector<TraceEvent> events;  // its own, and then those of its members
    std::vector<size_t> inputs;      // indexes into `values`
    std::vector<size_t> outputs;
  };

  // Memory that values take turns in.
  struct Slot {
    size_t bytes = 0;
    std::vector<size_t> values;  // without aliases
  };

  struct Result {
    std::string name;
    std::optional<size_t> value;  // none for a constant
  };

  std::string device;
  std::vector<Decision> rewrites;
  std::vector<Value> values;
  std::vector<size_t> inputs;
  std::vector<Result> outputs;
  std::vector<Step> steps;
  std::vector<Slot> slots;
};

// Gets the model's inputs, and gives tensors that outlive the explaining.
using InputMaker = std::function<std::span<const NamedTensor>(std::span<const Port>)>;

// Runs the model once, since sizes decide among kernels.
Explanation explain_model(const std::filesystem::path& path, ModelOptions options, uint64_t seed,
                          const InputMaker& make_inputs);

}  // namespace linnet
