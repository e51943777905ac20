#include "engine/cache/snapshot.h"

#include <functional>
#include <map>
#include <unordered_map>

#include "engine/cache/archive.h"
#include "engine/cache/unusable.h"
#include "ir/control.h"
#include "ir/dim_form.h"
#include "ir/region.h"
#include "runtime/weight_recorder.h"

namespace linnet::cache {
namespace {

// Each names all of a record's members, so that a new one cannot be forgotten here.
struct GraphFields {
  static auto fields_of(Is<Value> auto& value) {
    auto& [name, dtype, shape, constant, contents, permutation, producer, users, is_output,
           container] = value;
    return std::tie(name, dtype, shape, contents, permutation, container);
  }
  static auto fields_of(Is<Node> auto& node) {
    auto& [op, name, inputs, outputs, attributes, measured, region, chain, exact, removed,
           position] = node;
    return std::tie(op, name, attributes, measured, region, chain, exact);
  }
  static auto fields_of(Is<Region> auto& region) {
    auto& [core, core_inputs, load, store, classes] = region;
    return std::tie(core, core_inputs, load, store, classes);
  }
  static auto fields_of(Is<Region::View> auto& view) {
    auto& [map, shape] = view;
    return std::tie(map, shape);
  }
  static auto fields_of(Is<Term> auto& term) {
    auto& [kind, dtype, input, view, constant, op, attributes, operands] = term;
    return std::tie(kind, dtype, input, view, constant, op, attributes, operands);
  }
  static auto fields_of(Is<AxisMap> auto& map) {
    auto& [axes, starts] = map;
    return std::tie(axes, starts);
  }
  static auto fields_of(Is<AxisMap::Axis> auto& axis) {
    auto& [source, step] = axis;
    return std::tie(source, step);
  }
  static auto fields_of(Is<Atom> auto& atom) {
    auto& [kind, symbol, a, b] = atom;
    return std::tie(kind, symbol, a, b);
  }
  static auto fields_of(Is<Monomial> auto& term) {
    auto& [coefficient, factors] = term;
    return std::tie(coefficient, factors);
  }
  static auto fields_of(Is<Requirement> auto& requirement) {
    auto& [kind, a, b, message] = requirement;
    return std::tie(kind, a, b, message);
  }
  static auto fields_of(Is<Outline> auto& outline) {
    auto& [container, dtype, rank, sizes] = outline;
    return std::tie(container, dtype, rank, sizes);
  }
  static auto fields_of(Is<Control> auto& control) {
    auto& [bodies, results] = control;
    return std::tie(bodies, results);
  }
  static auto fields_of(Is<Body> auto& body) {
    auto& [graph, failure, first_input, parameters, first_size] = body;
    return std::tie(graph, failure, first_input, parameters, first_size);
  }
  static auto fields_of(Is<DeclaredPort> auto& port) {
    auto& [name, dtype, shape, container, has_default] = port;
    return std::tie(name, dtype, shape.has_rank, shape.sizes, container, has_default);
  }
  static auto fields_of(Is<DeclaredSize> auto& size) {
    auto& [fixed, name] = size;
    return std::tie(fixed, name);
  }
};

// The first are the alternatives of Attribute.
enum class Form : uint8_t {
  kInteger,
  kReal,
  kText,
  kDims,
  kReals,
  kTexts,
  kTensor,
  kControl,
  kOutline,
  kForeign,
  kLeftOut
};

// Where an operator is found again.
enum class OpPlace : uint8_t { kNone, kRegion, kInSet, kAtAddress };

struct OpAddress {
  const OpDef* op = nullptr;
};

// Dims and values are numbered from 1 as they first come up, which is where they are written out.
class GraphEncoder : public Encoder<GraphEncoder>, public GraphFields {
 public:
  explicit GraphEncoder(const OpSet& ops) : ops_(ops) {}

  using Encoder::put;
  std::vector<Attribute> foreign;
  bool has_addresses = false;

  void put(const Graph& graph) {
    auto outer_values = std::exchange(values_, {});
    const Symbols& symbols = graph.symbols();
    put_number(symbols.size());
    for (SymbolId id = 0; id < std::ssize(symbols); ++id) {
      const Dim* definition = symbols.definition(id);
      put(symbols.name(id));
      put(symbols.bounds(Dim::symbol(id)));
      put(definition != nullptr ? std::optional(*definition) : std::nullopt);
    }
    put(symbols.requirements());
    put_number(graph.inputs().size());
    for (const Value* input : graph.inputs()) define(*input);
    const std::vector<Node*> nodes = graph.nodes();
    put_number(nodes.size());
    for (const Node* node : nodes) {
      put(*node);
      put_number(node->inputs.size());
      for (const Value* input : node->inputs) refer_to(input);
      put_number(node->outputs.size());
      for (const auto& output : node->outputs) define(*output);
    }
    put_number(graph.outputs().size());
    for (const GraphOutput& output : graph.outputs()) {
      put(output.name);
      refer_to(output.value);
    }
    values_ = std::move(outer_values);
  }

