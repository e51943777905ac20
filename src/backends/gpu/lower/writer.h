// Collects what the text of one kernel needs: buffers, sizes and functions.
#pragma once

#include <fmt/format.h>

#include "backends/gpu/emit/template.h"
#include "backends/gpu/lower/plan.h"

namespace linnet::gpu {

// Positions are 32-bit, and a kernel may add two of these.
inline constexpr int64_t kMaxIndex = int64_t{1} << 30;

// Ends the making of a plan: the node stays on the host.
[[noreturn]] void refuse(std::string_view reason);
// The same where a limit of the device is the cause, which the user is told.
[[noreturn]] void exceed(std::string_view limit);
int64_t constant_size(const Dim& size);  // or refuses

bool is_multiple(const Dim& size, int64_t unit);  // whatever the symbols are
Dims dense_strides(const Dims& shape);

// Elements of a buffer, in place.
struct Strided {
  Binding binding;
  Dims shape;
  Dims strides;
  Dim offset;

  static Strided dense(Binding binding, const Dims& shape);
  // Through the view of its Region, if it has one.
  static Strided input(const Node& node, size_t index);

  Strided through(const AxisMap& map, const Dims& new_shape) const;
  Strided broadcast_to(const Dims& new_shape) const;

  // Whether every four neighbours along the axis are one aligned float4.
  bool has_quads_along(size_t axis) const;
};

class Writer {
 public:
  Writer(const Target& target, const Node& node, std::string name, int threads);

  const Traits& traits() const { return target_.traits; }
  const Node& node() const { return node_; }
  int threads() const { return shader_.threads; }

  // These give code. A size is a number if it is constant, and else a parameter.
  std::string size(const Dim& value);
  std::string read(Binding binding, std::string_view type = "float");
  std::string write(Binding binding, std::string_view type = "float");

  // The sum of index * stride over the axes, at the position whose row-major number is `flat`.
  std::string offset(std::string_view flat, const Dims& shape, const Dims& strides);
  std::string element(const Strided& source, std::string_view flat);
  // Four elements from `position` on along `axis`, where the other axes give `base`. They are 0
  // past the axis's end, or unless `condition` holds. `position` is a multiple of 4.
  std::string quad(const Strided& source, size_t axis, std::string_view base,
                   std::string_view position, std::string_view condition = "true");

  void share(std::string name, std::string type, int64_t count);
  void define(std::string_view functions) { shader_.functions += functions; }

  // Refuses what is past the device's limits. `fields` gain `threads`.
  Dispatch finish(std::string_view text, Fields fields, const Dim& groups,
                  const Dim& iterations = 0);

 private:
  std::string bind(Binding binding, std::string_view type, Use use);

  const Target& target_;
  const Node& node_;
  Shader shader_;
  std::vector<Binding> bindings_;
  Dims parameters_;
};

// The operator that does a node's heavy work; null for a Region without one.
const OpDef* core_of(const Node& node);
bool has_core_input(const Node& node, size_t index);

}  // namespace linnet::gpu
