#include "ir/custom_op.h"

#include <algorithm>

#include "base/error.h"
#include "ir/call.h"
#include "ir/shape_rule.h"

namespace linnet {
namespace {

constexpr std::string_view kOperator = ".operator";
constexpr std::string_view kOpset = ".opset";
// What the operator said of its outputs before any run: for each, its type, its rank and its sizes.
// These are plain integers, so that equal nodes stay equal.
constexpr std::string_view kPromise = ".outputs";

constexpr int64_t kMeasured = -1;

// Stand-ins number the axes of all inputs. They lie far apart and far from zero, so that arithmetic
// on one is unlikely to give another, and a run checks that it has not.
constexpr int64_t kFirstStandIn = -1'000'000'007;
constexpr int64_t kStandInStep = 7919;

int64_t stand_in(size_t input, size_t axis) {
  return kFirstStandIn - kStandInStep * static_cast<int64_t>(input * kMaxRank + axis);
}

std::pair<size_t, size_t> input_and_axis(int64_t stand_in) {
  const auto number = static_cast<size_t>((kFirstStandIn - stand_in) / kStandInStep);
  return {number / kMaxRank, number % kMaxRank};
}

// The OpDefs of custom operators occur in no other kind of set.
struct CustomOpSet : OpSet {
  std::vector<std::shared_ptr<CustomOp>> customs;
};

const CustomOp& operator_of(const Attributes& attributes) {
  return attributes.object<CustomOp>(kOperator);
}

std::vector<TensorView> promised_outputs(const Attributes& attributes) {
  std::vector<TensorView> outputs;
  const Dims& promise = attributes.dims(kPromise);
  for (auto next = promise.begin(); next != promise.end();) {
    TensorView& output = outputs.emplace_back(TensorView{*dtype_from_onnx(*(next++)->constant())});
    for (int64_t rank = *(next++)->constant(); rank > 0; --rank) {
      output.shape.push_back(*(next++)->constant());
    }
  }
  return outputs;
}

bool measures(const Attributes& attributes) {
  return std::ranges::count(attributes.dims(kPromise), Dim(kMeasured)) > 0;
}

std::vector<TensorView> ask_outputs(const CustomOp& op, const CustomOp::Use& use, size_t count) {
  std::vector<TensorView> outputs(count);
  if (!use.inputs.empty() && use.inputs[0] != nullptr) {
    std::ranges::fill(outputs, TensorView{use.inputs[0]->dtype, use.inputs[0]->shape});
  }
  op.infer(use, outputs);
  return outputs;
}

// A node's inputs as an operator sees them before any run.
class SketchedInputs {
 public:
  explicit SketchedInputs(const Values& inputs) : tensors_(inputs.size()) {
    for (size_t index = 0; index < inputs.size(); ++index) {
      if (inputs[index] != nullptr) tensors_[index] = sketch(*inputs[index], index);
      pointers_.push_back(inputs[index] != nullptr ? &tensors_[index] : nullptr);
    }
  }

  std::span<const TensorView* const> pointers() const { return pointers_; }

  bool has_stand_in(int64_t size) const {
    return std::ranges::count(stand_ins_, size, &StandIn::second) > 0;
  }

 private:
  using StandIn = std::pair<Dim, int64_t>;

  Tensor sketch(const Value& value, size_t index) {
    if (value.constant) return value.constant->load();
    Tensor tensor;
    tensor.dtype = value.dtype;
    for (const Dim& size : value.shape) {
      const int64_t fresh = stand_in(index, tensor.shape.rank());
      tensor.shape.push_back(size.is_constant() ? *size.constant() : stand_in_for(size, fresh));
    }
    return tensor;
  }

  int64_t stand_in_for(const Dim& size, int64_t fresh) {
    const auto found = std::ranges::find(stand_ins_, size, &StandIn::first);
    return found != stand_ins_.end() ? found->second : stand_ins_.emplace_back(size, fresh).second;
  }

