// Passes trust profiles blindly, so each declaration is checked against the plain loop.
#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <set>

#include "base/strided.h"
#include "ops/harness.h"

namespace linnet {
namespace {

struct Input {
  Shape shape;
  DType dtype = DType::kF32;
};

// Integers are 0 or 1, so that they are valid as indices.
struct Example {
  std::string_view op;
  std::vector<Input> inputs;
  Attributes attributes;
  bool canonical = false;  // it skips the operator's expansion
};

constexpr DType kIndex = DType::kI64;

void add_convolutions(std::vector<Example>& all) {
  for (const std::string_view op : {"Conv", "ConvTranspose"}) {
    const Attributes two_axes = {
        {"strides", Dims{2, 1}}, {"dilations", Dims{1, 2}}, {"pads", Dims{1, 0, 2, 1}}};
    all.push_back({op, {{{2, 2, 6, 5}}, {{2, 2, 3, 2}}, {{2}}}, two_axes});
    const Attributes channels_last = {{"strides", Dims{3}},
                                      {"dilations", Dims{2}},
                                      {"pads", Dims{2, -1}},
                                      {"group", int64_t{2}},
                                      {"channels_last", int64_t{1}}};
    all.push_back({op, {{{2, 11, 2}}, {{2, 1, 3}}}, channels_last, true});
  }
}

void add_pools(std::vector<Example>& all) {
  Attributes window = {{"kernel_shape", Dims{3, 2}}, {"strides", Dims{2, 1}},
                       {"dilations", Dims{1, 2}},    {"pads", Dims{1, 0, 0, 1}},
                       {"ceil_mode", int64_t{1}},    {"storage_order", int64_t{0}}};
  all.push_back({"MaxPoolWithIndices", {{{2, 2, 5, 4}}}, window, true});
  for (const int64_t channels_last : {0, 1}) {
    window.set("channels_last", channels_last);
    for (const std::string_view op : {"MaxPool", "AveragePool", "LpPool"}) {
      all.push_back({op, {{{2, 3, 5, 4}}}, window, true});
    }
  }
}

void add_integer_layers(std::vector<Example>& all) {
  const auto codes = [](const Shape& shape) { return Input{shape, DType::kU8}; };
  const Attributes attributes = {{"strides", Dims{2}},
                                 {"dilations", Dims{1}},
                                 {"pads", Dims{1, 0}},
                                 {"kernel_shape", Dims{3}},
                                 {"group", int64_t{1}},
                                 {"channels_last", int64_t{1}},
                                 {"input_zero", int64_t{0}},
                                 {"scale", 9.0F},
                                 {"to", onnx_code(DType::kU8)},
                                 {"rounding", std::vector<float>{0, 255, 0}},
                                 {"arithmetic", std::vector<float>{0, 255, 0, 2, 3, 1, 0}}};
  const auto add = [&](std::string_view op, std::vector<Input> inputs) {
    all.push_back({op, std::move(inputs), attributes, true});
  };
  const Input signal = codes({2, 7, 2});
  const Input bias = {{2}, DType::kI32};
  add("linnet.IntegerConv", {signal, {{2, 2, 3}, DType::kI8}, bias, {{2}}, {{2}}});
  add("linnet.IntegerMatMul", {signal, {{2, 2}, DType::kI8}, bias, {{2}}, {{2}}, signal});
  add("linnet.IntegerAveragePool", {signal});
  add("linnet.IntegerAdd", {signal, codes({7, 1})});
  add("linnet.IntegerMul", {codes({2}), signal});
  add("linnet.Quantize", {{{2, 3}}});
  add("linnet.Dequantize", {signal});
  add("linnet.Lookup", {signal, {{256}}});
}

void add_image_operators(std::vector<Example>& all) {
  const Input image = {{2, 4, 3, 3}};
  const Attributes axis_one = {{"axis", int64_t{1}}};
  const Attributes bins = {{"output_height", int64_t{2}}, {"pooled_shape", Dims{2, 2}}};
  all.insert(all.end(),
             {{"Resize", {image}, {{"sizes", Dims{2, 4, 5, 2}}, {"mode", "linear"}}},
              {"GridSample", {image, {{2, 2, 3, 2}}}, {{"padding_mode", "reflection"}}},
              {"RoiAlign", {image, {{3, 4}}, {{3}, kIndex}}, bins},
              {"MaxRoiPool", {{{5, 2, 3, 3}}, {{3, 5}}}, bins},
              {"GroupNormalization", {image, {{4}}, {{4}}}, {{"num_groups", int64_t{2}}}},
              {"InstanceNormalization", {image, {{4}}, {{4}}}},
              {"LRN", {image}, {{"size", int64_t{2}}, {"alpha", 1.0F}}},
              {"TopK", {image}, {{"k", Dims{2}}, {"axis", int64_t{1}}}},
              {"ArgMax", {image}, axis_one},
              {"ArgMin", {image}, axis_one}});
}

// Families whose members all take the same inputs.
void add_families(std::vector<Example>& all) {
  for (const OpDef& op : standard_ops().all()) {
    if (op.run == nullptr) continue;
    if (op.name.starts_with("Reduce")) all.push_back({op.name, {{{3, 4, 2}}}, {{"axes", Dims{1}}}});
    if (!op.profile.computation_structures.has(Structure::kPointwise)) continue;
    if (op.name == "Where" || op.name.ends_with("Cast")) continue;
    const bool logical =
        op.name == "And" || op.name == "Or" || op.name == "Xor" || op.name == "Not";
    const DType dtype = logical ? DType::kBool : op.name.starts_with("Bit") ? kIndex : DType::kF32;
    all.push_back({op.name, {{{2, 3, 4}, dtype}}});
    if (op.name == "BitShift") all.back().attributes.set("direction", "LEFT");
    if (op.inputs.max > 1) all.back().inputs.push_back({{3, 1}, dtype});
  }
}

std::vector<Example> examples() {
  const Attributes axis_one = {{"axis", int64_t{1}}};
  std::vector<Example> all = {
      {"Where", {{{3, 1}, DType::kBool}, {{2, 1, 4}}, {{4}}}},
      {"ScaledDotProductAttention",
       {{{2, 2, 3, 2}}, {{2, 1, 4, 2}}, {{2, 1, 4, 3}}, {{3, 4}}},
       {},
       true},
      {"Cast", {{{2, 3}}}, {{"to", onnx_code(DType::kF64)}}},
      {"BitCast", {{{2, 3}}}, {{"to", onnx_code(DType::kI32)}}},
      {"Reshape", {{{2, 3, 4, 2}}}, {{"shape", Dims{2, 1, 4, 3, 2}}}},
      {"Reshape", {{{2, 3, 2}}}, {{"shape", Dims{3, 2, 2}}}},
      {"Reshape", {{{2, 3, 4}}}, {{"shape", Dims{2, 6, 2}}}},
      {"Reshape", {{{2, 6, 2}}}, {{"shape", Dims{2, 3, 4}}}},
      {"Resize", {{{2, 7}}}, {{"sizes", Dims{2, 21}}}},
      {"Resize", {{{2, 9}}}, {{"sizes", Dims{2, 36}}, {"mode", "cubic"}}},
      {"Pad", {{{2, 14}}}, {{"pads", Dims{0, 1, 0, 3}}, {"mode", "reflect"}}},
      {"Transpose", {{{2, 3, 4}}}, {{"perm", Dims{2, 0, 1}}}},
      {"Expand", {{{3, 1}}}, {{"shape", Dims{2, 1, 4}}}},
      {"StridedSlice",
       {{{2, 7, 4, 3}}},
       {{"starts", Dims{0, 1, 3, 0}}, {"steps", Dims{1, 2, -1, 1}}, {"shape", Dims{2, 3, 4, 2}}}},
      {"Concat", {{{2, 3}}, {{2, 2}}}, axis_one},
      {"Pad", {{{2, 3, 4}}, {{}}}, {{"pads", Dims{0, 2, -1, 0, 1, 1}}}},
      {"Pad", {{{2, 3}}}, {{"pads", Dims{0, 2, 0, 1}}, {"mode", "reflect"}}},
      {"Gather", {{{2, 3, 4}}, {{2, 3}, kIndex}}, axis_one},
      {"Gather", {{{2, 3, 4}}, {{}, kIndex}}, axis_one},
      {"GatherElements", {{{3, 2, 4}}, {{2, 3, 4}, kIndex}}, axis_one},
      {"GatherND", {{{2, 3, 2, 4}}, {{2, 3, 2}, kIndex}}, {{"batch_dims", int64_t{1}}}},
      {"ScatterND", {{{3, 2, 4}}, {{2, 3, 2}, kIndex}, {{2, 3, 4}}}, {{"reduction", "add"}}},
      {"linnet.Linear", {{{2, 3, 4}}, {{5, 4}}}, {}, true},
      {"linnet.Linear", {{{3, 4}}, {{4, 5}}}, {{"depth_first", int64_t{1}}}, true},
      {"linnet.Linear", {{{3, 4}}, {{2, 4}}, {{3, 4}}}},
      {"MatMul", {{{2, 1, 3, 4}}, {{3, 4, 2}}}},
      {"MatMul", {{{4}}, {{3, 4, 2}}}},
      {"MatMul", {{{2, 3, 4}}, {{4}}}},
      {"MatMulInteger", {{{2, 3, 4}, DType::kU8}, {{4, 2}, DType::kI8}}},
      {"ScaledDotProductAttention", {{{2, 4, 3, 2}}, {{2, 2, 5, 2}}, {{2, 2, 5, 3}}, {{3, 5}}}},
      {"CumSum", {{{2, 5}}}, {{"axis", Dims{1}}, {"exclusive", int64_t{1}}}},
      {"CumSum", {{{2, 5}}}, {{"axis", Dims{1}}, {"reverse", int64_t{1}}}},
      {"CumProd", {{{2, 5}}}, {{"axis", Dims{1}}}},
      {"LogCumSumExp", {{{2, 5}}}, axis_one},
      {"Softmax", {{{2, 3, 4}}}, axis_one},
      {"LogSoftmax", {{{2, 3, 4}}}, axis_one},
      {"LayerNormalization", {{{2, 3, 4}}, {{3, 4}}, {{4}}}, axis_one},
      {"linnet.Moments", {{{2, 3, 4}}}, {}, true},
      {"RMSNormalization", {{{2, 3, 4}}, {{3, 1}}}, axis_one},
  };
  add_convolutions(all);
  add_pools(all);
  add_integer_layers(all);
  add_image_operators(all);
  add_families(all);
  return all;
}

Tensor random_tensor(const Input& input, std::mt19937& random) {
  std::vector<double> values(input.shape.elements());
  for (double& value : values) {
    value = is_float(input.dtype) ? std::uniform_real_distribution(0.1, 2.0)(random)
                                  : static_cast<double>(random() % 2);
  }
  return make_tensor(input.dtype, input.shape, values);
}

Tensor with_change(const Tensor& tensor, int64_t element) {
  std::vector<double> values = doubles_of(tensor);
  values[element] = is_float(tensor.dtype) ? values[element] + 2.25 : 1 - values[element];
  return make_tensor(tensor.dtype, tensor.shape, values);
}

// An example's node, with random inputs and their result.
class Trial {
 public:
  explicit Trial(const Example& example) {
    std::mt19937 random(1);
    Values values;
    for (const Input& input : example.inputs) {
      values.push_back(harness_.input(inputs.emplace_back(random_tensor(input, random))));
    }
    const OpDef& op = standard_ops().get(example.op);
    node = example.canonical
               ? harness_.builder().add(op, values, example.attributes, op.outputs.min)[0]->producer
               : harness_.add(example.op, values, example.attributes)->producer;
    output = run(inputs);
  }

