#include <algorithm>
#include <atomic>
#include <cmath>

#include "base/json_field.h"
#include "base/log.h"
#include "ops/registry.h"
#include "tasks/language/key_value_cache.h"
#include "tasks/language/model_kinds.h"
#include "tasks/language/onnx_step.h"

namespace linnet {
namespace {

constexpr int64_t kMaxSize = int64_t{1} << 24;

// What only a config can tell.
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

// ONNX Runtime GenAI's model builder writes this in place of config.json.
Settings genai_settings_in(const JsonField& config) {
  Settings settings = {config["model"]["context_length"].integer(1, kMaxSize, kMaxSize)};
  const JsonField depth = config["model"]["decoder"]["head_size"];
  if (depth.present()) settings.head_depth = depth.integer(1, kMaxSize);
  return settings;
}

Settings read_settings(const ModelPath& file, const ModelPath& folder) {
  for (const ModelPath& place : {file.parent(), folder}) {
    if (const ModelPath config = place / "config.json"; config.exists()) {
      return read_json_file(config, settings_in);
    }
    if (const ModelPath config = place / "genai_config.json"; config.exists()) {
      return read_json_file(config, genai_settings_in);
    }
  }
  return {};
}

struct Network {
  DecoderPorts ports;
  std::shared_ptr<const Model> step;  // see onnx_step.h
  bool all_logits = false;
  int64_t vocabulary = 0;
  // Whether it rounds activations to the range of all that a run reads, so that each token's
  // numbers depend a little on those read with it.
  bool quantizes_dynamically = false;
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
    cached_ = std::min<int64_t>(cached_, std::ssize(tokens()));
    feed_.reserve(positions, cached_);
    goal_ = positions;
  }

  std::span<const float> read_piece(std::span<const int32_t> piece) override {
    unread_.assign(tokens().begin() + cached_, tokens().end());
    unread_.insert(unread_.end(), piece.begin(), piece.end());
    if (cached_ + std::ssize(unread_) < goal_ && waits_for_more()) return {};
    const std::span<const float> logits = network_.reads_one_at_a_time && unread_.size() > 1
                                              ? read_one_at_a_time()
                                              : feed_.run(runner(), unread_, cached_).span<float>();
    if (!network_.ports.pasts.empty()) cached_ += std::ssize(unread_);
    return logits.last((network_.all_logits ? piece.size() : 1) * network_.vocabulary);
  }

  // With no cache, only a prompt's last piece need run. With dynamic quantisation, pieces would be
  // rounded otherwise than the whole prompt.
  bool waits_for_more() const {
    constexpr size_t kMostAtOnce = 2048;  // the memory of masks and scores grows with its square
    return network_.ports.pasts.empty() ||
           (network_.quantizes_dynamically && !network_.reads_one_at_a_time &&
            unread_.size() < kMostAtOnce);
  }

  std::span<const float> read_one_at_a_time() {
    logits_.clear();
    for (int64_t index = 0; index < std::ssize(unread_); ++index) {
      const auto row = feed_.run(runner(), {&unread_[index], 1}, cached_ + index).span<float>();
      if (!network_.all_logits) logits_.clear();
      logits_.insert(logits_.end(), row.begin(), row.end());
    }
    return logits_;
  }