  void put(const Dim& dim) {
    if (dim.is_constant()) {
      put_number(0);
      return put_number(static_cast<uint64_t>(DimForm::offset(dim)));
    }
    const auto [entry, is_new] = dims_.try_emplace(dim, dims_.size() + 1);
    put_number(entry->second);
    if (!is_new) return;
    put(DimForm::offset(dim));
    put(std::vector(DimForm::terms(dim).begin(), DimForm::terms(dim).end()));
  }

  void put(const OpDef* const& op) {
    if (op == nullptr) return put(OpPlace::kNone);
    if (op == &region_op()) return put(OpPlace::kRegion);
    const std::span all(ops_.all());
    if (std::less_equal()(all.data(), op) && std::less()(op, all.data() + all.size())) {
      put(OpPlace::kInSet);
      return put_number(op - all.data());
    }
    has_addresses = true;
    put(OpPlace::kAtAddress);
    put(OpAddress{op});
  }

  void put(const Attributes& attributes) {
    put_number(attributes.entries().size());
    for (const auto& [name, attribute] : attributes.entries()) {
      put(name);
      std::visit([&](const auto& held) { put_attribute(attribute, held); }, attribute);
    }
  }

  void put(const Error& error) {
    put(error.code());
    put(std::string(error.what()));
  }

  template <typename T>
  void put(const std::shared_ptr<const T>& pointer) {
    put(pointer != nullptr);
    if (pointer != nullptr) put(*pointer);
  }

  void put(const std::unique_ptr<Graph>& graph) {
    put(graph != nullptr);
    if (graph != nullptr) put(*graph);
  }

 private:
  struct HashDim {
    size_t operator()(const Dim& dim) const { return dim.hash(); }
  };

  void define(const Value& value) {
    values_.emplace(&value, values_.size() + 1);
    put(value);
  }

  void refer_to(const Value* value) {
    if (value == nullptr) return put_number(0);
    if (values_.contains(value)) return put_number(values_.at(value));
    put_number(values_.size() + 1);
    const Constant& constant = value->constant.value();
    if (is_large(constant)) {
      put(Form::kLeftOut);
      put_form(constant);
      put_number(left_out_.try_emplace(identity_of(constant), left_out_.size()).first->second);
    } else {
      put_attribute(constant, constant);
    }
    define(*value);
  }

  void put_form(const Constant& constant) {
    put(constant.dtype());
    put(std::vector(constant.shape().begin(), constant.shape().end()));
  }

  template <typename T>
  void put_attribute(const Attribute& attribute, const T& held) {
    put(static_cast<Form>(attribute.index()));
    put(held);
  }

  void put_attribute(const Attribute& attribute, const Constant& constant) {
    if (constant.dtype() == DType::kString) return put_foreign(attribute);
    put(Form::kTensor);
    put_form(constant);
    put_bytes(constant.load().data, constant.byte_size());
  }

  void put_attribute(const Attribute& attribute, const std::shared_ptr<AttributeObject>& object) {
    if (const auto* control = dynamic_cast<const Control*>(object.get())) {
      put(Form::kControl);
      put(*control);
    } else if (const auto* type = dynamic_cast<const OutlineAttribute*>(object.get())) {
      put(Form::kOutline);
      put(type->outline);
    } else {
      put_foreign(attribute);
    }
  }

  void put_foreign(const Attribute& attribute) {
    put(Form::kForeign);
    put_number(foreign.size());
    foreign.push_back(attribute);
  }

  const OpSet& ops_;
  std::unordered_map<Dim, size_t, HashDim> dims_;
  std::unordered_map<const Value*, size_t> values_;
  std::map<ConstantIdentity, size_t> left_out_;
};

class LeftOut : public DeferredElements {
  Tensor make() const override { throw Unusable("a kernel reads weights that it does not pack"); }
};

// Adds nodes as they are, with no shape rule.
class NodePlacer : public Builder {
 public:
  using Builder::Builder;
  using Builder::place;
};

class GraphDecoder : public Decoder<GraphDecoder>, public GraphFields {
 public:
  GraphDecoder(std::string_view bytes, std::span<const Attribute> foreign, const OpSet& ops)
      : Decoder(bytes), foreign_(foreign), ops_(ops) {}

  using Decoder::get;

  void get(Graph& graph) {
    Values outer_values = std::exchange(values_, {});
    for (uint64_t count = get_number(); count > 0; --count) {
      auto name = next<std::string>();
      const auto range = next<Interval>();
      graph.symbols().restore(std::move(name), range, next<std::optional<Dim>>());
    }
    for (Requirement& requirement : next<std::vector<Requirement>>()) {
      graph.symbols().restore(std::move(requirement));
    }
    for (uint64_t count = get_number(); count > 0; --count) define(*graph.add_input({}, {}, {}));
    for (uint64_t count = get_number(); count > 0; --count) add_node(graph);
    for (uint64_t count = get_number(); count > 0; --count) {
      auto name = next<std::string>();
      graph.add_output(std::move(name), referred_to(graph));
    }
    values_ = std::move(outer_values);
  }

