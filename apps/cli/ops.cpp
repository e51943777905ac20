#include <algorithm>
#include <cctype>
#include <utility>

#include "base/error.h"
#include "base/suggest.h"
#include "command.h"
#include "engine/sample_node.h"
#include "ir/profile_names.h"
#include "ops/registry.h"
#include "print.h"

namespace linnet::cli {
namespace {

using Names = std::vector<std::string>;

constexpr std::string_view kMarkdownHead = R"(# Operators

<!-- Written by `linnet ops --markdown > docs/operators.md`. Edit the code, not this page. -->

These are the operators that a model file may use. `linnet ops NAME` prints one's profile, and
[models.md](models.md) has the opsets, element types and limits.

| Entry | Means |
| --- | --- |
| loop | the operator's own plain loop |
| expansion | it is replaced by other operators on import |
| subgraphs | it runs its subgraphs, each compiled for the device |
| kernel | tuned SIMD kernels do all of the work |
| no work | nothing is left to run: the result shares its input's memory, or is known at load |

The `cpu` column comes from running a typical float32 node, and repeats `reference` for an operator
that has none. The parts of an expansion may have kernels, and other types, ranks and attributes may
take the plain loop: `linnet explain MODEL` shows what each node of a model gets.
)";

// An operator's definition, with what a sample node shows of it.
struct Entry {
  explicit Entry(const OpDef& definition) : op(&definition), sample(try_sample_node(definition)) {}

  std::string name() const { return std::string(op->name); }
  std::string summary() const { return std::string(op->profile.summary); }

  std::string on_reference() const {
    if (op->profile.computation_structures.has(Structure::kReshape)) return "no work";
    if (op->run != nullptr) return "loop";
    return op->infer != nullptr ? "subgraphs" : "expansion";
  }

  std::string on_cpu() const {
    if (!sample || std::ranges::count(sample->cpu_kernels, "loop") > 0) return on_reference();
    return sample->cpu_kernels.empty() ? "no work" : "kernel";
  }

  // Empty if the sample kept its operator.
  Names expansion() const {
    return sample && sample->expansion != Names{name()} ? sample->expansion : Names{};
  }

  // By input, and then by axis of the output.
  std::vector<Names> access() const {
    std::vector<Names> inputs;
    for (size_t input = 0; sample && input < sample->access.size(); ++input) {
      Names& axes = inputs.emplace_back();
      for (const Access& axis : sample->access[input]) axes.push_back(describe(axis));
    }
    return inputs;
  }

