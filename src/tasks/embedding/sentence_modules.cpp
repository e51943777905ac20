#include "tasks/embedding/sentence_modules.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/convert.h"
#include "base/json_field.h"
#include "formats/safetensors.h"
#include "hub/names.h"

namespace linnet {
namespace {

struct PoolingName {
  std::string_view name;
  const char* older_flag;
};

// In the order of Pooling.
constexpr auto kPoolingNames = std::to_array<PoolingName>({
    {"cls", "pooling_mode_cls_token"},
    {"max", "pooling_mode_max_tokens"},
    {"mean", "pooling_mode_mean_tokens"},
    {"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens"},
    {"weightedmean", "pooling_mode_weightedmean_tokens"},
    {"lasttoken", "pooling_mode_lasttoken"},
});

bool flag(const JsonField& field, bool fallback) {
  return field.present() ? field.boolean() : fallback;
}

// "Tanh" for "torch.nn.modules.activation.Tanh".
std::string class_name(const JsonField& field) {
  const std::string path = field.text();
  return path.substr(path.rfind('.') + 1);
}

void read_pooling(const JsonField& config, SentenceModules& modules) {
  modules.pools_prompt = flag(config["include_prompt"], true);
  std::vector<Pooling> poolings;
  if (const JsonField mode = config["pooling_mode"]; mode.present()) {
    for (const JsonField& name : mode.is_list() ? mode.elements() : std::vector{mode})
      poolings.push_back(pooling_named(name.text()));
  } else {
    for (const PoolingName& known : kPoolingNames) {
      if (flag(config[known.older_flag], false)) poolings.push_back(pooling_named(known.name));
    }
  }
  if (!poolings.empty()) modules.poolings = poolings;
}

std::vector<float> floats_of(const NamedConstants& tensors, const std::string& name,
                             const Shape& shape) {
  const auto found = tensors.find(name);
  if (found == tensors.end() || found->second.shape() != shape ||
      !is_float(found->second.dtype())) {
    fail(ErrorCode::kModel, "it calls for the tensor '{}', floats of shape {}, which is {}", name,
         shape.to_string(), found == tensors.end() ? "missing" : "not so");
  }
  std::vector<float> values(shape.elements());
  convert(found->second.dtype(), found->second.load().data, 1, DType::kF32, values.data(),
          std::ssize(values));
  return values;
}

using Activation = double (*)(double);

Activation read_activation(const JsonField& field) {
  const std::string name = field.present() ? class_name(field) : "Tanh";
  if (name == "Identity") return [](double x) { return x; };
  if (name == "Tanh") return [](double x) { return std::tanh(x); };
  if (name == "ReLU") return [](double x) { return std::max(x, 0.0); };
  if (name == "Sigmoid") return [](double x) { return 1 / (1 + std::exp(-x)); };
  if (name == "GELU") return [](double x) { return x * std::erfc(-x / std::sqrt(2)) / 2; };
  field.reject("Identity, Tanh, ReLU, Sigmoid or GELU");
}

// One product for each text, which is nothing beside the encoder's.
class Dense {
 public:
  Dense(const JsonField& config, const NamedConstants& tensors)
      : inputs_(config["in_features"].integer(1, 1 << 20)),
        outputs_(config["out_features"].integer(1, 1 << 20)),
        weights_(floats_of(tensors, "linear.weight", {outputs_, inputs_})),
        bias_(flag(config["bias"], true) ? floats_of(tensors, "linear.bias", {outputs_})
                                         : std::vector<float>(outputs_)),
        activation_(read_activation(config["activation_function"])),
        adds_input_(flag(config["use_residual"], false)) {
    if (const JsonField input = config["module_input_name"];
        input.present() && input.text() != "sentence_embedding") {
      input.reject("sentence_embedding");
    }
    if (adds_input_ && inputs_ != outputs_)
      projection_ = floats_of(tensors, "residual.weight", {outputs_, inputs_});
  }

  void operator()(std::vector<float>& x) const {
    if (std::ssize(x) != inputs_) {
      fail(ErrorCode::kModel, "a Dense module takes {} numbers, but is given {}", inputs_,
           x.size());
    }
    std::vector<float> y(outputs_);
    for (int64_t row = 0; row < outputs_; ++row) {
      const auto product = [&](const std::vector<float>& matrix) {
        return std::inner_product(x.begin(), x.end(), matrix.begin() + row * inputs_, 0.0);
      };
      double sum = activation_(product(weights_) + bias_[row]);
      if (adds_input_) sum += projection_.empty() ? x[row] : product(projection_);
      y[row] = static_cast<float>(sum);
    }
    x = std::move(y);
  }

