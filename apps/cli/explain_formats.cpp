#include "explain_formats.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "print.h"

namespace linnet::cli {
namespace {

using Names = std::vector<std::string>;

std::string value_label(size_t value) { return fmt::format("%{}", value); }

std::string value_labels(const std::vector<size_t>& values) {
  Names labels;
  for (const size_t value : values) labels.push_back(value_label(value));
  return join(labels, " ");
}

std::string first_few(Names names, size_t limit, std::string_view separator) {
  const size_t count = names.size();
  if (count <= limit) return join(names, separator);
  names.resize(limit);
  return fmt::format("{} and {} more", join(names, separator), count - limit);
}

size_t planned_bytes(const Explanation& explanation) {
  size_t bytes = 0;
  for (const Explanation::Slot& slot : explanation.slots) bytes += slot.bytes;
  return bytes;
}

size_t unshared_bytes(const Explanation& explanation) {
  size_t bytes = 0;
  for (const Explanation::Slot& slot : explanation.slots) {
    for (const size_t value : slot.values) bytes += explanation.values[value].bytes;
  }
  return bytes;
}

Table overview_table(const Explanation& explanation) {
  Table rows = {{"device", explanation.device}};
  for (const size_t input : explanation.inputs) {
    const Explanation::Value& value = explanation.values[input];
    rows.push_back({"input", fmt::format("{} {}: {}", value_label(input), value.name, value.type)});
  }
  for (const Explanation::Result& output : explanation.outputs) {
    rows.push_back({"output", output.value
                                  ? fmt::format("{} {}: {}", value_label(*output.value),
                                                output.name, explanation.values[*output.value].type)
                                  : output.name + ": a constant"});
  }
  rows.push_back({"sizes", "those of this run; --shape or --input sets any that are open"});
  rows.push_back({"nodes", std::to_string(explanation.steps.size())});
  rows.push_back(
      {"memory", fmt::format("{} in {} slots; {} if no value shared one",
                             bytes_text(planned_bytes(explanation)), explanation.slots.size(),
                             bytes_text(unshared_bytes(explanation)))});
  return rows;
}

Table kernels_table(const Explanation& explanation) {
  std::map<std::string, int> counts;
  for (const Explanation::Step& step : explanation.steps) {
    for (const TraceEvent& event : step.events) ++counts[event.kernel];
  }
  Table rows;
  for (const auto& [kernel, count] : counts) rows.push_back({kernel, std::to_string(count)});
  return rows;
}

// The classes that allowed or refused it. Other refusals, such as of a shape, name none.
std::string deciding_classes(const Explanation::Decision& rewrite) {
  if (!rewrite.lacking.empty()) return "lacks " + join(rewrite.lacking, ", ");
  if (!rewrite.refusal.empty()) return "not by a class";
  return rewrite.needed.empty() ? "needs no class" : "by " + join(rewrite.needed, ", ");
}

Table rewrites_table(const Explanation& explanation, bool in_full) {
  // A small model's fit on a screen.
  constexpr size_t kMostListed = 40;
  const bool lists_each = in_full || explanation.rewrites.size() <= kMostListed;
  std::map<Names, size_t> row_of_kind;
  std::vector<Names> places;
  Table rows;
  for (const Explanation::Decision& rewrite : explanation.rewrites) {
    const bool applied = rewrite.refusal.empty();
    const Names kind = {applied ? "applied" : "refused", rewrite.rule, deciding_classes(rewrite)};
    const auto [entry, is_new] = row_of_kind.emplace(kind, rows.size());
    if (is_new || lists_each) {
      entry->second = rows.size();
      rows.push_back(kind);
      places.emplace_back();
    }
    places[entry->second].push_back(rewrite.node + (applied ? "" : ": " + rewrite.refusal));
  }
  for (size_t row = 0; row < rows.size(); ++row) rows[row].push_back(first_few(places[row], 1, ""));
  if (lists_each) return rows;
  // Refusals first, and the tidying that needs no class last.
  const auto order = [](const Names& row) {
    return std::tuple(row[0] == "applied", row[2] == "needs no class", row[1], row[2]);
  };
  std::ranges::sort(rows, {}, order);
  return rows;
}

Table slots_table(const Explanation& explanation, bool in_full) {
  constexpr size_t kShownValues = 12;
  Table rows = {{"slot", "size", "values that take turns in it"}};
  for (size_t index = 0; index < explanation.slots.size(); ++index) {
    const Explanation::Slot& slot = explanation.slots[index];
    Names labels;
    for (const size_t value : slot.values) labels.push_back(value_label(value));
    rows.push_back({std::to_string(index), bytes_text(slot.bytes),
                    first_few(labels, in_full ? labels.size() : kShownValues, " ")});
  }
  return explanation.slots.empty() ? Table() : rows;
}

// One long fused name would widen its column for every node.
std::string short_op(const std::string& op, bool in_full) {
  constexpr size_t kWidest = 32;
  const size_t cut = op.rfind('+', kWidest);
  return in_full || op.size() <= kWidest || cut == std::string::npos ? op
                                                                     : op.substr(0, cut) + "+...";
}

Table nodes_table(const Explanation& explanation, bool in_full) {
  Table rows = {{"value", "slot", "device", "kernel", "op", "reads", "output", "node"}};
  for (const Explanation::Step& step : explanation.steps) {
    const Explanation::Value& output = explanation.values[step.outputs.front()];
    for (const TraceEvent& event : step.events) {
      const std::string op = short_op(event.op, in_full);
      if (&event != &step.events.front()) {
        rows.push_back(
            {"", "", event.backend, event.kernel, "| " + op, "", event.output, event.node});
        continue;
      }
      Names reads;
      for (const size_t input : step.inputs) reads.push_back(value_label(input));
      rows.push_back({value_labels(step.outputs), output.slot ? std::to_string(*output.slot) : "",
                      event.backend, event.kernel, op,
                      first_few(reads, in_full || reads.size() <= 4 ? reads.size() : 2, " "),
                      event.output, event.node});
    }
  }
  return explanation.steps.empty() ? Table() : rows;
}

Json optional_json(const std::optional<size_t>& index) { return index ? Json(*index) : Json(); }

Json::Members event_members(const TraceEvent& event) {
  return {{"name", event.node},     {"op", event.op},         {"device", event.backend},
          {"kernel", event.kernel}, {"output", event.output}, {"flops", event.flops}};
}

Json step_json(const Explanation::Step& step) {
  std::vector<Json> members;
  for (const TraceEvent& event : std::span(step.events).subspan(1)) {
    members.push_back(Json::object(event_members(event)));
  }
  Json::Members fields = event_members(step.events.front());
  fields.insert(fields.end(),
                {{"inputs", step.inputs}, {"outputs", step.outputs}, {"members", members}});
  return Json::object(fields);
}

// A quoted label of several lines. Graphviz gives a meaning to backslashes and to entities, and
// wants valid UTF-8, all of which a JSON string settles but for the ampersand.
std::string dot_label(const Names& lines) {
  Names kept;
  for (const std::string& line : lines) {
    if (line.empty()) continue;
    std::string& text = kept.emplace_back();
    for (const char byte : on_one_line(line)) text += byte == '&' ? "&amp;" : std::string(1, byte);
  }
  return Json(join(kept, "\n")).text();
}

std::string dot_step(size_t index, const Explanation::Step& step) {
  const TraceEvent& own = step.events.front();
  Names lines = {own.op, own.node, own.backend + ": " + own.kernel};
  for (const TraceEvent& member : std::span(step.events).subspan(1)) {
    lines.push_back(fmt::format("{} ({})", member.op, member.kernel));
  }
  const char* colour = own.kernel == "none" ? "white" : "#d6e8f7";
  if (own.kernel == "loop") colour = "#fde3c8";
  return fmt::format("  n{} [label={}, fillcolor=\"{}\"];\n", index, dot_label(lines), colour);
}

}  // namespace

std::string explanation_text(const Explanation& explanation, bool in_full) {
  return format_table(overview_table(explanation)) +
         format_section("Rewrites", rewrites_table(explanation, in_full)) +
         format_section("Kernels", kernels_table(explanation)) +
         format_section("Memory plan", slots_table(explanation, in_full)) +
         format_section("Nodes", nodes_table(explanation, in_full));
}

Json explanation_json(const Explanation& explanation) {
  std::vector<Json> rewrites;
  for (const Explanation::Decision& rewrite : explanation.rewrites) {
    rewrites.push_back(Json::object({{"rule", rewrite.rule},
                                     {"node", rewrite.node},
                                     {"applied", rewrite.refusal.empty()},
                                     {"needs", rewrite.needed},
                                     {"lacks", rewrite.lacking},
                                     {"reason", rewrite.refusal}}));
  }
  std::vector<Json> nodes;
  for (const Explanation::Step& step : explanation.steps) nodes.push_back(step_json(step));
  std::vector<Json> values;
  for (const Explanation::Value& value : explanation.values) {
    values.push_back(Json::object({{"name", value.name},
                                   {"type", value.type},
                                   {"bytes", value.bytes},
                                   {"slot", optional_json(value.slot)},
                                   {"alias_of", optional_json(value.alias_of)}}));
  }
  std::vector<Json> outputs;
  for (const Explanation::Result& output : explanation.outputs) {
    outputs.push_back(optional_json(output.value));
  }
  std::vector<Json> slots;
  for (const Explanation::Slot& slot : explanation.slots) {
    slots.push_back(Json::object({{"bytes", slot.bytes}, {"values", slot.values}}));
  }
  return Json::object({{"device", explanation.device},
                       {"rewrites", rewrites},
                       {"nodes", nodes},
                       {"values", values},
                       {"inputs", explanation.inputs},
                       {"outputs", outputs},
                       {"memory", Json::object({{"bytes", planned_bytes(explanation)},
                                                {"unshared_bytes", unshared_bytes(explanation)},
                                                {"slots", slots}})}});
}

std::string explanation_dot(const Explanation& explanation) {
  std::string text =
      "digraph model {\n"
      "  node [shape=box, style=\"rounded,filled\", fontname=Helvetica, fontsize=11];\n"
      "  edge [fontname=Helvetica, fontsize=9];\n";
  std::vector<std::string> sources(explanation.values.size());
  const auto add_port = [&](const std::string& id, const std::string& name) {
    text += fmt::format("  {} [label={}, shape=ellipse];\n", id, dot_label({name}));
  };
  const auto add_edge = [&](size_t value, const std::string& reader) {
    text += fmt::format("  {} -> {} [label={}];\n", sources[value], reader,
                        dot_label({" " + explanation.values[value].type}));
  };
  for (const size_t input : explanation.inputs) {
    sources[input] = fmt::format("in{}", input);
    add_port(sources[input], explanation.values[input].name);
  }
  for (size_t index = 0; index < explanation.steps.size(); ++index) {
    const Explanation::Step& step = explanation.steps[index];
    const std::string id = fmt::format("n{}", index);
    text += dot_step(index, step);
    for (const size_t input : step.inputs) add_edge(input, id);
    for (const size_t output : step.outputs) sources[output] = id;
  }
  for (size_t index = 0; index < explanation.outputs.size(); ++index) {
    const Explanation::Result& output = explanation.outputs[index];
    const std::string id = fmt::format("out{}", index);
    add_port(id, output.name);
    if (output.value) add_edge(*output.value, id);
  }
  return text + "}\n";
}

}  // namespace linnet::cli
