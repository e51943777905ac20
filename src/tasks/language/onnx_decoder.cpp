#include <algorithm>
#include <cmath>

#include "base/json_field.h"
#include "base/log.h"
#include "ops/registry.h"
#include "tasks/language/key_value_cache.h"
#include "tasks/language/model_kinds.h"
#include "tasks/language/onnx_step.h"

namespace linnet {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxSize = int64_t{1} << 24;

// What only config.json can tell.
struct Settings {
  int64_t context = kMaxSize;
  std::optional<int64_t> head_depth;
};

Settings settings_in(const JsonField& config) {
  Settings settings;
  for (const char* name : {"max_position_embeddings", "n_positions", "max_seq_len"}) {
    if (!config[name].present()) continue;
    settings.context = config[name].integer(1, kMaxSize);
    break;
  }
  if (config["head_dim"].present()) {
    settings.head_depth = config["head_dim"].integer(1, kMaxSize);
  } else if (config["hidden_size"].present() && config["num_attention_heads"].present()) {
    settings.head_depth = config["hidden_size"].integer(1, kMaxSize) /
                          config["num_attention_heads"].integer(1, kMaxSize);
  }
  return settings;
}

Settings read_settings(const fs::path& file, const fs::path& folder) {
  for (const fs::path& config : {file.parent_path() / "config.json", folder / "config.json"}) {
    std::error_code absent;
    if (fs::exists(config, absent)) return read_json_file(config, settings_in);
  }
  return {};
}

struct Network {
  DecoderPorts ports;
  std::shared_ptr<const Model> step;  // see onnx_step.h
  bool all_logits = false;
  bool reads_one_at_a_time = false;
};

// The inputs of the step, and the caches among them.
class Feed {
 public:
  Feed(const Network& network, int64_t most_positions) : ports_(network.ports) {
    for (const DecoderPorts::Past& past : ports_.pasts) {
      caches_.emplace_back(1, past.shape.elements(0, past.time_axis),
                           past.shape.elements(past.time_axis + 1, past.shape.rank()),
                           most_positions);
    }
    for (const Port& port : network.step->inputs()) inputs_.push_back({port.name});
  }

  void reserve(int64_t positions, int64_t filled) {
    for (size_t index = 0; index < caches_.size(); ++index) {
      caches_[index].reserve(positions, filled);
      const Tensor& cache = caches_[index].tensor();
      Shape shape = ports_.pasts[index].shape;
      shape[ports_.pasts[index].time_axis] = cache.shape[2];
      inputs_[2 + index].tensor = {DType::kF32, shape, cache.data};
    }
  }

  const TensorView& run(Runner& runner, std::span<const int32_t> tokens, int64_t past) {
    ids_.assign(tokens.begin(), tokens.end());
    inputs_[0].tensor = {DType::kI64, {std::ssize(ids_)}, ids_.data()};
    inputs_[1].tensor = {DType::kF32, {past, 0}, ids_.data()};
    return runner.run(inputs_)[0];
  }

 private:
  const DecoderPorts& ports_;
  std::vector<KeyValueCache> caches_;
  std::vector<int64_t> ids_;
  std::vector<NamedTensor> inputs_;
};

class OnnxContext : public Context {
 public:
  OnnxContext(const std::shared_ptr<const LanguageModel>& model, const Network& network)
      : Context(model, network.step), network_(network), feed_(network, model->context) {}

 private:
  void reserve(int64_t positions) override {
    feed_.reserve(positions, std::ssize(tokens()));
    goal_ = positions;
  }

  std::span<const float> read_piece(std::span<const int32_t> piece) override {
    if (network_.ports.pasts.empty()) return read_all_again(piece);
    const int64_t past = std::ssize(tokens());
    if (!network_.reads_one_at_a_time || piece.size() == 1) {
      return feed_.run(runner(), piece, past).span<float>();
    }
    logits_.clear();
    for (int64_t index = 0; index < std::ssize(piece); ++index) {
      const auto row = feed_.run(runner(), piece.subspan(index, 1), past + index).span<float>();
      if (!network_.all_logits) logits_.clear();
      logits_.insert(logits_.end(), row.begin(), row.end());
    }
    return logits_;
  }