  Tensor run(const std::vector<Tensor>& tensors) const {
    Integers no_symbols;
    return run_node(*node, tensors, no_symbols);
  }

  const Node* node;
  std::vector<Tensor> inputs;
  Tensor output;

 private:
  Harness harness_;
};

void check_readers(const Trial& trial, size_t input, int64_t element) {
  std::vector<Tensor> changed = trial.inputs;
  changed[input] = with_change(changed[input], element);
  const std::vector<double> before = doubles_of(trial.output);
  const std::vector<double> after = doubles_of(trial.run(changed));
  const Shape& shape = changed[input].shape;
  const Shape source = unravel(element, shape);
  for (size_t flat = 0; flat < after.size(); ++flat) {
    if (after[flat] == before[flat] || (std::isnan(after[flat]) && std::isnan(before[flat])))
      continue;
    const Shape target = unravel(static_cast<int64_t>(flat), trial.output.shape);
    for (size_t axis = 0; axis < target.rank(); ++axis) {
      const Access access = trial.node->access(input, axis);
      if (access.kind == Access::Kind::kWhole) continue;
      ASSERT_LT(access.axis, shape.rank());
      const Range read = access.reads({target[axis], target[axis] + 1}, shape[access.axis]);
      ASSERT_TRUE(read.contains(source[access.axis]))
          << "input " << input << source.to_string() << " changes output " << target.to_string();
    }
  }
}

TEST(Profiles, OnlyDeclaredReadersChange) {
  for (const Example& example : examples()) {
    SCOPED_TRACE(example.op);
    const Trial trial(example);
    for (size_t input = 0; input < trial.inputs.size(); ++input) {
      for (int64_t element = 0; element < trial.inputs[input].elements(); ++element) {
        ASSERT_NO_FATAL_FAILURE(check_readers(trial, input, element));
      }
    }
  }
}

TEST(Profiles, EveryAccessRuleHasAnExample) {
  std::set<std::string_view> covered;
  for (const Example& example : examples()) covered.insert(Trial(example).node->op->name);
  for (const OpDef& op : standard_ops().all()) {
    const bool has_rule = op.run != nullptr && op.profile.access != nullptr;
    EXPECT_EQ(covered.contains(op.name), has_rule) << op.name;
  }
}

TEST(Profiles, AViewReadsWhatItsLoopCopies) {
  for (const Example& example : examples()) {
    const Trial trial(example);
    if (!trial.node->has(Structure::kView)) continue;
    const auto layout = trial.node->op->view(*trial.node).evaluate(trial.inputs[0].shape, {});
    const std::vector<double> source = doubles_of(trial.inputs[0]);
    std::vector<double> seen;
    for (int64_t flat = 0; flat < trial.output.elements(); ++flat) {
      seen.push_back(
          source.at(layout.offset + offset_of(unravel(flat, trial.output.shape), layout.strides)));
    }
    EXPECT_EQ(seen, doubles_of(trial.output)) << example.op;
  }
}

TEST(Profiles, AreComplete) {
  for (const OpDef& op : standard_ops().all()) {
    SCOPED_TRACE(op.name);
    EXPECT_TRUE(op.profile.summary.ends_with('.'));
    EXPECT_FALSE(op.profile.pipeline.empty());
    EXPECT_FALSE(op.profile.possible_primitives.empty());
    const bool runs_bodies = op.find_attribute("control") != nullptr;
    EXPECT_EQ(op.infer != nullptr, op.run != nullptr || runs_bodies);
    EXPECT_TRUE(op.run != nullptr || op.expand != nullptr);
  }
}

}  // namespace
}  // namespace linnet
