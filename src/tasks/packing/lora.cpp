#include "tasks/packing/lora.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/unicode.h"
#include "formats/lefx/delta.h"
#include "formats/lefx/difference.h"
#include "formats/lefx/low_rank.h"
#include "formats/packed_folder.h"
#include "formats/safetensors.h"
#include "text/tokenizers/pattern.h"

namespace linnet::packing {
namespace {

namespace fs = std::filesystem;
using Form = lefx::Change::Form;

constexpr const char* kConfigFile = "adapter_config.json";
constexpr const char* kWeightsFile = "adapter_model.safetensors";
constexpr const char* kHead = "lm_head.weight";
constexpr std::string_view kMend = "merge it with PEFT, and pack the merged model with --base";

bool is_on(const JsonField& field) {
  if (field.is_boolean()) return field.boolean();
  if (field.is_list()) return !field.elements().empty();
  return field.is_object() ? !field.keys().empty() : field.present();
}

// A number for each module, by the first of some regular expressions that ends its name.
class ByModule {
 public:
  ByModule(double usual, const JsonField& patterns) : usual_(usual) {
    for (const std::string& key : patterns.keys()) {
      patterns_.emplace_back(tokenizers::Pattern::regex(fmt::format(R"(\A(.*\.)?({})\z)", key)),
                             patterns[key].number(0, 1e9));
    }
  }

  double operator()(const std::string& module) const {
    for (const auto& [pattern, value] : patterns_) {
      if (pattern.find(module).start != tokenizers::kNowhere) return value;
    }
    return usual_;
  }

 private:
  double usual_;
  std::vector<std::pair<tokenizers::Pattern, double>> patterns_;
};

struct Config {
  ByModule rank;
  ByModule alpha;
  bool divides_by_root = false;
};

void refuse_other_kinds(const JsonField& config) {
  const auto refuse = [](const std::string& what) {
    fail(ErrorCode::kNotImplemented, "an adapter with {} is not supported; {}", what, kMend);
  };
  const std::string type = config["peft_type"].text();
  if (type != "LORA") refuse(fmt::format("the peft_type {:.40}, which is not LORA,", type));
  for (const char* key : {"alora_invocation_tokens", "arrow_config", "kasa_config",
                          "layer_replication", "monteclora_config", "target_parameters",
                          "trainable_token_indices", "use_bdlora", "use_qalora"}) {
    if (is_on(config[key])) refuse(key);
  }
  // The other ways to begin also change the base's weights.
  const JsonField start = config["init_lora_weights"];
  const std::string way = start.is_text() ? start.text() : "gaussian";
  if (way != "gaussian" && way != "eva" && way != "orthogonal") {
    refuse(fmt::format("init_lora_weights '{:.40}'", way));
  }
}

Config read_config(const JsonField& config) {
  refuse_other_kinds(config);
  return {{config["r"].number(1, 1e9, 8), config["rank_pattern"]},
          {config["lora_alpha"].number(0, 1e9, 8), config["alpha_pattern"]},
          is_on(config["use_rslora"])};
}

Tensor floats_of(const Constant& tensor) {
  if (!is_float(tensor.dtype()) || tensor.shape().rank() == 0 || tensor.shape().elements() == 0) {
    fail(ErrorCode::kModel, "a tensor is {}{}, and not an array of floats", name_of(tensor.dtype()),
         tensor.shape().to_string());
  }
  Tensor floats = Tensor::copy_of(lefx::converted(tensor.load(), DType::kF32));
  if (!std::ranges::all_of(floats.span<float>(), [](float x) { return std::isfinite(x); })) {
    fail(ErrorCode::kModel, "a tensor holds NaN or infinity, as after training has diverged");
  }
  return floats;
}

// Of tensors of one shape.
double relative_distance(const Tensor& given, const Tensor& reference) {
  const Tensor a = lefx::converted(given, DType::kF32);
  const Tensor b = lefx::converted(reference, DType::kF32);
  double apart = 0;
  double size = 0;
  for (int64_t index = 0, count = a.elements(); index < count; ++index) {
    const double expected = b.as<float>()[index];
    apart += (a.as<float>()[index] - expected) * (a.as<float>()[index] - expected);
    size += expected * expected;
  }
  return apart > 0 ? std::sqrt(apart / size) : 0;
}

// DoRA gives each output's weights the length that it has learnt.
Tensor dora_factors(Tensor lengths, const Tensor& merged, bool by_row) {
  const Shape sides = lefx::as_matrix(merged).shape;
  std::vector<double> squares(sides[by_row ? 0 : 1]);
  if (lengths.elements() != std::ssize(squares)) {
    fail(ErrorCode::kModel, "its magnitudes do not suit the base's weight");
  }
  for (int64_t index = 0, count = merged.elements(); index < count; ++index) {
    const double weight = merged.as<float>()[index];
    squares[by_row ? index / sides[1] : index % sides[1]] += weight * weight;
  }
  for (size_t index = 0; index < squares.size(); ++index) {
    float& factor = lengths.as<float>()[index];
    factor = squares[index] > 0 ? static_cast<float>(factor / std::sqrt(squares[index])) : 0;
  }
  lengths.shape = {std::ssize(squares)};
  return lengths;
}

class Importer {
 public:
  Importer(lefx::Draft& draft, const lef::Reader& base, Config config)
      : draft_(draft), base_(base), config_(std::move(config)), names_(base.tensor_names()) {
    const ModelPath folder = folder_of(base.shared_from_this());
    const Manifest manifest = Manifest::of(folder);
    if (manifest.origin != Manifest::Origin::kCheckpoint) {
      fail(ErrorCode::kInvalidArgument,
           "an adapter needs a base that was packed from a Hugging Face checkpoint, and {} was not",
           base.name());
    }
    is_gpt2_ = read_json_file(folder / "config.json", [](const JsonField& model) {
      return model["model_type"].text() == "gpt2";
    });
    has_encoder_ = manifest.task == Manifest::Task::kRewriting ||
                   manifest.task == Manifest::Task::kTranscription;
    if (manifest.task != Manifest::Task::kGeneration || find(kHead)) return;
    for (const char* table : {"embed_tokens.weight", "wte.weight"}) {
      if (!tied_table_) tied_table_ = find(table);
    }
  }