  const OpDef* op;
  std::optional<SampleNode> sample;
};

Names to_names(const std::vector<std::string_view>& views) { return {views.begin(), views.end()}; }

std::string list_or_none(const Names& names) { return names.empty() ? "none" : join(names, ", "); }

std::string arity_text(Arity arity) {
  if (arity.max == Arity::kMany) return fmt::format("{} or more", arity.min);
  if (arity.max == arity.min) return std::to_string(arity.min);
  return fmt::format("{} to {}", arity.min, arity.max);
}

Json arity_json(Arity arity) {
  return Json::object(
      {{"min", arity.min}, {"max", arity.max == Arity::kMany ? Json() : arity.max}});
}

Json entry_json(const Entry& entry) {
  const Profile& profile = entry.op->profile;
  std::vector<Json> attributes;
  for (const AttributeDef& attribute : entry.op->attributes) {
    if (attribute.internal) continue;
    attributes.push_back(Json::object(
        {{"name", attribute.name}, {"input", attribute.input < 0 ? Json() : attribute.input}}));
  }
  return Json::object({
      {"name", entry.name()},
      {"summary", entry.summary()},
      {"internal", entry.op->internal},
      {"inputs", arity_json(entry.op->inputs)},
      {"outputs", arity_json(entry.op->outputs)},
      {"attributes", attributes},
      {"computation_structures", names_of(profile.computation_structures)},
      {"preservation_classes", names_of(profile.preservation_classes)},
      {"possible_primitives", profile.possible_primitives},
      {"pipeline", profile.pipeline},
      {"reference", entry.on_reference()},
      {"cpu", entry.op->internal ? Json() : entry.on_cpu()},
      {"sample", entry.sample ? Json(entry.sample->text) : Json()},
      {"access", entry.access()},
      {"expansion", entry.expansion()},
      {"cpu_kernels", entry.sample ? entry.sample->cpu_kernels : Names()},
  });
}

Table access_rows(const Entry& entry) {
  const std::vector<Names> inputs = entry.access();
  if (inputs.empty()) {
    if (entry.op->profile.access != nullptr) return {{"access", "depends on the node"}};
    return {{"access", entry.op->run != nullptr ? "whole" : "that of its expansion"}};
  }
  Table rows;
  for (size_t input = 0; input < inputs.size(); ++input) {
    rows.push_back({input == 0 ? "access" : "",
                    fmt::format("input {}: [{}]", input, join(inputs[input], ", "))});
  }
  return rows;
}

std::string entry_text(const Entry& entry) {
  const Profile& profile = entry.op->profile;
  Names attributes;
  for (const AttributeDef& attribute : entry.op->attributes) {
    if (attribute.internal) continue;
    attributes.emplace_back(attribute.name);
    if (attribute.input >= 0) attributes.back() += fmt::format(" (input {})", attribute.input);
  }
  Table rows = {
      {"name", entry.name() + (entry.op->internal ? " (made by the compiler)" : "")},
      {"summary", entry.summary()},
      {"inputs", arity_text(entry.op->inputs)},
      {"outputs", arity_text(entry.op->outputs)},
      {"attributes", list_or_none(attributes)},
      {"computation_structures", list_or_none(names_of(profile.computation_structures))},
      {"preservation_classes", list_or_none(names_of(profile.preservation_classes))},
      {"possible_primitives", list_or_none(to_names(profile.possible_primitives))},
      {"pipeline", list_or_none(to_names(profile.pipeline))},
  };
  if (entry.sample) rows.push_back({"sample", entry.sample->text});
  for (Names& row : access_rows(entry)) rows.push_back(std::move(row));
  if (!entry.expansion().empty()) rows.push_back({"expansion", join(entry.expansion(), ", ")});
  rows.push_back({"reference", entry.on_reference()});
  // An internal operator has no sample that could tell.
  if (!entry.op->internal) rows.push_back({"cpu", entry.on_cpu()});
  if (entry.on_cpu() == "kernel") rows.back()[1] += ": " + join(entry.sample->cpu_kernels, ", ");
  return format_table(rows);
}

std::string list_text(const std::vector<Entry>& entries) {
  Table rows = {{"operator", "reference", "cpu", "summary"}};
  for (const Entry& entry : entries) {
    rows.push_back({entry.name(), entry.on_reference(), entry.on_cpu(), entry.summary()});
  }
  return format_table(rows);
}

std::string domain_of(const Entry& entry) {
  const size_t dot = entry.op->name.rfind('.');
  return dot == std::string_view::npos ? "" : entry.name().substr(0, dot);
}

std::string markdown(std::vector<Entry> entries) {
  std::ranges::sort(entries, {}, [](const Entry& e) { return std::pair(domain_of(e), e.name()); });
  std::string text(kMarkdownHead);
  std::optional<std::string> section;
  for (const Entry& entry : entries) {
    const std::string domain = domain_of(entry);
    if (std::exchange(section, domain) != domain) {
      text += fmt::format(
          "\n## {}\n\n| Operator | `reference` | `cpu` | Does |\n| --- | --- | --- | --- |\n",
          domain.empty() ? "The default domain" : domain);
    }
    std::string summary;
    for (const char letter : entry.op->profile.summary) {
      if (letter == '|' || letter == '*') summary += '\\';
      summary += letter;
    }
    text += fmt::format("| {} | {} | {} | {} |\n",
                        entry.op->name.substr(domain.empty() ? 0 : domain.size() + 1),
                        entry.on_reference(), entry.on_cpu(), summary);
  }
  return text;
}

// Case does not matter, and a domain may be left out.
const OpDef& find_operator(const std::string& name) {
  const auto is_name = [&](std::string_view candidate) {
    const auto lower = [](unsigned char letter) { return std::tolower(letter); };
    return std::ranges::equal(candidate, name, {}, lower, lower);
  };
  Names names;
  for (const OpDef& op : standard_ops().all()) {
    if (is_name(op.name)) return op;
    names.emplace_back(op.name);
  }
  for (const OpDef& op : standard_ops().all()) {
    if (is_name(op.name.substr(op.name.rfind('.') + 1))) return op;
  }
  const std::string hint = did_you_mean(name, names);
  fail(ErrorCode::kInvalidArgument, "there is no operator '{}'; {}", name,
       hint.empty() ? "`linnet ops` lists them" : hint);
}

class OpsCommand : public Command {
 public:
  void declare(Options& options) override {
    const Option name = options.add("NAME", name_, "An operator; without one, all are listed");
    const Option json = options.flag("--json", json_, "Print JSON");
    options.flag("--markdown", markdown_, "Print the list as a page of Markdown")
        .excludes(name)
        .excludes(json);
  }

  void run() override {
    if (name_) {
      const Entry entry(find_operator(*name_));
      return json_ ? print_json(entry_json(entry)) : print(entry_text(entry));
    }
    std::vector<Entry> entries;
    for (const OpDef& op : standard_ops().all()) {
      if (!op.internal) entries.emplace_back(op);
    }
    if (markdown_) return print(markdown(entries));
    if (!json_) return print(list_text(entries));
    std::vector<Json> list;
    for (const Entry& entry : entries) list.push_back(entry_json(entry));
    print_json(list);
  }

 private:
  std::optional<std::string> name_;
  bool json_ = false;
  bool markdown_ = false;
};

}  // namespace

std::unique_ptr<Command> ops_command() { return std::make_unique<OpsCommand>(); }

}  // namespace linnet::cli
