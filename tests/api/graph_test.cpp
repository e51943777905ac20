#include "linnet/cpp/graph.hpp"

#include <thread>

#include "expect_error.h"

namespace linnet {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr linnet_dtype kF32 = LINNET_DTYPE_F32;
constexpr linnet_dtype kI64 = LINNET_DTYPE_I64;
constexpr linnet_status kInvalid = LINNET_ERROR_INVALID_ARGUMENT;
constexpr linnet_status kMalformed = LINNET_ERROR_MODEL;
constexpr linnet_status kUnknown = LINNET_ERROR_NOT_IMPLEMENTED;

Tensor list(const std::vector<float>& values) { return Tensor::from({std::ssize(values)}, values); }

std::vector<float> run(const Model& model, const Tensor& x, size_t output = 0) {
  return Session(model).run({{"x", x}})[output].to_vector();
}

// A graph whose one input is a list of floats.
class Graphs : public testing::Test {
 public:
  void start(const Operators& operators = {}) {
    graph = Graph::create(operators);
    x = graph.add_input("x", kF32, {"n"});
  }

  void SetUp() override { start(); }

  Model finish(Value y) {
    graph.add_output("y", y);
    return graph.compile();
  }

  testing::AssertionResult refuses(const std::string& op, const std::vector<Value>& inputs,
                                   const std::vector<Attribute>& attributes, linnet_status status,
                                   std::string_view words) {
    return throws([&] { graph.add(op, inputs, attributes); }, status, words);
  }