  void run(const NamedConstants& tensors) {
    std::map<std::string, Module> modules;
    for (const auto& [key, tensor] : tensors) {
      if (!is_utf8(key)) fail(ErrorCode::kModel, "a tensor's name is not in UTF-8");
      std::string_view name = key;
      if (name.starts_with("base_model.model.")) name.remove_prefix(17);
      const size_t dot =
          std::min({name.find(".lora_"), name.find(".base_layer."), name.rfind('.')});
      const std::string_view part = dot == std::string_view::npos ? "" : name.substr(dot + 1);
      modules[std::string(name.substr(0, dot))].emplace(part, tensor);
    }
    if (modules.empty()) fail(ErrorCode::kModel, "it has no tensors");
    for (auto& [name, module] : modules) {
      try {
        add_module(name, module);
      } catch (const Error& error) {
        throw error.within(fmt::format("the module '{:.200}'", name));
      }
    }
    // PEFT saves a tied head too if it has adapted it along with the embeddings.
    if (tied_table_ && is_changed(*tied_table_) && !is_changed(kHead)) {
      draft_.add({kHead, Form::kSame, *tied_table_, std::nullopt, true});
    }
    draft_.manifest().outdates_graph = true;
  }

 private:
  using Module = std::map<std::string, Constant>;  // by the rest of their names

  static std::optional<Constant> take(Module& module, const std::string& part) {
    auto node = module.extract(part);
    return node ? std::optional(std::move(node.mapped())) : std::nullopt;
  }

  bool is_changed(const std::string& name) const {
    return std::ranges::count(draft_.manifest().changes, name, &lefx::Change::name) > 0;
  }

