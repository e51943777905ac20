// Finds how a variant differs from its base, and stores that in few bytes.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "formats/lefx/attachments.h"
#include "formats/lefx/draft.h"

namespace linnet::lefx {

// What a user may ask for. Each is used for the float tensors that it makes smaller.
struct LossyForms {
  int64_t rank = 0;                                         // of a low-rank delta; 0 for none
  std::function<lef::CodedTensor(const Tensor&)> quantize;  // a float32 delta or factor
};

// Sums of squares, over all the changed tensors that have the base's shapes.
struct Loss {
  double change = 0;
  double error = 0;  // of what the extension gives, against the variant
};

struct StoredChange {
  Change::Form form = Change::Form::kValues;
  CodedParts parts;
};

// The smallest form that gives `variant` bit for bit. `coded` is how its own file stores it.
StoredChange exact_change(const Tensor& base, const Tensor& variant, const lef::CodedTensor& coded);

// Adds all in which `variant` differs from `base` with `dependencies` on it.
Loss add_difference(Draft& draft, const std::shared_ptr<const lef::Reader>& base,
                    std::span<const Attached> dependencies, const lef::Reader& variant,
                    const LossyForms& lossy);

}  // namespace linnet::lefx