  Graph graph;
  Value x = LINNET_NO_VALUE;
};

TEST_F(Graphs, DescribeTheirValues) {
  const Value image = graph.add_input("image", kF32, {"batch", 3, "n"});
  const Value weights = graph.add_constant(Tensor::zeros(kF32, {8, 3, 4}));
  const Port filtered = graph.describe(graph.add("Conv", {image, weights}, {{"pads", {0, 0}}}));
  EXPECT_EQ(filtered.dtype, kF32);
  EXPECT_THAT(filtered.shape, ElementsAre(-1, 8, -1));
  EXPECT_THAT(filtered.size_names, ElementsAre("batch", "", "n - 3"));
  EXPECT_EQ(graph.describe(graph.add("Cast", {x}, {{"to", kI64}})).dtype, kI64);
  EXPECT_EQ(graph.describe(graph.add("SequenceConstruct", {x, x})).kind, LINNET_PORT_SEQUENCE);
}

TEST_F(Graphs, GrowAfterCompilingAndAreOutlivedByTheirModels) {
  const Tensor top = Tensor::from({}, {2});
  const Value clipped = graph.add("Clip", {x, LINNET_NO_VALUE, graph.add_constant(top)});
  top.fill(100);
  const Model first = finish(clipped);
  graph.add_output("negated", graph.add("Neg", {clipped}));
  const Model second = graph.compile();
  graph.reset();
  EXPECT_EQ(first.outputs().size(), 1);
  EXPECT_THAT(first.outputs()[0].size_names, ElementsAre("n"));
  EXPECT_THAT(run(first, list({-5, 1, 3})), ElementsAre(-5, 1, 2));
  EXPECT_THAT(run(second, list({7}), 1), ElementsAre(-2));
}

TEST_F(Graphs, RefuseABadNodeAndStayAsTheyWere) {
  const Value pair = graph.add_input("pair", kF32, {2});
  const Value three = graph.add_constant(list({1, 2, 3}));
  const Value integers = graph.add("Cast", {x}, {{"to", kI64}});
  EXPECT_TRUE(refuses("Sofmax", {x}, {}, kUnknown, "no such operator; did you mean Softmax"));
  EXPECT_TRUE(refuses("Sizes", {}, {}, kUnknown, "no such operator"));
  EXPECT_TRUE(refuses("Relu", {x}, {{"alpha", 1}}, kUnknown, "'alpha' is not supported"));
  EXPECT_TRUE(refuses("Elu", {x}, {{"alpha", "one"}}, kMalformed, "'alpha' has the wrong type"));
  EXPECT_TRUE(refuses("Softmax", {x}, {{"axis", 0}, {"axis", 0}}, kMalformed, "given twice"));
  EXPECT_TRUE(refuses("Softmax", {x}, {{"axis", 1}}, kMalformed, "axis 1 is out of range"));
  EXPECT_TRUE(refuses("Add", {x}, {}, kMalformed, "it has 1 input, but should have 2"));
  EXPECT_TRUE(refuses("Add", {LINNET_NO_VALUE, x}, {}, kMalformed, "input 0 is left out"));
  EXPECT_TRUE(refuses("Add", {x, integers}, {}, kMalformed, "int64"));
  EXPECT_TRUE(refuses("Add", {pair, three}, {}, kInvalid, "do not broadcast"));

  // Its first half requires that n is 1 or 3, which must not outlast it.
  EXPECT_TRUE(refuses("Sum", {x, three, pair}, {}, kInvalid, "Sum 'Sum_4'"));
  const Value five = graph.add_constant(list({1, 2, 3, 4, 5}));
  graph.add_output("y", graph.add("MatMul", {x, five}));
  const auto outputs =
      Session(graph.compile()).run({{"x", list({1, 1, 1, 1, 1})}, {"pair", list({0, 0})}});
  EXPECT_THAT(outputs[0].to_vector(), ElementsAre(15));
}

TEST_F(Graphs, RefuseBadPortsAndForeignValues) {
  const auto refuses_input = [&](const std::string& name, const std::vector<Size>& shape,
                                 std::string_view words) {
    return throws([&] { graph.add_input(name, kF32, shape); }, kInvalid, words);
  };
  EXPECT_TRUE(refuses_input("x", {1}, "has an input 'x' already"));
  EXPECT_TRUE(refuses_input("", {1}, "needs a name"));
  EXPECT_TRUE(refuses_input("deep", std::vector<Size>(LINNET_MAX_RANK + 1, 1), "10"));
  EXPECT_THROW(graph.add_input("huge", kF32, {INT64_MAX, INT64_MAX}), Error);
  EXPECT_TRUE(throws([&] { graph.compile(); }, kMalformed, "graph: it has no outputs"));

  Graph other = Graph::create();
  EXPECT_TRUE(refuses("Relu", {other.add_input("x", kF32, {1})}, {}, kInvalid, "input 0 is no"));
  EXPECT_TRUE(refuses("Relu", {x + 1}, {}, kInvalid, "input 0 is no value of this graph"));
  EXPECT_TRUE(throws([&] { graph.add_output("y", LINNET_NO_VALUE); }, kInvalid, "no value"));
  EXPECT_THAT(run(finish(x), list({4})), ElementsAre(4));
  EXPECT_TRUE(throws([&] { graph.add_output("y", x); }, kInvalid, "has an output 'y' already"));
}

TEST_F(Graphs, CheckTheirCArguments) {
  linnet_value y = x;
  ASSERT_EQ(linnet_graph_add_node(graph.get(), "Neg", &y, 1, nullptr, &y, 1), LINNET_OK);
  EXPECT_THAT(run(finish(y), list({4})), ElementsAre(-4));

  EXPECT_TRUE(invalid(linnet_graph_add_node(graph.get(), nullptr, &x, 1, nullptr, &y, 1), "op"));
  EXPECT_EQ(y, LINNET_NO_VALUE);
  EXPECT_TRUE(
      invalid(linnet_graph_add_node(graph.get(), "Neg", nullptr, 1, nullptr, &y, 1), "inputs"));
  EXPECT_TRUE(
      invalid(linnet_graph_add_node(graph.get(), "Neg", &x, 1, nullptr, nullptr, 1), "outputs"));
  EXPECT_TRUE(failed(linnet_graph_add_node(graph.get(), "Neg", &x, 1, nullptr, nullptr, 0),
                     kMalformed, "0 outputs"));
  for (int kind = 0; kind <= LINNET_ATTRIBUTE_GRAPH + 1; ++kind) {
    if (kind == LINNET_ATTRIBUTE_INTEGER || kind == LINNET_ATTRIBUTE_REAL) continue;
    const linnet_attribute null = {
        .name = "alpha", .kind = static_cast<linnet_attribute_kind>(kind), .count = 1};
    const linnet_node_options options = {sizeof options, &null, 1};
    EXPECT_TRUE(invalid(linnet_graph_add_node(graph.get(), "Elu", &x, 1, &options, &y, 1),
                        "attribute 'alpha'"));
  }
  linnet_graph* stale = graph.get();
  graph.reset();
  EXPECT_TRUE(invalid(linnet_graph_add_output(stale, "z", x), "graph"));
}

TEST_F(Graphs, TakeAxesThatOnlyARunTells) {
  const Value square = graph.add_input("square", kF32, {2, 2});
  const Value sum = graph.add("ReduceSum", {square, graph.add_input("axes", kI64, {1})});
  const Value negated = graph.add("Neg", {sum});
  EXPECT_EQ(graph.describe(negated).dtype, LINNET_DTYPE_UNDEFINED);
  EXPECT_TRUE(refuses("Neg", {sum, sum}, {}, kMalformed, "it has 2 inputs"));

  Session session(finish(graph.add("Cast", {negated}, {{"to", kF32}})));
  const auto summed = [&](int64_t axis) {
    return session
        .run({{"x", list({})},
              {"square", Tensor::from({2, 2}, {1, 2, 10, 20})},
              {"axes", Tensor::from<int64_t>({1}, {axis})}})[0]
        .to_vector();
  };
  EXPECT_THAT(summed(0), ElementsAre(-11, -22));
  EXPECT_THAT(summed(1), ElementsAre(-3, -30));
  EXPECT_TRUE(throws([&] { graph.optimize(); }, kInvalid, "depends on 'axes'"));
  graph.add_output("untyped", negated);
  EXPECT_TRUE(throws([&] { graph.compile(); }, kMalformed, "state it with a final Cast"));
}

TEST_F(Graphs, KeepBranchesToTheGraphThatTheyCaptureFrom) {
  Graph branch = Graph::create();
  branch.add_output("z", branch.add("Neg", {branch.add_capture(graph, x)}));
  const std::vector<Attribute> branches = {{"then_branch", branch}, {"else_branch", branch}};
  EXPECT_TRUE(throws([&] { branch.compile(); }, kInvalid, "can only be an attribute"));
  EXPECT_TRUE(throws([&] { graph.add_capture(graph, x); }, kInvalid, "its own value"));

  Graph other = Graph::create();
  const Value flag = other.add_input("flag", LINNET_DTYPE_BOOL, {});
  EXPECT_TRUE(throws([&] { other.add("If", {flag}, branches); }, kInvalid, "the one graph"));
  EXPECT_TRUE(throws([&] { branch.add_capture(other, flag); }, kInvalid, "the one graph"));

  const Value is_set =
      graph.add("Cast", {graph.add("ReduceMax", {x})}, {{"to", LINNET_DTYPE_BOOL}});
  const Value y = graph.add("If", {is_set}, branches);
  branch.reset();
  EXPECT_THAT(run(finish(y), list({1, 2})), ElementsAre(-1, -2));
}

TEST_F(Graphs, LimitHowDeepTheyNest) {
  Graph leaf = Graph::create();
  leaf.add_output("z", leaf.add_constant(list({1})));
  const Value yes = graph.add_constant(Tensor::from<bool>({}, {true}));
  graph.add_output("y", graph.add("If", {yes}, {{"then_branch", leaf}, {"else_branch", leaf}}));
  const std::vector<Attribute> itself = {{"then_branch", leaf}, {"else_branch", graph}};
  for (int depth = 2; depth <= 64; ++depth) graph.add("If", {yes}, itself);
  EXPECT_TRUE(refuses("If", {yes}, itself, kUnknown, "nest more than 64 deep"));
}

TEST_F(Graphs, ShowTheirOptimization) {
  const Value rows = graph.add_input("rows", kF32, {"n", 4});
  const Value product =
      graph.add("MatMul", {rows, graph.add_constant(Tensor::zeros(kF32, {4, 8}))});
  graph.add("Sin", {product}, {}, {.name = "unused"});
  graph.add_output("y", graph.add("Relu", {product}));

  const Optimization cpu = graph.optimize();
  EXPECT_EQ(cpu.node_count_before, 3);
  EXPECT_EQ(cpu.node_count_after, 1);
  EXPECT_THAT(cpu.text_before, HasSubstr("# unused"));
  EXPECT_THAT(cpu.text_after, HasSubstr("MatMul+Relu"));
  EXPECT_THAT(cpu.rewrites, Contains(Field(&Optimization::Rewrite::rule, "remove dead code")));

  ModelOptions reference;
  reference.device = "reference";
  EXPECT_EQ(graph.optimize(reference).text_after, cpu.text_before);
}

TEST_F(Graphs, KeepWhatARunCompilesInTheModelsAllocator) {
  // Zeros would be packed as sparse weights, and take no room.
  const Value weights = graph.add_constant(Tensor::from({64, 64}, std::vector<float>(4096, 1)));
  const Value product = graph.add("MatMul", {graph.add_input("rows", kF32, {2, 64}), weights});
  const Value sum = graph.add("ReduceSum", {product, graph.add_input("axes", kI64, {1})});
  graph.add_output("y", graph.add("Cast", {sum}, {{"to", kF32}}));
  const Allocator models = Allocator::counting();
  const Allocator sessions = Allocator::counting();
  ModelOptions model_options;
  model_options.allocator = models.get();
  const Model model = graph.compile(model_options);
  SessionOptions session_options;
  session_options.allocator = sessions.get();
  Session(model, session_options)
      .run({{"x", list({})},
            {"rows", Tensor::zeros(kF32, {2, 64})},
            {"axes", Tensor::from<int64_t>({1}, {0})}});
  EXPECT_GE(models.statistics().bytes_in_use, sizeof(float) * 64 * 64);
  EXPECT_GT(sessions.statistics().peak_bytes, 0U);
  EXPECT_EQ(sessions.statistics().bytes_in_use, 0U);
}

// ---- Custom operators

void twice(const OperatorCall& call) {
  for (size_t index = 0; index < call.output().element_count; ++index) {
    call.output_data()[index] = 2 * call.input_data(0)[index];
  }
}

class CustomOperators : public Graphs {
 protected:
  // Starts a graph in which `definition` is "my.Op".
  void use(OperatorDefinition definition) {
    definition.domain = "my";
    definition.name = "Op";
    if (!definition.compute) definition.compute = twice;
    Operators operators = Operators::create();
    operators.add(definition);
    start(operators);
  }

