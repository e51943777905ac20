#include "output_summary.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/convert.h"
#include "base/error.h"
#include "base/strings.h"
#include "print.h"

namespace linnet::cli {
namespace {

constexpr int64_t kShownElements = 6;

// Of the finite elements. Strings count as neither kind.
struct Statistics {
  double min = std::numeric_limits<double>::infinity();
  double max = -std::numeric_limits<double>::infinity();
  double mean = 0;
  int64_t finite = 0;
  int64_t not_finite = 0;
};

Statistics statistics_of(const TensorView& tensor) {
  Statistics statistics;
  double sum = 0;
  const int64_t count = tensor.dtype == DType::kString ? 0 : tensor.elements();
  for (int64_t index = 0; index < count; ++index) {
    const auto value = read_as<double>(tensor.dtype, tensor.data, index);
    if (!std::isfinite(value)) continue;
    statistics.min = std::min(statistics.min, value);
    statistics.max = std::max(statistics.max, value);
    sum += value;
    ++statistics.finite;
  }
  statistics.mean = sum / static_cast<double>(statistics.finite);
  statistics.not_finite = count - statistics.finite;
  return statistics;
}

std::string element_text(const TensorView& tensor, int64_t index) {
  if (tensor.dtype == DType::kString) return fmt::format("'{}'", tensor.as<String>()[index].text());
  if (is_float(tensor.dtype) || is_narrow(tensor.dtype)) {
    return fmt::format("{:.6g}", read_as<double>(tensor.dtype, tensor.data, index));
  }
  if (is_signed_integer(tensor.dtype)) {
    return std::to_string(read_as<int64_t>(tensor.dtype, tensor.data, index));
  }
  return std::to_string(read_as<uint64_t>(tensor.dtype, tensor.data, index));
}

std::string elements_text(const TensorView& tensor) {
  std::string text = "[";
  for (int64_t index = 0; index < std::min(tensor.elements(), kShownElements); ++index) {
    text += (index > 0 ? ", " : "") + element_text(tensor, index);
  }
  if (tensor.elements() <= kShownElements) return text + "]";
  text += ", ...]";
  const Statistics statistics = statistics_of(tensor);
  if (statistics.finite > 0) {
    text += fmt::format("  min {:.6g}  max {:.6g}  mean {:.6g}", statistics.min, statistics.max,
                        statistics.mean);
  }
  if (statistics.not_finite > 0) text += fmt::format("  {} not finite", statistics.not_finite);
  return text;
}

void add_rows(const std::string& name, const TensorView& value, Table& rows) {
  if (!is_container(value)) return rows.push_back({name, value.describe(), elements_text(value)});
  rows.push_back({name, describe_any(value)});
  const Sequence& sequence = sequence_of(value);
  for (int64_t index = 0; index < std::min(sequence.size(), kShownElements); ++index) {
    const bool is_maps = sequence.container() == Container::kMaps;
    const std::string part = !is_maps     ? fmt::format("[{}]", index)
                             : index == 0 ? " keys"
                                          : " values";
    add_rows(name + part, sequence[index], rows);
  }
}

Json value_json(const std::string& name, const TensorView& value) {
  if (is_container(value)) {
    const Sequence& sequence = sequence_of(value);
    std::vector<Json> tensors;
    for (int64_t index = 0; index < sequence.size(); ++index) {
      tensors.push_back(value_json(fmt::format("{}[{}]", name, index), sequence[index]));
    }
    return Json::object({{"name", name},
                         {"dtype", name_of(value.dtype)},
                         {"kind", name_of(sequence.container())},
                         {"tensors", sequence.is_absent() ? Json() : Json(tensors)}});
  }
  const Statistics statistics = statistics_of(value);
  return Json::object({
      {"name", name},
      {"dtype", name_of(value.dtype)},
      {"shape", std::vector(value.shape.begin(), value.shape.end())},
      {"min", statistics.min},
      {"max", statistics.max},
      {"mean", statistics.mean},
      {"not_finite", statistics.not_finite},
  });
}

}  // namespace

std::string summary_text(std::span<const Port> ports, std::span<const TensorView> outputs) {
  Table rows;
  for (size_t index = 0; index < outputs.size(); ++index)
    add_rows(ports[index].name, outputs[index], rows);
  return format_table(rows);
}

Json summary_json(const Model& model, std::span<const TensorView> outputs) {
  std::vector<Json> entries;
  for (size_t index = 0; index < outputs.size(); ++index) {
    entries.push_back(value_json(model.outputs()[index].name, outputs[index]));
  }
  return Json::object({{"device", model.device()}, {"outputs", entries}});
}

}  // namespace linnet::cli
