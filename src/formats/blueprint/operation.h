#pragma once

#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

#include "formats/blueprint/assembler.h"
#include "formats/blueprint/operators.h"

namespace linnet::blueprint {

// One result of one node, as its operator sees it. All that is missing or malformed throws.
class Operation {
 public:
  Operation(Assembler& assembler, const NodeInfo& node, size_t part)
      : assembler_(assembler), node_(node), part_(part) {}

  Assembler& assembler() const { return assembler_; }
  Builder& builder() const { return assembler_.builder(); }
  const NodeInfo& node() const { return node_; }
  size_t part() const { return part_; }  // which of the node's results this is

  bool has(std::string_view port) const { return node_.find(port).has_value(); }
  // The first of these that the node has, or else the first.
  std::string_view either(std::initializer_list<std::string_view> ports) const;

  const TensorInfo& info(std::string_view port = "input") const;
  const Shape& sizes(std::string_view port, size_t rank) const;  // declared, and of this rank

  Expr stored(std::string_view port) const;  // in its own type
  // The rest are float32.
  Expr real(std::string_view port = "input") const;
  Expr operand(std::string_view port = "input") const;  // which broadcasts to the result
  Expr vector(std::string_view port, int64_t size) const;
  Expr one_or_vector(std::string_view port, int64_t size) const;
  Expr scalar(std::string_view port, double fallback) const;
  Expr plus_bias(const Expr& x, int64_t size) const;  // if there is one

  const Shape& declared() const { return result().shape; }
  const TensorInfo& result() const;
  Dims shape() const { return assembler_.shape(node_.outputs[part_]); }
  // In the result's shape, which must have as many elements.
  Expr reshaped(const Expr& x) const;

  JsonField param(const std::string& name) const { return node_.params[name]; }
  int64_t count(const std::string& name, int64_t fallback) const;  // 1 or more
  int64_t level(const std::string& name) const;                    // 0 or more; true is 1
  float number(const std::string& name, double fallback) const;
  std::vector<int64_t> integers(const std::string& name, int64_t low) const;  // a list, or one
  size_t axis(int64_t fallback, size_t rank) const;

  // By `relu`: nothing, ReLU, or from 2 on ReLU6.
  Expr activated(const Expr& x) const;

 private:
  TensorId id_of(std::string_view port) const;

  Assembler& assembler_;
  const NodeInfo& node_;
  size_t part_;
};

// Where an image's axes are. They should be NHWC, but the ONNX exporter keeps NCHW.
struct ImageLayout {
  // The one with the higher score, of which 0 is no fit at all. A tie goes by the exporter.
  static ImageLayout best(const Operation& operation, const std::function<int(ImageLayout)>& score);

  size_t channels() const { return is_channels_last ? 3 : 1; }
  size_t rows() const { return is_channels_last ? 1 : 2; }  // and the columns are next

  Expr to_channels_first(const Expr& x) const;
  Expr from_channels_first(const Expr& x) const;

  bool is_channels_last = true;
};

}  // namespace linnet::blueprint