  Value add(const std::vector<Value>& inputs, const std::vector<Attribute>& attributes = {}) {
    return graph.add("Op", inputs, attributes, {.domain = "my"});
  }
};

TEST_F(CustomOperators, AreReleasedAfterTheirLastUser) {
  auto token = std::make_shared<int>();
  const std::weak_ptr<int> watched = token;
  use({.compute = [token = std::move(token)](const OperatorCall& call) { twice(call); }});
  Session session(finish(add({x})));
  graph.reset();
  EXPECT_THAT(session.run({{"x", list({1, 2})}})[0].to_vector(), ElementsAre(2, 4));
  EXPECT_FALSE(watched.expired());
  session.reset();
  EXPECT_TRUE(watched.expired());
}

TEST_F(CustomOperators, RefuseBadDefinitions) {
  Operators operators = Operators::create();
  const auto refused = [&](OperatorDefinition definition, std::string_view words) {
    if (definition.name.empty()) definition.name = "Op";
    definition.compute = twice;
    return throws([&] { operators.add(definition); }, kInvalid, words);
  };
  operators.add({.domain = "my", .name = "Op", .compute = twice});
  EXPECT_TRUE(refused({.domain = "my"}, "my.Op: it is registered already"));
  EXPECT_TRUE(refused({.domain = "ai.onnx", .name = "Add"}, "Linnet has an operator of that name"));
  EXPECT_TRUE(refused({.min_inputs = 2}, "exceeds the greatest"));
  EXPECT_TRUE(refused({.min_inputs = 0}, "needs an infer callback"));
  EXPECT_TRUE(refused({.min_outputs = 0}, "must have an output"));
  EXPECT_TRUE(refused({.attributes = {{"a", 1}, {"a", 2}}}, "'a' is empty, repeated"));
  EXPECT_TRUE(refused({.attributes = {{"body", graph}}}, "cannot take one of kind 8"));
  EXPECT_TRUE(refused({.access = LINNET_ACCESS_ELEMENTWISE}, "must be pure"));
  EXPECT_TRUE(
      refused({.is_pure = true, .access = LINNET_ACCESS_WINDOW, .window_after = -1}, "2^40"));
  EXPECT_TRUE(throws([&] { operators.add({.name = "Op"}); }, kInvalid, "compute"));

  start(operators);
  operators.add({.name = "Later", .compute = twice});
  EXPECT_TRUE(refuses("Later", {x}, {}, kUnknown, "no such operator"));
}

TEST_F(CustomOperators, GetAttributesOfEachKindOrTheirDefaults) {
  std::string seen;
  const auto infer = [&](const OperatorCall& call) {
    const linnet_attribute* given = call.plain().attributes;
    float element = 0;
    if (given[6].tensor != nullptr) check(linnet_tensor_read_floats(given[6].tensor, &element, 1));
    seen = (testing::Message() << given[0].integer << given[1].real << given[2].text
                               << given[3].integers[given[3].count - 1] << given[4].reals[0]
                               << call.attribute("texts").texts[given[5].count - 1] << element)
               .GetString();
  };
  use({.attributes = {{"integer", 0},
                      {"real", 2.0},
                      {"text", "c"},
                      {"integers", {4}},
                      {"reals", {5.0}},
                      {"texts", {"f"}},
                      {"tensor", Tensor()}},
       .required_attribute_count = 1,
       .infer = infer});
  add({x}, {{"integer", 1}});
  EXPECT_EQ(seen, "12c45f0");
  add({x}, {{"tensor", list({9})},
            {"texts", {"x", "y"}},
            {"reals", {0.5, 1.0}},
            {"integers", {0, 7}},
            {"text", "z"},
            {"real", -1.0},
            {"integer", 3}});
  EXPECT_EQ(seen, "3-1z70.5y9");
  EXPECT_TRUE(throws([&] { add({x}); }, kMalformed, "the attribute 'integer' is missing"));
  EXPECT_TRUE(throws([&] { add({x}, {{"integer", 1.5}}); }, kMalformed, "but is a real"));
  EXPECT_TRUE(throws([&] { add({x}, {{"other", 1}}); }, kUnknown, "'other' is not supported"));
}

TEST_F(CustomOperators, AreFoldedAndMergedOnlyIfPure) {
  for (const bool is_pure : {false, true}) {
    int calls = 0;
    const auto counted = [&](const OperatorCall& call) {
      ++calls;
      twice(call);
    };
    use({.compute = counted, .is_pure = is_pure});
    const Value constant = add({graph.add_constant(list({10}))});
    const Model model = finish(graph.add("Sum", {add({x}), add({x}), constant}));
    calls = 0;
    EXPECT_THAT(run(model, list({1})), ElementsAre(24));
    EXPECT_EQ(calls, is_pure ? 1 : 3);
    EXPECT_THAT(graph.optimize().text_after, HasSubstr("my.Op(%0)"));
  }
}

TEST_F(CustomOperators, ShareSizesThatTheyCopyAndMeasureOthers) {
  use({.min_outputs = 2,
       .max_outputs = 2,
       .infer =
           [](const OperatorCall& call) {
             const int64_t length = call.input(0).shape[0];
             call.set_output(1, kI64, {length, 2, length + 1, std::max<int64_t>(length, 0)});
           },
       .compute =
           [](const OperatorCall& call) {
             twice(call);
             std::fill_n(call.output_data<int64_t>(1), call.output(1).element_count, 7);
           }});
  const std::vector<Value> results = graph.add_node("Op", {x}, 2, {}, {.domain = "my"});
  EXPECT_THAT(graph.describe(results[1]).size_names, ElementsAre("n", "", Not("n"), Not("n")));
  Session session(finish(results[1]));
  for (const int64_t length : {3, 0, 50}) {
    const auto outputs = session.run({{"x", Tensor::zeros(kF32, {length})}});
    EXPECT_THAT(outputs[0].shape(), ElementsAre(length, 2, length + 1, length));
    EXPECT_THAT(outputs[0].to_vector<int64_t>(), testing::Each(7));
  }
}

TEST_F(CustomOperators, AreHeldToTheShapesThatTheyState) {
  const auto check_answers = [&](const Shape& before, const Shape& in_run) {
    use({.infer =
             [&](const OperatorCall& call) {
               call.set_output(0, kF32, call.is_run() ? in_run : before);
             },
         .compute = [](const OperatorCall& /*call*/) { ADD_FAILURE(); }});
    const Model model = finish(add({x}));
    EXPECT_TRUE(throws([&] { run(model, list({1})); }, LINNET_ERROR_RUNTIME, "in this run, but"));
  };
  check_answers({1}, {100});
  check_answers({-1, 1}, {1, 100});
  check_answers({-1}, {1, 100});
  check_answers({-1}, {-1});

  use({.infer = [](const OperatorCall& call) { call.plain().outputs[0].rank = 11; }});
  EXPECT_TRUE(throws([&] { add({x}); }, kInvalid, "rank of at most 10"));
  use({.infer = [](const OperatorCall& call) { call.set_output(0, kF32, {1, 1}); },
       .is_pure = true,
       .access = LINNET_ACCESS_ELEMENTWISE});
  EXPECT_TRUE(throws([&] { add({x}); }, kMalformed, "output 0 must have the shape of input 0"));
  const Value text = graph.add_constant(Tensor::from_strings({1}, {"a"}));
  EXPECT_TRUE(throws([&] { add({text}); }, kUnknown, "cannot take or give strings"));
}

// The sum of the two elements before each and the one after it, with the ends repeated.
void smooth(const OperatorCall& call) {
  const int64_t length = call.input(0).shape[0];
  for (int64_t index = 0; index < length; ++index) {
    float& sum = call.output_data()[index] = 0;
    for (const int64_t offset : {-2, -1, 1}) {
      sum += call.input_data(0)[std::clamp<int64_t>(index + offset, 0, length - 1)];
    }
  }
}

TEST_F(CustomOperators, StreamIfTheyDeclareWhatTheyRead) {
  const Tensor squares = list({0, 1, 4, 9, 16, 25, 36, 49, 64, 81});
  const auto streamed = [&](bool is_incremental, int64_t piece_size) {
    Session session(graph.compile());
    EXPECT_EQ(session.start_stream({{"x", squares}}).is_incremental, is_incremental);
    std::vector<float> joined;
    while (const Tensor piece = session.read_stream(piece_size)) {
      for (const float element : piece.to_vector()) joined.push_back(element);
    }
    return joined;
  };
  for (const auto access : {LINNET_ACCESS_ANY, LINNET_ACCESS_WINDOW}) {
    use({.compute = smooth,
         .is_pure = true,
         .access = access,
         .window_axis = -1,
         .window_before = 2,
         .window_after = 1});
    finish(add({graph.add("Abs", {x})}));
    for (const int64_t piece_size : {1, 3, 10}) {
      EXPECT_THAT(streamed(access == LINNET_ACCESS_WINDOW, piece_size),
                  ElementsAre(1, 4, 10, 21, 38, 61, 90, 125, 166, 194));
    }
  }
  use({.is_pure = true, .access = LINNET_ACCESS_ELEMENTWISE});
  finish(add({x}));
  EXPECT_THAT(streamed(true, 4), ElementsAre(0, 2, 8, 18, 32, 50, 72, 98, 128, 162));
}

TEST_F(CustomOperators, FailWithTheirOwnStatusAndWords) {
  use({.compute = [](const OperatorCall& call) {
    if (call.input_data(0)[0] < 0) throw Error(LINNET_ERROR_HARDWARE, "the sensor is off");
    twice(call);
  }});
  Session session(finish(graph.add("Op", {x}, {}, {.domain = "my", .name = "read"})));
  EXPECT_TRUE(throws([&] { session.run({{"x", list({-1})}}); }, LINNET_ERROR_HARDWARE,
                     "my.Op 'read': its compute callback failed: the sensor is off"));
  EXPECT_THAT(session.run({{"x", list({1})}})[0].to_vector(), ElementsAre(2));
}

TEST_F(CustomOperators, AreNotBlamedForAnEarlierFailure) {
  linnet_operator_definition definition = LINNET_OPERATOR_DEFINITION_INIT;
  definition.domain = "my";
  definition.name = "Op";
  definition.compute = [](const linnet_operator_call*, void*) { return kInvalid; };
  const Operators operators = Operators::create();
  check(linnet_operators_add(operators.get(), &definition));
  start(operators);
  const Model model = finish(add({x}));
  ASSERT_EQ(linnet_tensor_fill(nullptr, 0), kInvalid);
  EXPECT_TRUE(throws([&] { run(model, list({1})); }, kInvalid, "failed: invalid argument"));
}

TEST_F(CustomOperators, MayCallBackWithoutADeadlock) {
  use({.infer = [&](const OperatorCall& /*call*/) { graph.add("Neg", {x}); }});
  EXPECT_TRUE(throws([&] { add({x}); }, kInvalid, "another call is using the graph"));

  use({.infer = [&](const OperatorCall& /*call*/) { graph.reset(); }});
  EXPECT_NE(add({x}), LINNET_NO_VALUE);

  Graph inner = Graph::create();
  inner.add_output("y", inner.add("Neg", {inner.add_input("x", kF32, {"n"})}));
  use({.compute = [&](const OperatorCall& call) {
    const Tensor given = Tensor::wrap({1}, call.input_data(0), 1);
    *call.output_data() = run(inner.compile(), given)[0];
  }});
  EXPECT_THAT(run(finish(add({x})), list({5})), ElementsAre(-5));
}

TEST_F(CustomOperators, ServeThreadsThatCompileAndRunAtOnce) {
  use({.is_pure = true, .access = LINNET_ACCESS_ELEMENTWISE});
  const Model shared = finish(add({graph.add("Neg", {x})}));
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&, value = static_cast<float>(thread)] {
      EXPECT_THAT(run(graph.compile(), list({value})), ElementsAre(-2 * value));
      EXPECT_THAT(run(shared, list({value, 1})), ElementsAre(-2 * value, -2));
    });
  }
}

}  // namespace
}  // namespace linnet