  std::vector<Tensor> tensors_;
  std::vector<const TensorView*> pointers_;
  std::vector<StandIn> stand_ins_;
};

// Streaming relies on what the operator declares, so the shapes must bear it out.
void require_reach(ShapeRule& rule, const CustomOp::Declaration& declared) {
  const Dims& first = rule.input(0).shape;
  const bool is_window = declared.reach == CustomOp::Reach::kWindow;
  const size_t window_axis = is_window ? normalize_axis(declared.axis, first.size()) : 0;
  const auto require_like_first = [&](const Dims& shape, const std::string& what) {
    const std::string message = fmt::format("{} must have {} of input 0", what,
                                            is_window ? "the rank and the length" : "the shape");
    if (shape.size() != first.size()) fail(ErrorCode::kModel, "{}", message);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (!is_window || axis == window_axis) rule.require_equal(shape[axis], first[axis], message);
    }
  };
  for (size_t index = 1; index < declared.data_inputs; ++index) {
    require_like_first(rule.input(index).shape, fmt::format("input {}", index));
  }
  for (size_t index = 0; index < rule.output_count(); ++index) {
    require_like_first(rule.node().output(index)->shape, fmt::format("output {}", index));
  }
}

void infer(ShapeRule& rule) {
  const std::vector<TensorView> outputs = promised_outputs(rule.attributes());
  for (size_t index = 0; index < outputs.size(); ++index) {
    Dims shape;
    for (const int64_t size : outputs[index].shape) {
      if (size >= kMeasured) {
        shape.push_back(size == kMeasured ? rule.measured_size() : size);
      } else {
        const auto [input, axis] = input_and_axis(size);
        shape.push_back(rule.input(input).shape[axis]);
      }
    }
    rule.set_output(index, outputs[index].dtype, std::move(shape));
  }
  const CustomOp::Declaration& declared = operator_of(rule.attributes()).declaration();
  if (declared.reach != CustomOp::Reach::kAnything) require_reach(rule, declared);
}

CustomOp::Use use_in(const Call& call) {
  return {call.attributes, call.inputs, call.attributes.integer(kOpset), true};
}

// Otherwise the operator would write past the memory that was set aside for it.
void check_promise(const TensorView& now, const TensorView& promised, size_t index) {
  const auto is_kept = [](int64_t size, int64_t expected) {
    return size >= 0 && (expected == kMeasured || size == expected);
  };
  if (now.dtype == promised.dtype && std::ranges::equal(now.shape, promised.shape, is_kept)) return;
  fail(ErrorCode::kRuntime,
       "it gives output {} as {} in this run, but as {} before it; a size that varies may be "
       "copied, or else must be given as varying",
       index, now.describe(), promised.describe());
}

void measure(const Call& call, std::span<int64_t> sizes) {
  std::vector<TensorView> promised = promised_outputs(call.attributes);
  const std::vector<TensorView> outputs =
      ask_outputs(operator_of(call.attributes), use_in(call), promised.size());
  auto next = sizes.begin();
  for (size_t index = 0; index < outputs.size(); ++index) {
    Shape& shape = promised[index].shape;
    for (size_t axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] >= kMeasured) continue;
      const auto [input, input_axis] = input_and_axis(shape[axis]);
      shape[axis] = call.input(input).shape[input_axis];
    }
    check_promise(outputs[index], promised[index], index);
    outputs[index].shape.checked_elements();
    for (size_t axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] == kMeasured) *next++ = outputs[index].shape[axis];
    }
  }
}

void run(const Call& call) {
  const CustomOp& op = operator_of(call.attributes);
  if (!measures(call.attributes)) {
    const std::vector<TensorView> outputs = ask_outputs(op, use_in(call), call.outputs.size());
    for (size_t index = 0; index < outputs.size(); ++index) {
      check_promise(outputs[index], call.output(index), index);
    }
  }
  op.compute(use_in(call), call.outputs);
}

Access access(const Node& node, size_t input, size_t axis) {
  const CustomOp::Declaration& declared = operator_of(node.attributes).declaration();
  if (declared.reach == CustomOp::Reach::kAnything || input >= declared.data_inputs) {
    return Access::whole();
  }
  if (declared.reach == CustomOp::Reach::kElement) return Access::same(axis);
  if (axis != normalize_axis(declared.axis, node.inputs[0]->rank())) return Access::whole();
  return {.kind = Access::Kind::kWindow,
          .axis = static_cast<int>(axis),
          .extent = declared.before + 1 + declared.after,
          .padding = declared.before};
}

