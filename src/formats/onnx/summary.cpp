#include "formats/onnx/summary.h"

#include <algorithm>

#include "base/checked.h"
#include "base/mapped_file.h"
#include "base/range.h"
#include "formats/onnx/library.h"
#include "formats/onnx/tensors.h"

namespace linnet {
namespace {

std::vector<OnnxSummary::Port> summarize_ports(const std::vector<onnx::ValueInfoProto>& infos) {
  std::vector<OnnxSummary::Port> ports;
  ports.reserve(infos.size());
  for (const onnx::ValueInfoProto& info : infos) {
    ports.push_back({std::string(info.name),
                     info.container.empty() ? onnx::data_type_name(info.data_type)
                                            : std::string(info.container),
                     info.shape.to_string()});
  }
  return ports;
}

OnnxSummary summarize(const onnx::ModelFile& file, const OpSet& ops) {
  const onnx::ModelProto& model = file.model;
  OnnxSummary summary{.ir_version = model.ir_version,
                      .producer = std::string(model.producer_name),
                      .inputs = summarize_ports(file.graph.inputs),
                      .outputs = summarize_ports(file.graph.outputs)};
  if (!model.producer_version.empty()) {
    summary.producer += fmt::format(" {}", model.producer_version);
  }
  for (const auto& [domain, version] : model.opsets) {
    summary.opsets.emplace_back(domain.empty() ? "ai.onnx" : domain, version);
  }
  for (const auto& [key, value] : model.metadata) summary.metadata.emplace_back(key, value);

  const onnx::Library library(file);
  for (const auto& [type, count] : library.operator_counts()) {
    summary.operators.push_back({type, count, onnx::find_operator(ops, type) != nullptr});
  }
  std::sort(summary.operators.begin(), summary.operators.end(), [](const auto& a, const auto& b) {
    return a.count != b.count ? a.count > b.count : a.name < b.name;
  });

  for (const onnx::TensorProto& tensor : file.graph.initializers) {
    const int64_t elements = Shape(tensor.dims).checked_elements();
    const int64_t bytes = ceil_div(elements * onnx::data_type_bits(tensor.data_type), 8);
    summary.parameters = checked_add(summary.parameters, elements);
    summary.parameter_bytes = checked_add(summary.parameter_bytes, bytes);
  }
  return summary;
}

}  // namespace

OnnxSummary summarize_onnx(const std::filesystem::path& path, const OpSet& ops) {
  const MappedFile file(path);
  try {
    return summarize(onnx::ModelFile::parse(file.text()), ops);
  } catch (const Error& error) {
    throw error.within(path.string());
  }
}

}  // namespace linnet
