#include "lef_summary.h"

#include <algorithm>
#include <array>
#include <ctime>

#include "base/error.h"
#include "formats/lef/source.h"
#include "ops/registry.h"

namespace linnet::cli {
namespace {

using lef::Entry;

std::vector<OnnxSummary::Port> summarize(const std::vector<DeclaredPort>& ports) {
  std::vector<OnnxSummary::Port> rows;
  for (const DeclaredPort& port : ports) {
    if (port.has_default) continue;
    const std::string_view type =
        port.container == Container::kNone ? name_of(port.dtype) : name_of(port.container);
    rows.push_back({port.name, std::string(type), port.shape.to_string()});
  }
  return rows;
}

std::vector<OnnxSummary::Operator> count_operators(const Graph& graph) {
  std::map<std::string_view, int64_t> counts;
  for (const Node* node : graph.nodes()) ++counts[node->op->name];
  std::vector<OnnxSummary::Operator> operators;
  operators.reserve(counts.size());
  for (const auto& [name, count] : counts) operators.push_back({std::string(name), count, true});
  std::ranges::sort(operators, [](const auto& a, const auto& b) {
    return a.count != b.count ? a.count > b.count : a.name < b.name;
  });
  return operators;
}

std::string version_of(const lef::Header& header) {
  return fmt::format("{}.{}", header.major_version, header.minor_version);
}

std::string date_of(std::time_t seconds) {
  std::tm parts = {};
  std::array<char, 64> text{};
  if (gmtime_r(&seconds, &parts) == nullptr) return std::to_string(seconds);
  return {text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%d %H:%M:%S UTC", &parts)};
}

std::string compression_of(const Entry& entry) {
  if (entry.compression == Entry::Compression::kNone) return "";
  return fmt::format("zstd{}{}", entry.shuffle > 1 ? ", shuffled" : "",
                     entry.compression == Entry::Compression::kZstd ? "" : ", dictionary");
}

std::string size_text(uint64_t bytes) { return bytes_text(static_cast<int64_t>(bytes)); }

std::string_view kind_of(const Entry& entry) {
  constexpr std::array<std::string_view, 6> kNames = {"unknown", "tensor",     "file",
                                                      "graph",   "onnx graph", "dictionary"};
  const auto number = static_cast<size_t>(entry.kind);
  return kNames[number < kNames.size() ? number : 0];
}

struct Total {
  int64_t tensors = 0;
  int64_t elements = 0;
  uint64_t stored_bytes = 0;
};

// Plain tensors count by their type.
std::map<std::string, Total> totals_by_coding(const lef::Reader& file) {
  std::map<std::string, Total> totals;
  for (const Entry& entry : file.entries()) {
    if (entry.kind != Entry::Kind::kTensor) continue;
    const bool is_plain = entry.coding == lef::Coding();
    Total& total =
        totals[is_plain ? fmt::format("plain {}", name_of(entry.dtype)) : entry.coding.name];
    ++total.tensors;
    total.elements += entry.shape.elements();
    total.stored_bytes += entry.stored_size;
  }
  return totals;
}

Json entry_json(const Entry& entry) {
  Json::Members members = {{"name", entry.name}};
  if (entry.kind == Entry::Kind::kTensor) {
    members.insert(members.end(),
                   {{"dtype", name_of(entry.dtype)},
                    {"shape", std::vector<int64_t>(entry.shape.begin(), entry.shape.end())},
                    {"coding", entry.coding.name},
                    {"coding_parameters", entry.coding.parameters}});
  } else {
    members.emplace_back("kind", kind_of(entry));
  }
  const std::string compression = compression_of(entry);
  members.insert(members.end(), {{"offset", entry.offset},
                                 {"bytes", entry.size},
                                 {"stored_bytes", entry.stored_size},
                                 {"compression", compression.empty() ? Json() : compression},
                                 {"crc32", entry.crc}});
  return Json::object(members);
}

}  // namespace

OnnxSummary summarize(const std::shared_ptr<const lef::Reader>& file) {
  file->check();
  OnnxSummary summary = {.metadata = {file->metadata().begin(), file->metadata().end()}};
  for (const auto& [coding, total] : totals_by_coding(*file)) {
    summary.parameters += total.elements;
    summary.parameter_bytes += static_cast<int64_t>(total.stored_bytes);
  }
  try {
    const ImportedModel model = lef::source_of(file)->import({standard_ops()});
    summary.inputs = summarize(model.inputs);
    summary.outputs = summarize(model.outputs);
    if (model.graph) summary.operators = count_operators(*model.graph);
  } catch (const Error&) {
    return summary;  // the command says why it does not load
  }
  return summary;
}

void check_if_packed(const std::filesystem::path& path) {
  if (lef::is_lef(path)) lef::Reader::open(path)->check();
}

Table lef_facts(const lef::Reader& file) {
  const lef::Header& header = file.header();
  return {{"format", "LEF " + version_of(header)},
          {"size", size_text(header.file_size())},
          {"hash", header.hash.to_string()},
          {"packed", date_of(header.timestamp)}};
}

std::string lef_sections(const lef::Reader& file, bool lists_tensors) {
  Table codings;
  for (const auto& [coding, total] : totals_by_coding(file)) {
    const double bits = 8 * static_cast<double>(total.stored_bytes) /
                        static_cast<double>(std::max<int64_t>(total.elements, 1));
    codings.push_back({coding,
                       fmt::format("{} tensor{}", total.tensors, total.tensors == 1 ? "" : "s"),
                       size_text(total.stored_bytes), fmt::format("{:.2f} bits an element", bits)});
  }
  Table parts;
  Table tensors;
  for (const Entry& entry : file.entries()) {
    const std::string size = size_text(entry.stored_size);
    if (entry.kind != Entry::Kind::kTensor) {
      parts.push_back({std::string(kind_of(entry)), entry.name, size, compression_of(entry)});
    } else if (lists_tensors) {
      tensors.push_back({entry.name, TensorView{entry.dtype, entry.shape}.describe(),
                         entry.coding.to_string(), size, compression_of(entry)});
    }
  }
  return format_section("Codings", codings) + format_section("Other contents", parts) +
         format_section("Tensors", tensors);
}

Json::Members lef_members(const lef::Reader& file) {
  std::vector<Json> tensors;
  std::vector<Json> parts;
  for (const Entry& entry : file.entries()) {
    (entry.kind == Entry::Kind::kTensor ? tensors : parts).push_back(entry_json(entry));
  }
  Json::Members codings;
  for (const auto& [coding, total] : totals_by_coding(file)) {
    codings.emplace_back(coding, Json::object({{"tensors", total.tensors},
                                               {"elements", total.elements},
                                               {"stored_bytes", total.stored_bytes}}));
  }
  const lef::Header& header = file.header();
  return {{"version", version_of(header)},
          {"bytes", header.file_size()},
          {"hash", header.hash.to_string()},
          {"timestamp", header.timestamp},
          {"codings", Json::object(codings)},
          {"contents", parts},
          {"tensors", tensors}};
}

}  // namespace linnet::cli