 private:
  int64_t inputs_;
  int64_t outputs_;
  std::vector<float> weights_;
  std::vector<float> bias_;
  std::vector<float> projection_;  // of the input that is added, if its size differs
  Activation activation_;
  bool adds_input_;
};

Dense read_dense(const ModelPath& folder) {
  if (!(folder / "model.safetensors").exists()) {
    fail(ErrorCode::kNotImplemented,
         "{} has no model.safetensors, and a pickle checkpoint can run code when it is read; save "
         "the model again with sentence-transformers",
         folder.string());
  }
  const NamedConstants tensors = read_safetensors_folder(folder);
  return read_json_file(folder / "config.json",
                        [&](const JsonField& config) { return Dense(config, tensors); });
}

struct Module {
  std::string type;
  std::string path;
};

std::vector<Module> read_list(const JsonField& list) {
  std::vector<Module> modules;
  for (const JsonField& entry : list.elements()) {
    const Module module = {class_name(entry["type"]), entry["path"].text()};
    if (!module.path.empty() && !is_repository_path(module.path))
      entry["path"].reject("a folder beside modules.json");
    if (modules.empty()) {
      if (module.type != "Transformer" || !module.path.empty())
        entry["type"].reject("a Transformer in the model's own folder");
    } else if (modules.size() == 1) {
      if (module.type != "Pooling") entry["type"].reject("Pooling");
    } else if (module.type != "Dense" && module.type != "Normalize" && module.type != "Dropout") {
      entry["type"].reject("Dense, Normalize or Dropout");
    }
    modules.push_back(module);
  }
  return modules;
}

// Of the rows from `first` on.
float pool_column(Pooling pooling, const float* column, size_t width, size_t first, size_t rows) {
  if (pooling == Pooling::kCls) return column[first * width];
  if (pooling == Pooling::kLastToken) return column[(rows - 1) * width];
  float largest = column[first * width];
  double sum = 0;
  double weights = 0;
  for (size_t row = first; row < rows; ++row) {
    const double weight = pooling == Pooling::kWeightedMean ? static_cast<double>(row + 1) : 1;
    largest = std::max(largest, column[row * width]);
    sum += weight * column[row * width];
    weights += weight;
  }
  if (pooling == Pooling::kMax) return largest;
  return static_cast<float>(sum / (pooling == Pooling::kMeanBySqrt ? std::sqrt(weights) : weights));
}

}  // namespace

Pooling pooling_named(std::string_view name) {
  const auto* known = std::ranges::find(kPoolingNames, name, &PoolingName::name);
  if (known == kPoolingNames.end())
    fail(ErrorCode::kNotImplemented, "the pooling '{:.40}' is unknown", name);
  return static_cast<Pooling>(known - kPoolingNames.begin());
}

void normalize(std::vector<float>& vector) {
  const double length =
      std::sqrt(std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0));
  for (float& value : vector) value = static_cast<float>(value / std::max(length, 1e-12));
}

SentenceModules SentenceModules::read(const ModelPath& folder) {
  SentenceModules modules;
  if (!(folder / "modules.json").exists()) return modules;
  for (const Module& module : read_json_file(folder / "modules.json", read_list)) {
    if (module.type == "Pooling") {
      read_json_file(folder / module.path / "config.json",
                     [&](const JsonField& config) { read_pooling(config, modules); });
    }
    if (module.type == "Dense") modules.steps.emplace_back(read_dense(folder / module.path));
    if (module.type == "Normalize") modules.steps.emplace_back(normalize);
  }
  const ModelPath settings = folder / "config_sentence_transformers.json";
  if (!settings.exists()) return modules;
  const size_t kept = read_json_file(settings, [](const JsonField& config) {
    return config["truncate_dim"].integer(1, INT32_MAX, INT32_MAX);
  });
  modules.steps.emplace_back([kept](std::vector<float>& x) { x.resize(std::min(kept, x.size())); });
  return modules;
}

std::vector<float> SentenceModules::apply(std::span<const float> states, size_t width,
                                          size_t prompt_tokens) const {
  const size_t rows = states.size() / width;
  const size_t first = pools_prompt ? 0 : std::min(prompt_tokens, rows - 1);
  std::vector<float> vector;
  for (const Pooling pooling : poolings) {
    for (size_t column = 0; column < width; ++column)
      vector.push_back(pool_column(pooling, &states[column], width, first, rows));
  }
  for (const auto& step : steps) step(vector);
  return vector;
}

}  // namespace linnet
