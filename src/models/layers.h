// The layers that have weights, each found by its name in the checkpoint.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "formats/safetensors.h"
#include "ops/common/expr.h"

namespace linnet {
class JsonField;
}  // namespace linnet

namespace linnet::models {

using ops::Expr;

enum class Activation : uint8_t { kGelu, kTanhGelu, kRelu, kSilu };

Activation read_activation(const JsonField& name, Activation fallback);
Expr activate(const Expr& x, Activation activation);

// A storage for Layers: "f16" for each float32 matrix that loses nothing by it, as when a model was
// trained in half precision. Others keep their type.
inline constexpr const char* kLosslessStorage = "lossless";

// A layer called `name` has the tensors name.weight and, with a bias, name.bias. One that is
// missing or misshapen is an error that names it.
class Layers {
 public:
  Layers(Builder& builder, const NamedConstants& tensors, std::string prefix, std::string storage)
      : builder_(builder),
        tensors_(tensors),
        prefix_(std::move(prefix)),
        storage_(std::move(storage)) {}

  bool has(const std::string& tensor) const { return find(tensor) != nullptr; }
  // `name`, unless the file has only the layer `other`.
  std::string either(const std::string& name, const std::string& other) const;
  Shape shape_of(const std::string& tensor, size_t rank) const;
  // These two give float32.
  Expr floats(const std::string& tensor, const Shape& shape) const;
  Expr vector(const std::string& tensor, int64_t size) const;

  // The table stays in the file, so only the rows that are used take memory.
  Expr embed(const Expr& ids, const std::string& name, int64_t rows, int64_t width) const;
  // `name`, unless it is tied to `head` and the file holds only that.
  std::string token_table(const std::string& name, bool is_tied,
                          const std::string& head = "lm_head") const;

  Expr linear(const Expr& x, const std::string& name, int64_t columns, bool has_bias) const;
  // Up to three layers with one input, as one product whose columns are theirs in turn.
  struct Part {
    std::string name;
    int64_t columns = 0;
  };
  Expr joined_linear(const Expr& x, const std::vector<Part>& parts, bool has_bias) const;
  // GPT-2's form, whose weights are [depth, columns].
  Expr depth_first_linear(const Expr& x, const std::string& name, int64_t columns) const;

  // Of [batch, channels, length], with three taps and a position of padding at each end.
  Expr convolution(const Expr& x, const std::string& name, int64_t channels, int64_t stride) const;
  // Of a signal or an image, with its channels first. The weights tell the channels, the taps and
  // the groups, and there is a bias if the file has one.
  struct Window {
    int64_t stride = 1;
    int64_t dilation = 1;
    bool is_padded = true;  // so that a stride of 1 keeps the size
  };
  Expr convolution(const Expr& x, const std::string& name, const Window& window) const;

  // By `head`, or if that is tied and not stored, by the table `embedding`.
  Expr logits(const Expr& x, int64_t vocabulary, const std::string& embedding, bool is_tied,
              const std::string& head = "lm_head") const;

  Expr layer_norm(const Expr& x, const std::string& name, float epsilon) const;
  Expr rms_norm(const Expr& x, const std::string& name, float epsilon) const;
  Expr batch_norm(const Expr& x, const std::string& name) const;

  // Throws if the file has a layer `stack`.`count`, which the graph would leave out.
  void require_no_more(const std::string& stack, int64_t count) const;

 private:
  const Constant* find(const std::string& name) const;
  const Constant& required(const std::string& name) const;
  Expr stored(const std::string& name, const Shape& shape) const;
  Expr product(const Expr& x, const std::vector<Part>& parts, bool depth_first,
               const std::string& storage) const;

  Builder& builder_;
  const NamedConstants& tensors_;
  std::string prefix_;
  std::string storage_;
  mutable std::map<const Constant*, Value*> values_;  // so that tied layers share one
};

}  // namespace linnet::models