  // A checkpoint and an adapter may each have a prefix, such as "transformer.", that the other
  // lacks.
  std::optional<std::string> find(const std::string& name) const {
    const auto bare = [](const std::string& full) { return full.substr(full.find('.') + 1); };
    if (std::ranges::binary_search(names_, name)) return name;
    if (std::ranges::binary_search(names_, bare(name))) return bare(name);
    if (std::ranges::count(names_, name, bare) != 1) return std::nullopt;
    return *std::ranges::find(names_, name, bare);
  }

  lefx::Change change_of(const std::string& name) const {
    if (name == kHead && tied_table_) return {.name = name, .from = *tied_table_, .stacks = true};
    if (const auto found = find(name)) return {.name = *found, .from = *found, .stacks = true};
    fail(ErrorCode::kInvalidArgument,
         "{} has no tensor '{:.200}'; give the base that the adapter was trained on", base_.name(),
         name);
  }

  Constant source_of(const lefx::Change& change, const Shape& shape) const {
    Constant source = base_.tensor(change.from).value();
    if (source.shape() == shape && is_float(source.dtype())) return source;
    fail(ErrorCode::kInvalidArgument,
         "it has the shape {}, but the base's '{}' has {}; give the base that the adapter was "
         "trained on, or if it adds tokens, {}",
         shape.to_string(), change.from, source.shape().to_string(), kMend);
  }

  void add_module(const std::string& name, Module& module) {
    const bool is_embedding = module.contains("lora_embedding_A");
    if (has_encoder_ && (is_embedding || name.ends_with("embed_tokens") || name == "shared")) {
      fail(ErrorCode::kNotImplemented, "an encoder and a decoder share it; {}", kMend);
    }
    const auto a = take(module, is_embedding ? "lora_embedding_A" : "lora_A.weight");
    const auto b = take(module, is_embedding ? "lora_embedding_B" : "lora_B.weight");
    if (a.has_value() != b.has_value()) fail(ErrorCode::kModel, "one of its A and B is missing");
    double scale = 0;
    if (a && b) {
      // Whatever fan_in_fan_out says, PEFT goes by the kind of layer.
      const bool is_turned = is_embedding || (is_gpt2_ && name != "lm_head");
      scale = add_low_rank(name, module, {floats_of(*b), floats_of(*a)}, is_turned);
    } else if (const auto weight = take(module, "weight")) {
      add_values(name + ".weight", floats_of(*weight));
    }
    if (const auto copy = take(module, "base_layer.weight")) check_copy(name + ".weight", *copy);
    add_bias(name + ".bias", module, scale);
    if (module.empty()) return;
    fail(ErrorCode::kNotImplemented, "its tensor '{:.80}' is not supported; {}",
         module.begin()->first, kMend);
  }

  // Gives the scale of the product.
  double add_low_rank(const std::string& name, Module& module, lefx::Factors factors,
                      bool is_turned) {
    factors = {lefx::as_matrix(factors.left), lefx::as_matrix(factors.right)};
    const double rank = config_.rank(name);
    if (static_cast<double>(factors.right.shape[0]) != rank ||
        factors.left.shape[1] != factors.right.shape[0]) {
      fail(ErrorCode::kModel, "its A and B do not have the rank {} that the config gives", rank);
    }
    const double scale = config_.alpha(name) / (config_.divides_by_root ? std::sqrt(rank) : rank);
    for (float& element : factors.left.span<float>()) element = static_cast<float>(element * scale);
    if (is_turned) factors = {lefx::transposed(factors.right), lefx::transposed(factors.left)};

    lefx::Change change = change_of(name + ".weight");
    change.form = Form::kLowRank;
    // Sixteen bits would round away much of a small change.
    change.type = DType::kF32;
    const Shape sides = {factors.left.shape[0], factors.right.shape[1]};
    const Shape own = base_.tensor(change.from).value().shape();
    const bool is_filter =
        own.rank() > 2 && own[0] == sides[0] && own.elements() == sides.elements();
    const Constant source = source_of(change, is_filter ? own : sides);
    lefx::CodedParts parts = {{"left", lef::encode(factors.left)},
                              {"right", lef::encode(factors.right)}};
    for (const char* part : {"lora_magnitude_vector", "lora_magnitude_vector.weight"}) {
      const std::optional<Constant> lengths = take(module, part);
      if (!lengths) continue;
      const Tensor merged = floats_of(source);
      lefx::add_product(factors.left, factors.right, merged.span<float>());
      parts[is_turned ? "columns" : "rows"] =
          lef::encode(dora_factors(floats_of(*lengths), merged, !is_turned));
    }
    draft_.add(std::move(change), parts);
    return scale;
  }

