// Graphs built node by node, and custom operators. See linnet/graph.h.
#ifndef LINNET_CPP_GRAPH_HPP
#define LINNET_CPP_GRAPH_HPP

#include <algorithm>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "linnet/cpp/model.hpp"
#include "linnet/graph.h"

namespace linnet {
inline namespace v1 {

class Graph;

// {"axis", 1}, {"alpha", 0.1}, {"mode", "reflect"}, {"perm", {1, 0}}: the value's type gives the
// kind. A tensor or a graph is not copied until the attribute is used, and must live until then.
class Attribute {
 public:
  template <typename T, std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T>, int> = 0>
  Attribute(std::string name, T number) : name_(std::move(name)) {
    if constexpr (std::is_floating_point_v<T>) {
      plain_.kind = LINNET_ATTRIBUTE_REAL;
      plain_.real = static_cast<float>(number);
    } else {
      plain_.kind = LINNET_ATTRIBUTE_INTEGER;
      plain_.integer = static_cast<int64_t>(number);
    }
  }

  template <typename T>
  Attribute(std::string name, const std::vector<T>& list) : name_(std::move(name)) {
    plain_.count = list.size();
    if constexpr (std::is_floating_point_v<T>) {
      plain_.kind = LINNET_ATTRIBUTE_REALS;
      plain_.reals = keep(std::vector<float>(list.begin(), list.end())).data();
    } else if constexpr (std::is_integral_v<T>) {
      plain_.kind = LINNET_ATTRIBUTE_INTEGERS;
      plain_.integers = keep(std::vector<int64_t>(list.begin(), list.end())).data();
    } else {
      std::vector<const char*> texts;
      for (const T& text : list) texts.push_back(keep(std::string(text)).c_str());
      plain_.kind = LINNET_ATTRIBUTE_TEXTS;
      plain_.texts = keep(std::move(texts)).data();
    }
  }

  template <typename T>
  Attribute(std::string name, std::initializer_list<T> list)
      : Attribute(std::move(name), std::vector<T>(list)) {}

  Attribute(std::string name, std::string text) : name_(std::move(name)) {
    plain_.kind = LINNET_ATTRIBUTE_TEXT;
    plain_.count = text.size();
    plain_.text = keep(std::move(text)).c_str();
  }

  Attribute(std::string name, const Tensor& tensor) : name_(std::move(name)) {
    plain_.kind = LINNET_ATTRIBUTE_TENSOR;
    plain_.tensor = tensor.get();
  }

  inline Attribute(std::string name, const Graph& graph);

  // Valid while this stays where it is.
  linnet_attribute plain() const {
    linnet_attribute named = plain_;
    named.name = name_.c_str();
    return named;
  }

 private:
  template <typename T>
  const T& keep(T value) {
    const auto kept = std::make_shared<const T>(std::move(value));
    kept_.push_back(kept);
    return *kept;
  }

  std::string name_;
  linnet_attribute plain_{};
  std::vector<std::shared_ptr<const void>> kept_;  // what plain_ points to
};

namespace detail {

inline std::vector<linnet_attribute> plain_attributes(const std::vector<Attribute>& attributes) {
  std::vector<linnet_attribute> plain;
  for (const Attribute& attribute : attributes) plain.push_back(attribute.plain());
  return plain;
}

}  // namespace detail

// ---- Custom operators

// What a callback of a custom operator works with. A wrong index, name or type throws.
class OperatorCall {
 public:
  explicit OperatorCall(const linnet_operator_call& call) : call_(call) {}

  const linnet_operator_call& plain() const { return call_; }
  bool is_run() const { return call_.is_run; }
  size_t input_count() const { return call_.input_count; }
  size_t output_count() const { return call_.output_count; }

  bool has_input(size_t index) const {
    return index < input_count() && call_.inputs[index].dtype != LINNET_DTYPE_UNDEFINED;
  }
  const linnet_operand& input(size_t index) const {
    if (!has_input(index)) refuse("there is no input " + std::to_string(index));
    return call_.inputs[index];
  }
  const linnet_operand& output(size_t index = 0) const {
    if (index >= output_count()) refuse("there is no output " + std::to_string(index));
    return call_.outputs[index];
  }

  Shape input_shape(size_t index) const {
    return {input(index).shape, input(index).shape + input(index).rank};
  }

  // Null outside a run, unless the input is constant.
  template <typename T = float>
  const T* input_data(size_t index) const {
    return data_of<T>(input(index));
  }
  template <typename T = float>
  T* output_data(size_t index = 0) const {
    return data_of<T>(output(index));
  }

  // For `infer`.
  void set_output(size_t index, linnet_dtype dtype, const Shape& shape) const {
    if (index >= output_count()) refuse("there is no output " + std::to_string(index));
    if (shape.size() > LINNET_MAX_RANK) refuse("an output has too many axes");
    linnet_operand& operand = call_.outputs[index];
    operand.dtype = dtype;
    operand.rank = shape.size();
    std::copy(shape.begin(), shape.end(), operand.shape);
  }

  const linnet_attribute& attribute(std::string_view name) const {
    for (size_t index = 0; index < call_.attribute_count; ++index) {
      if (name == call_.attributes[index].name) return call_.attributes[index];
    }
    refuse("the operator has no attribute '" + std::string(name) + "'");
  }

 private:
  [[noreturn]] static void refuse(const std::string& message) {
    throw Error(LINNET_ERROR_INVALID_ARGUMENT, message);
  }

  template <typename T>
  static T* data_of(const linnet_operand& operand) {
    if (operand.dtype != dtype_of<T>()) {
      refuse(std::string("a tensor is ") + linnet_dtype_name(operand.dtype) + ", not " +
             linnet_dtype_name(dtype_of<T>()));
    }
    return static_cast<T*>(operand.data);
  }

  const linnet_operator_call& call_;
};

// As linnet_operator_definition. What a callback throws reaches the caller as an Error.
struct OperatorDefinition {
  using Callback = std::function<void(const OperatorCall&)>;

  std::string domain;
  std::string name;
  size_t min_inputs = 1;
  size_t max_inputs = 1;
  size_t min_outputs = 1;
  size_t max_outputs = 1;
  std::vector<Attribute> attributes;
  size_t required_attribute_count = 0;
  Callback infer;
  Callback compute;
  bool is_pure = false;
  linnet_operator_access access = LINNET_ACCESS_ANY;
  size_t data_input_count = 1;
  int64_t window_axis = 0;
  int64_t window_before = 0;
  int64_t window_after = 0;
};

// An empty one stands for Linnet's own operators alone.
class Operators : public Handle<linnet_operators, linnet_operators_destroy> {
 public:
  using Handle::Handle;

  static Operators create() {
    return Operators(detail::result_of<linnet_operators*>(linnet_operators_create));
  }

  void add(const OperatorDefinition& definition) {
    auto user = std::make_unique<Callbacks>(Callbacks{definition.infer, definition.compute});
    const std::vector<linnet_attribute> attributes =
        detail::plain_attributes(definition.attributes);
    linnet_operator_definition plain = LINNET_OPERATOR_DEFINITION_INIT;
    plain.domain = definition.domain.c_str();
    plain.name = definition.name.c_str();
    plain.min_inputs = definition.min_inputs;
    plain.max_inputs = definition.max_inputs;
    plain.min_outputs = definition.min_outputs;
    plain.max_outputs = definition.max_outputs;
    plain.attributes = attributes.data();
    plain.attribute_count = attributes.size();
    plain.required_attribute_count = definition.required_attribute_count;
    if (definition.infer) plain.infer = call<&Callbacks::infer>;
    if (definition.compute) plain.compute = call<&Callbacks::compute>;
    plain.user = user.get();
    plain.release = detail::delete_user<Callbacks>;
    plain.is_pure = definition.is_pure;
    plain.access = definition.access;
    plain.data_input_count = definition.data_input_count;
    plain.window_axis = definition.window_axis;
    plain.window_before = definition.window_before;
    plain.window_after = definition.window_after;
    check(linnet_operators_add(get(), &plain));
    std::ignore = user.release();
  }

 private:
  struct Callbacks {
    OperatorDefinition::Callback infer;
    OperatorDefinition::Callback compute;
  };

  template <OperatorDefinition::Callback Callbacks::* Member>
  static linnet_status call(const linnet_operator_call* plain, void* user) {
    return detail::shielded(
        [&] { (static_cast<Callbacks*>(user)->*Member)(OperatorCall(*plain)); });
  }
};

// ---- Graphs

using Value = linnet_value;

// A fixed size, LINNET_SIZE_VARIES, or the name of one that varies: {"batch", 80}.
struct Size {
  template <typename T, std::enable_if_t<std::is_integral_v<T>, int> = 0>
  Size(T size) : fixed(static_cast<int64_t>(size)) {}  // NOLINT(google-explicit-constructor)
  Size(const char* label) : name(label) {}             // NOLINT(google-explicit-constructor)
  Size(std::string label) : name(std::move(label)) {}  // NOLINT(google-explicit-constructor)

  int64_t fixed = LINNET_SIZE_VARIES;
  std::string name;
};

struct GraphOptions : linnet_graph_options {
  GraphOptions() : linnet_graph_options LINNET_GRAPH_OPTIONS_INIT {}
};

struct NodeOptions {
  std::string domain;
  int64_t opset = 0;
  std::string name;
};

struct Optimization {
  struct Rewrite {
    std::string rule;
    std::string node;
    std::string refusal;
  };

  std::string text_before;
  std::string text_after;
  size_t node_count_before = 0;
  size_t node_count_after = 0;
  std::vector<Rewrite> rewrites;
};

class Graph : public Handle<linnet_graph, linnet_graph_destroy> {
 public:
  using Handle::Handle;

  static Graph create(const GraphOptions& options = {}) {
    return Graph(detail::result_of<linnet_graph*>(linnet_graph_create, &options));
  }
  static Graph create(const Operators& operators) {
    GraphOptions options;
    options.operators = operators.get();
    return create(options);
  }

  Value add_input(const std::string& name, linnet_dtype dtype, const std::vector<Size>& shape) {
    Shape sizes;
    std::vector<const char*> names;
    for (const Size& size : shape) {
      sizes.push_back(size.fixed);
      names.push_back(size.name.c_str());
    }
    return detail::result_of<Value>(linnet_graph_add_input, get(), name.c_str(), dtype,
                                    sizes.data(), names.data(), sizes.size());
  }

  Value add_constant(const Tensor& tensor) {
    return detail::result_of<Value>(linnet_graph_add_constant, get(), tensor.get());
  }

  // With one output.
  Value add(const std::string& op, const std::vector<Value>& inputs,
            const std::vector<Attribute>& attributes = {}, const NodeOptions& options = {}) {
    return add_node(op, inputs, 1, attributes, options).front();
  }

  std::vector<Value> add_node(const std::string& op, const std::vector<Value>& inputs,
                              size_t output_count, const std::vector<Attribute>& attributes = {},
                              const NodeOptions& options = {}) {
    const std::vector<linnet_attribute> listed = detail::plain_attributes(attributes);
    linnet_node_options plain = LINNET_NODE_OPTIONS_INIT;
    plain.attributes = listed.data();
    plain.attribute_count = listed.size();
    plain.domain = options.domain.c_str();
    plain.opset = options.opset;
    plain.name = options.name.c_str();
    std::vector<Value> outputs(output_count);
    check(linnet_graph_add_node(get(), op.c_str(), inputs.data(), inputs.size(), &plain,
                                outputs.data(), outputs.size()));
    return outputs;
  }

  Value add_capture(Graph& outer, Value value) {
    return detail::result_of<Value>(linnet_graph_add_capture, get(), outer.get(), value);
  }

  void add_output(const std::string& name, Value value) {
    check(linnet_graph_add_output(get(), name.c_str(), value));
  }

  Port describe(Value value) {
    return detail::to_port(
        detail::struct_of<linnet_port>(linnet_graph_describe_value, get(), value));
  }

  Model compile(const ModelOptions& options = {}) const {
    return Model::made_by(linnet_graph_compile, get(), &options);
  }

  Optimization optimize(const ModelOptions& options = {}) const {
    const linnet::Handle<linnet_optimization, linnet_optimization_destroy> handle(
        detail::result_of<linnet_optimization*>(linnet_graph_optimize, get(), &options));
    const auto info =
        detail::struct_of<linnet_optimization_info>(linnet_optimization_get_info, handle.get());
    Optimization result = {
        info.text_before, info.text_after, info.node_count_before, info.node_count_after, {}};
    for (size_t index = 0; index < info.rewrite_count; ++index) {
      const auto rewrite = detail::struct_of<linnet_rewrite_info>(linnet_optimization_get_rewrite,
                                                                  handle.get(), index);
      result.rewrites.push_back({rewrite.rule, rewrite.node, rewrite.refusal});
    }
    return result;
  }
};

inline Attribute::Attribute(std::string name, const Graph& graph) : name_(std::move(name)) {
  plain_.kind = LINNET_ATTRIBUTE_GRAPH;
  plain_.graph = graph.get();
}

}  // namespace v1
}  // namespace linnet

#endif  // LINNET_CPP_GRAPH_HPP
