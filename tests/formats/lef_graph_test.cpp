// Stored graphs. tests/e2e/test_lef_graphs.py sends all of ONNX's node tests through them.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <regex>
#include <set>

#include "base/mapped_file.h"
#include "formats/lef/graph.h"
#include "formats/lef/reader.h"
#include "formats/lef/source.h"
#include "formats/lef/stored_operators.h"
#include "formats/lef/writer.h"
#include "formats/onnx/import.h"
#include "ir/text.h"
#include "ops/registry.h"
#include "passes/passes.h"
#include "support/onnx_writer.h"
#include "support/scratch_folder.h"

namespace linnet::lef {
namespace {

std::shared_ptr<const OnnxSource> onnx_of(const std::string& graph) {
  return OnnxSource::copying("source", test::model(graph));
}

ImportedModel simplified(const OnnxSource& source) {
  ImportedModel model = source.import({standard_ops()});
  if (model.graph) passes::simplify(*model.graph);
  return model;
}

std::string file_of(const GraphParts& parts) {
  std::string bytes;
  Writer writer(&bytes);
  writer.add_graph(parts.graph);
  for (const GraphTensor& tensor : parts.tensors) writer.add_tensor(tensor.name, tensor.constant);
  writer.add_file("unread.txt", "unread");
  writer.commit();
  return bytes;
}

ImportedModel imported(const std::string& file, std::span<const NamedTensor> known = {}) {
  return source_of(Reader::copying("m", file))->import({standard_ops(), known});
}

// y = x * w + z * z, for constants w and z.
std::string scaling() {
  return test::input("x", test::kFloat, {"n", 2}) +
         test::initializer(test::float_tensor("w", {1, 2})) +
         test::initializer(test::float_tensor("z", {3, 4})) + test::node("Mul", {"x", "w"}, {"a"}) +
         test::node("Mul", {"z", "z"}, {"b"}) + test::node("Add", {"a", "b"}, {"y"}) +
         test::output("y");
}

TEST(LefGraph, ItComesBackWithItsNamesAndTheRangesOfFoldedNodes) {
  // Only the Gather, which becomes a dead slice, says that n is at least 4.
  const ImportedModel model = simplified(*onnx_of(
      scaling() +
      test::initializer(test::tensor("three", test::kInt64, {}) + test::integer_field(7, 3)) +
      test::node("Gather", {"x", "three"}, {"unused"}) +
      test::node("RandomNormalLike", {"y"}, {"noise"}) + test::output("noise")));
  const ImportedModel back = imported(file_of(*store_graph(model)));
  EXPECT_EQ(to_text(*back.graph), to_text(*model.graph));
  EXPECT_EQ(back.inputs[0].shape.to_string(), "[n, 2]");
  EXPECT_EQ(back.graph->symbols().bounds(back.graph->inputs()[0]->shape[0]).low, 4);
  EXPECT_EQ(back.graph->symbols().requirements().size(),
            model.graph->symbols().requirements().size());
}

TEST(LefGraph, ConstantsHaveTheirOwnNamesOrTheirUsersOrThoseThatAreKnown) {
  const ImportedModel model = simplified(
      *onnx_of(scaling() + test::node("Softsign", {"y"}, {"soft"}) + test::output("soft")));
  const auto names_with = [&](const NamedConstants& known) {
    std::vector<std::string> names;
    const GraphParts parts = *store_graph(model, known);
    for (const GraphTensor& tensor : parts.tensors) {
      names.push_back(tensor.name + " " + tensor.uses.at(0).node->name);
    }
    return names;
  };
  EXPECT_EQ(names_with({}), (std::vector<std::string>{"w a", "b y", "soft:1 soft"}));
  const Constant& weight = *model.graph->nodes()[0]->inputs[1]->constant;
  EXPECT_EQ(names_with({{"layer.weight", weight}, {"b", Constant(Tensor::floats({1}, {0}))}}),
            (std::vector<std::string>{"layer.weight a", "b#2 y", "soft:1 soft"}));
}

TEST(LefGraph, AnInputWithADefaultKeepsItInOnnxsForm) {
  const auto source = onnx_of(scaling() + test::input("z", test::kFloat, {2}));
  const ImportedModel model = simplified(*source);
  std::string obstacle;
  EXPECT_FALSE(store_graph(model, {}, &obstacle));
  EXPECT_EQ(obstacle, "the input 'z' has a default");

  const GraphParts parts = store_onnx(*source, &model);
  ASSERT_EQ(parts.tensors.size(), 2);
  EXPECT_EQ(parts.tensors[0].uses.size(), 1);
  const std::string file = file_of(parts);
  EXPECT_EQ(to_text(*imported(file).graph), to_text(*source->import({standard_ops()}).graph));
  const Tensor given = Tensor::floats({2}, {5, 6});
  EXPECT_EQ(imported(file, std::array{NamedTensor{"z", given}}).graph->inputs().size(), 2);
}

TEST(LefGraph, AnImportOfEitherFormReportsDamageThatItDoesNotRead) {
  const auto source = onnx_of(scaling());
  for (const GraphParts& parts : {*store_graph(simplified(*source)), store_onnx(*source)}) {
    std::string file = file_of(parts);
    file[file.find("unread")] ^= 1;
    EXPECT_TRUE(fails_saying("m: the inner file 'unread.txt' is damaged", [&] { imported(file); }));
  }
}

TEST(LefGraph, OnlyAFileHasAnIdentity) {
  const ScratchFolder folder;
  const std::string file = file_of(store_onnx(*onnx_of(scaling())));
  const auto mapped = Reader::open(folder.write("m.lef", file));
  EXPECT_CONTAINS(source_of(mapped)->identity(), mapped->hash().to_string());
  EXPECT_CONTAINS(onnx_source_of(mapped)->identity(), mapped->hash().to_string());
  EXPECT_NE(source_of(Reader::open(folder.write("n.lef", file)))->identity(),
            source_of(mapped)->identity());
  EXPECT_EQ(source_of(Reader::copying("m", file))->identity(), "");
}

// Files name these, so none may be renamed or dropped.
TEST(StoredOperators, EachIsDefinedWithItsAttributes) {
  for (const StoredOperator& stored : stored_operators()) {
    const OpDef* op = standard_ops().find(stored.name);
    ASSERT_TRUE(op != nullptr && op->infer != nullptr) << stored.name;
    for (const auto& [name, kind] : stored.attributes) {
      // The layout is chosen only for the convolution that replaces this one.
      if (stored.name == "ConvInteger" && name == "channels_last") continue;
      EXPECT_NE(op->find_attribute(name), nullptr) << stored.name << " " << name;
    }
  }
}

std::string text_of(Arity arity) {
  if (arity.max == Arity::kMany) return fmt::format("{}+", arity.min);
  return arity.min == arity.max ? std::to_string(arity.min)
                                : fmt::format("{}-{}", arity.min, arity.max);
}

std::string signature_of(StoredOperator op) {
  constexpr std::array kKinds = {"i", "b", "f", "s", "[i]", "[z]", "[f]", "[s]", "t"};
  std::ranges::sort(op.attributes, {}, &StoredOperator::Attribute::name);
  std::string text = fmt::format("{} {} {} ", op.name, text_of(op.inputs), text_of(op.outputs));
  for (const auto& [name, kind] : op.attributes) {
    text += fmt::format("{}:{} ", name, kKinds[static_cast<size_t>(kind)]);
  }
  return text;
}

TEST(StoredOperators, TheyAreThoseOfTheSpecification) {
  const MappedFile page(LINNET_LEF_SPECIFICATION);
  std::istringstream lines(
      std::string(page.text().substr(page.text().find("| Operators | Inputs |"))));
  const std::regex row(R"(\| (.*?) \| ([-+\d]+) \| ([-+\d]+) \|(?: `(.*?)`)? \|.*)");
  std::set<std::string> specified;
  std::smatch cells;
  for (std::string line; std::getline(lines, line) && !line.empty();) {
    if (!std::regex_match(line, cells, row)) continue;
    std::istringstream names(cells.str(1));
    for (std::string name; std::getline(names >> std::ws, name, ',');) {
      specified.insert(fmt::format("{} {} {} {}{}", name, cells.str(2), cells.str(3), cells.str(4),
                                   cells[4].matched ? " " : ""));
    }
  }
  std::set<std::string> stored;
  for (const StoredOperator& op : stored_operators()) stored.insert(signature_of(op));
  EXPECT_EQ(stored, specified);
}

}  // namespace
}  // namespace linnet::lef