  void add_bias(const std::string& name, Module& module, double scale) {
    std::optional<Constant> trained = take(module, "base_layer.bias");
    if (!trained) trained = take(module, "bias");
    const std::optional<Constant> added = take(module, "lora_B.bias");
    if (!added) return trained ? add_values(name, floats_of(*trained)) : void();
    const Tensor more = floats_of(*added);
    const Constant source = source_of(change_of(name), more.shape);
    if (trained) source_of(change_of(name), trained->shape());
    const Tensor bias = floats_of(trained.value_or(source));
    for (int64_t index = 0; index < bias.elements(); ++index) {
      bias.as<float>()[index] += static_cast<float>(scale * more.as<float>()[index]);
    }
    add_values(name, bias);
  }

  void add_values(const std::string& name, const Tensor& values) {
    lefx::Change change = change_of(name);
    const Tensor old = source_of(change, values.shape).load();
    if (relative_distance(values, old) == 0 || is_original(change.from, values)) return;
    const lefx::StoredChange stored = lefx::exact_change(old, values, lef::encode(values));
    change.form = stored.form;
    draft_.add(std::move(change), stored.parts);
  }

  // Whether a quantised tensor was made from these values.
  bool is_original(const std::string& name, const Tensor& values) const {
    const lef::Entry& entry = *base_.find(lef::Entry::Kind::kTensor, name);
    const Tensor rounded = lefx::converted(values, entry.dtype);
    return relative_distance(rounded, values) == 0 && lef::fingerprint(rounded) == entry.origin;
  }

  // PEFT saves the embeddings that it adapts, in whatever precision they had for training.
  void check_copy(const std::string& name, const Constant& copy) const {
    const lefx::Change change = change_of(name);
    const bool is_rounded =
        base_.find(lef::Entry::Kind::kTensor, change.from)->coding != lef::Coding();
    const double distance =
        relative_distance(floats_of(copy), source_of(change, copy.shape()).load());
    if (distance < (is_rounded ? 0.2 : 0.005)) return;
    fail(ErrorCode::kInvalidArgument,
         "it was trained on other weights than those of {}; give that base, or {}", base_.name(),
         kMend);
  }

  lefx::Draft& draft_;
  const lef::Reader& base_;
  Config config_;
  std::vector<std::string> names_;
  bool is_gpt2_ = false;  // whose weights have a row for each input
  bool has_encoder_ = false;
  std::optional<std::string> tied_table_;  // the embeddings, if they are the head too
};

}  // namespace

std::optional<fs::path> find_adapter(const fs::path& path) {
  std::error_code absent;
  const bool is_part = path.filename() == kConfigFile || path.filename() == kWeightsFile;
  const fs::path folder = is_part ? ("." / path).parent_path() : path;
  return fs::exists(folder / kConfigFile, absent) ? std::optional(folder) : std::nullopt;
}

void add_adapter(lefx::Draft& draft, const lef::Reader& base, const fs::path& folder) {
  Config config = read_json_file(folder / kConfigFile, read_config);
  std::error_code absent;
  if (!fs::exists(folder / kWeightsFile, absent) &&
      fs::exists(folder / "adapter_model.bin", absent)) {
    fail(ErrorCode::kNotImplemented,
         "{} holds a pickle, which is never read; save the adapter as {}", folder.string(),
         kWeightsFile);
  }
  const NamedConstants tensors = read_safetensors(folder / kWeightsFile);
  try {
    Importer(draft, base, std::move(config)).run(tensors);
  } catch (const Error& error) {
    throw error.within((folder / kWeightsFile).string());
  }
}

}  // namespace linnet::packing