  const Network& network_;  // the model's
  Feed feed_;
  int64_t cached_ = 0;  // of tokens(), the rest of which are still to run
  int64_t goal_ = 0;
  std::vector<int32_t> unread_;
  std::vector<float> logits_;
};

// The last logits, after reading `tokens` so many at a time. That must divide their number.
std::vector<float> logits_after(const Network& network, std::span<const int32_t> tokens,
                                int64_t at_once) {
  Runner runner(network.step);
  Feed feed(network, std::ssize(tokens));
  feed.reserve(std::ssize(tokens), 0);
  TensorView logits;
  for (int64_t past = 0; past < std::ssize(tokens); past += at_once) {
    logits = feed.run(runner, tokens.subspan(past, at_once), past);
  }
  const std::span<const float> row = logits.span<float>().last(logits.shape.back());
  return {row.begin(), row.end()};
}

bool are_close(std::span<const float> actual, std::span<const float> expected) {
  constexpr double kTolerance = 1e-3;
  if (actual.size() != expected.size()) return false;
  double difference = 0;
  double magnitude = 0;
  for (size_t index = 0; index < expected.size(); ++index) {
    difference += std::pow(actual[index] - expected[index], 2);
    magnitude += std::pow(expected[index], 2);
  }
  return difference <= kTolerance * kTolerance * magnitude;
}

Network load_network(const std::shared_ptr<const OnnxSource>& source, const DecoderPorts& ports,
                     const LanguageOptions& options) {
  // The model keeps the callback, and may compile again on any thread.
  const auto quantizes = std::make_shared<std::atomic<bool>>(false);
  ModelOptions engine = options.engine;
  engine.on_optimized = [quantizes, next = options.engine.on_optimized](const Graph& graph) {
    const auto chooses = [](const Node* node) { return node->is("ChooseQuantization"); };
    if (std::ranges::any_of(graph.nodes(), chooses)) *quantizes = true;
    if (next) next(graph);
  };
  Network network = {ports, Model::load(onnx_step_source(source, ports, options), engine),
                     options.all_logits};
  // Files often leave it open, or state it wrongly.
  network.vocabulary = std::ssize(logits_after(network, std::array{0}, 1));
  network.quantizes_dynamically = *quantizes;
  return network;
}

// A graph that was traced for the tokens after a prompt may have no causal mask, or take one token
// for granted. This tells by reading a few tokens both ways. Dynamic quantisation makes those
// differ in any case, so a merged model is then held against its branch for prompts.
bool can_read_several(const Network& network, const std::shared_ptr<const OnnxSource>& source,
                      const LanguageOptions& options, int64_t context) {
  std::vector<int32_t> tokens;
  for (int64_t count = 1; count <= std::min<int64_t>(4, context); ++count) {
    tokens.push_back(static_cast<int32_t>(network.vocabulary * count / 5));
  }
  try {
    const std::vector<float> together = logits_after(network, tokens, std::ssize(tokens));
    if (!network.quantizes_dynamically || !network.ports.has(DecoderPorts::Role::kUsesCache)) {
      return are_close(together, logits_after(network, tokens, 1));
    }
    DecoderPorts for_prompts = network.ports;
    for_prompts.takes_cache_branch = false;
    const Network other = load_network(source, for_prompts, options);
    return are_close(together, logits_after(other, tokens, std::ssize(tokens)));
  } catch (const Error&) {
    return false;
  }
}

class OnnxDecoder : public LanguageModel {
 public:
  OnnxDecoder(const ModelPath& file, const ModelPath& files, Network network, int64_t positions)
      : LanguageModel(files), network_(std::move(network)) {
    context = positions;
    vocabulary = network_.vocabulary;
    if (end_tokens.empty()) end_tokens = read_end_tokens(file.parent());
  }

  std::unique_ptr<Context> open() const override {
    return std::make_unique<OnnxContext>(shared_from_this(), network_);
  }

 private:
  Network network_;
};

}  // namespace

std::shared_ptr<const ModelSource> onnx_decoder_step(
    const std::shared_ptr<const OnnxSource>& source, const ModelPath& folder,
    const LanguageOptions& options) {
  const Settings settings = read_settings(folder / "model.onnx", folder);
  return onnx_step_source(
      source, DecoderPorts::read(source->declare(standard_ops()), settings.head_depth), options);
}

std::shared_ptr<LanguageModel> load_onnx_decoder(const std::shared_ptr<const OnnxSource>& source,
                                                 const ModelPath& file, const ModelPath& folder,
                                                 const LanguageOptions& options) {
  const ImportedModel declared =
      source->declare(options.engine.ops ? *options.engine.ops : standard_ops());
  const Settings settings = read_settings(file, folder);
  DecoderPorts ports;
  try {
    ports = DecoderPorts::read(declared, settings.head_depth);
  } catch (const Error& error) {
    throw error.within(source->name());
  }
  for (const std::string& warning : declared.warnings) warn(warning);
  if (ports.pasts.empty()) {
    warn(fmt::format("{} takes no past, so each token reads all those before it again",
                     source->name()));
  }
  Network network = load_network(source, ports, options);
  const bool is_for_later_tokens =
      !ports.pasts.empty() && (ports.has(DecoderPorts::Role::kUsesCache) ||
                               file.filename().find("with_past") != std::string::npos);
  network.reads_one_at_a_time =
      ports.takes_one_token ||
      (is_for_later_tokens && !can_read_several(network, source, options, settings.context));
  return std::make_shared<OnnxDecoder>(file, folder, std::move(network), settings.context);
}

}  // namespace linnet