  // With no cache, only a prompt's last piece need run.
  std::span<const float> read_all_again(std::span<const int32_t> piece) {
    std::vector<int32_t> all = tokens();
    all.insert(all.end(), piece.begin(), piece.end());
    if (std::ssize(all) < goal_) return {};
    const std::span<const float> logits = feed_.run(runner(), all, 0).span<float>();
    return logits.last((network_.all_logits ? piece.size() : 1) * model().vocabulary);
  }

  const Network& network_;  // the model's
  Feed feed_;
  int64_t goal_ = 0;
  std::vector<float> logits_;
};

// A graph that was traced for the tokens after a prompt may have no causal mask, or take one token
// for granted. This tells by reading a few tokens both ways.
bool can_read_several(const Network& network, int64_t vocabulary, int64_t context) {
  constexpr double kTolerance = 1e-3;
  std::vector<int32_t> tokens;
  for (int64_t count = 1; count <= std::min<int64_t>(4, context); ++count) {
    tokens.push_back(static_cast<int32_t>(vocabulary * count / 5));
  }
  Runner runner(network.step);
  Feed feed(network, context);
  feed.reserve(std::ssize(tokens), 0);
  std::vector<float> expected;
  for (int64_t index = 0; index < std::ssize(tokens); ++index) {
    const auto row = feed.run(runner, std::span(tokens).subspan(index, 1), index).span<float>();
    expected.assign(row.begin(), row.end());
  }
  double difference = 0;
  double magnitude = 0;
  try {
    const auto actual = feed.run(runner, tokens, 0).span<float>().last(expected.size());
    for (size_t index = 0; index < expected.size(); ++index) {
      difference += std::pow(actual[index] - expected[index], 2);
      magnitude += std::pow(expected[index], 2);
    }
  } catch (const Error&) {
    return false;
  }
  return difference <= kTolerance * kTolerance * magnitude;
}

class OnnxDecoder : public LanguageModel {
 public:
  OnnxDecoder(const fs::path& file, const fs::path& files, Network network, int64_t positions)
      : LanguageModel(files), network_(std::move(network)) {
    context = positions;
    // Files often leave it open, or state it wrongly.
    Runner runner(network_.step);
    Feed feed(network_, context);
    feed.reserve(1, 0);
    vocabulary = feed.run(runner, std::array{0}, 0).shape.back();

    const DecoderPorts& ports = network_.ports;
    const bool is_for_later_tokens =
        ports.has(DecoderPorts::Role::kUsesCache) ||
        file.filename().string().find("with_past") != std::string::npos;
    network_.reads_one_at_a_time =
        ports.takes_one_token || (is_for_later_tokens && !ports.pasts.empty() &&
                                  !can_read_several(network_, vocabulary, context));
  }

  std::unique_ptr<Context> open() const override {
    return std::make_unique<OnnxContext>(shared_from_this(), network_);
  }

 private:
  Network network_;
};

}  // namespace

std::shared_ptr<LanguageModel> load_onnx_decoder(const fs::path& file, const fs::path& folder,
                                                 const LanguageOptions& options) {
  const std::shared_ptr<const OnnxSource> source = OnnxSource::from_file(file);
  const ImportedModel declared =
      source->declare(options.engine.ops ? *options.engine.ops : standard_ops());
  const Settings settings = read_settings(file, folder);
  Network network = {.all_logits = options.all_logits};
  try {
    network.ports = DecoderPorts::read(declared, settings.head_depth);
  } catch (const Error& error) {
    throw error.within(file.string());
  }
  for (const std::string& warning : declared.warnings) warn(warning);
  if (network.ports.pasts.empty()) {
    warn(fmt::format("{} takes no past, so each token reads all those before it again",
                     file.string()));
  }
  network.step = Model::load(onnx_step_source(source, network.ports, options), options.engine);
  return std::make_shared<OnnxDecoder>(file, folder, std::move(network), settings.context);
}

}  // namespace linnet