  void get(Dim& dim) {
    const uint64_t number = get_number();
    if (number == 0) {
      dim = static_cast<int64_t>(get_number());
      return;
    }
    if (number > dims_.size()) {
      dims_.emplace_back();
      const auto offset = next<int64_t>();
      const Dim fresh = DimForm::from_terms(offset, next<std::vector<Monomial>>());
      dims_[number - 1] = fresh;
    }
    dim = dims_[number - 1];
  }

  void get(const OpDef*& op) {
    const auto place = next<OpPlace>();
    op = nullptr;
    if (place == OpPlace::kRegion) op = &region_op();
    if (place == OpPlace::kInSet) op = &ops_.all()[get_number()];
    if (place == OpPlace::kAtAddress) op = next<OpAddress>().op;
  }

  void get(Attributes& attributes) {
    for (uint64_t count = get_number(); count > 0; --count) {
      const auto name = next<std::string>();
      attributes.set(name, next_attribute());
    }
  }

  void get(std::optional<Error>& error) {
    if (!next<bool>()) return;
    const auto code = next<ErrorCode>();
    error.emplace(code, next<std::string>());
  }

  template <typename T>
  void get(std::shared_ptr<const T>& pointer) {
    if (next<bool>()) pointer = std::make_shared<const T>(next<T>());
  }

  void get(std::unique_ptr<Graph>& graph) {
    if (!next<bool>()) return;
    graph = std::make_unique<Graph>(ops_);
    get(*graph);
  }

 private:
  void add_node(Graph& graph) {
    std::list<Node> fresh;
    Node& node = fresh.emplace_back();
    get(node);
    node.inputs.resize(get_number());
    for (Value*& input : node.inputs) input = referred_to(graph);
    node.outputs.resize(get_number());
    for (std::unique_ptr<Value>& output : node.outputs) {
      output = std::make_unique<Value>();
      output->producer = &node;
      define(*output);
    }
    NodePlacer(graph).place(fresh);
  }

  Value* define(Value& value) {
    get(value);
    return values_.emplace_back(&value);
  }

  Value* referred_to(Graph& graph) {
    const uint64_t number = get_number();
    if (number == 0) return nullptr;
    if (number <= values_.size()) return values_[number - 1];
    return define(*graph.add_constant(std::get<Constant>(next_attribute())));
  }

  Constant next_constant(Form form) {
    const auto dtype = next<DType>();
    const auto sizes = next<std::vector<int64_t>>();
    const Shape shape{std::span(sizes)};
    if (form == Form::kTensor) {
      Tensor tensor(dtype, shape);
      get_bytes(tensor.byte_size()).copy(tensor.as<char>(), tensor.byte_size());
      return Constant(std::move(tensor));
    }
    const uint64_t number = get_number();
    if (number == left_out_.size()) left_out_.push_back(std::make_shared<LeftOut>());
    return {dtype, shape, left_out_[number]};
  }

  Attribute next_attribute() {
    switch (const auto form = next<Form>()) {
      case Form::kInteger:
        return next<int64_t>();
      case Form::kReal:
        return next<float>();
      case Form::kText:
        return next<std::string>();
      case Form::kDims:
        return next<Dims>();
      case Form::kReals:
        return next<std::vector<float>>();
      case Form::kTexts:
        return next<std::vector<std::string>>();
      case Form::kControl:
        return std::make_shared<Control>(next<Control>());
      case Form::kOutline:
        return std::make_shared<OutlineAttribute>(next<Outline>());
      case Form::kForeign:
        return foreign_[get_number()];
      default:
        return next_constant(form);
    }
  }

  std::span<const Attribute> foreign_;
  const OpSet& ops_;
  Dims dims_;
  Values values_;
  std::vector<std::shared_ptr<const LeftOut>> left_out_;
};

}  // namespace

Snapshot take_snapshot(const ImportedModel& model) {
  GraphEncoder encoder(model.graph.value().ops());
  encoder.put(model.inputs);
  encoder.put(model.outputs);
  encoder.put(model.warnings);
  encoder.put(model.graph.value());
  const bool suits_others = encoder.foreign.empty() && !encoder.has_addresses;
  return {encoder.take(), std::move(encoder.foreign), suits_others};
}

ImportedModel restore_snapshot(std::string_view bytes, std::span<const Attribute> foreign,
                               const OpSet& ops) {
  GraphDecoder decoder(bytes, foreign, ops);
  ImportedModel model;
  decoder.get(model.inputs);
  decoder.get(model.outputs);
  decoder.get(model.warnings);
  decoder.get(model.graph.emplace(ops));
  return model;
}

}  // namespace linnet::cache