// It claims no structure that a pass could rebuild it by. Like a random operator, one that is not
// pure is never folded or merged.
OpDef definition_of(const CustomOp::Declaration& declared) {
  OpDef op = {.name = declared.name,
              .inputs = declared.inputs,
              .outputs = declared.outputs,
              .profile = {.access = access, .summary = "Calls the application."},
              .infer = infer,
              .run = run,
              .measure = measure,
              .data_inputs = declared.data_inputs};
  for (const std::string& name : declared.attributes) op.attributes.push_back({name});
  if (declared.is_pure) {
    op.profile.preservation_classes.add(Preservation::kRematerialization);
  } else {
    op.profile.computation_structures.add(Structure::kRandom);
  }
  return op;
}

void check_reach(const CustomOp::Declaration& declared) {
  const auto refuse = [](std::string_view need) {
    fail(ErrorCode::kInvalidArgument, "an operator that is elementwise or reads a window {}", need);
  };
  if (!declared.is_pure) refuse("must be pure");
  if (declared.data_inputs == 0 || declared.data_inputs > declared.inputs.min) {
    refuse("needs one data input or more, none of them optional");
  }
  for (const int64_t side : {declared.before, declared.after}) {
    if (side < 0 || side > kMaxElements) refuse("reads from 0 to 2^40 positions on each side");
  }
}

}  // namespace

CustomOp::CustomOp(Declaration declaration) : declaration_(std::move(declaration)) {
  const Declaration& declared = declaration_;
  if (declared.inputs.min > declared.inputs.max || declared.outputs.min > declared.outputs.max) {
    fail(ErrorCode::kInvalidArgument, "its least number of inputs or outputs exceeds the greatest");
  }
  if (declared.outputs.min == 0) fail(ErrorCode::kInvalidArgument, "it must have an output");
  for (const std::string& name : declared.attributes) {
    if (name.empty() || name.starts_with('.') ||
        std::ranges::count(declared.attributes, name) > 1) {
      fail(ErrorCode::kInvalidArgument,
           "the attribute name '{}' is empty, repeated or begins with a dot", name);
    }
  }
  if (declared.reach != Reach::kAnything) check_reach(declared);
}

bool is_custom(const OpDef& op) { return op.run == run; }

std::shared_ptr<const OpSet> with_custom_op(const OpSet& ops, std::shared_ptr<CustomOp> custom) {
  if (const OpDef* taken = ops.find(custom->declaration().name)) {
    fail(ErrorCode::kInvalidArgument, "{}",
         is_custom(*taken) ? "it is registered already"
                           : "Linnet has an operator of that name; use a domain of your own");
  }
  auto extended = std::make_shared<CustomOpSet>(std::ranges::any_of(ops.all(), is_custom)
                                                    ? static_cast<const CustomOpSet&>(ops)
                                                    : CustomOpSet{ops, {}});
  extended->add(definition_of(custom->declaration()));
  extended->customs.push_back(std::move(custom));
  return extended;
}

Values add_custom_node(Builder& builder, const OpDef& op, const SourceNode& source) {
  const auto& customs = static_cast<const CustomOpSet&>(builder.ops()).customs;
  const std::shared_ptr<CustomOp>& custom = *std::ranges::find_if(
      customs, [&](const auto& candidate) { return candidate->declaration().name == op.name; });

  const SketchedInputs inputs(source.inputs);
  const CustomOp::Use use = {source.attributes, inputs.pointers(), source.opset};
  Dims promise;
  for (const TensorView& output : ask_outputs(*custom, use, source.output_count)) {
    promise.emplace_back(onnx_code(output.dtype));
    promise.emplace_back(static_cast<int64_t>(output.shape.rank()));
    for (const int64_t size : output.shape) {
      // Clamping a stand-in gives 0, and nothing would check that: an empty node is never run.
      promise.emplace_back(size > 0 || inputs.has_stand_in(size) ? size : kMeasured);
    }
  }
  Attributes attributes = source.attributes;
  attributes.set(kOperator, custom);
  attributes.set(kOpset, source.opset);
  attributes.set(kPromise, std::move(promise));
  return builder.add(op, source.inputs, std::move(attributes), source.output_count);
}

}  // namespace linnet
