#include <algorithm>

#include "base/log.h"
#include "engine/shared_threads.h"
#include "formats/blueprint/decoding.h"
#include "tasks/language/key_value_cache.h"
#include "tasks/language/model_kinds.h"

namespace linnet {
namespace {

// The format's conventions.
constexpr int32_t kCausalPadding = 50256;
constexpr int32_t kPadding = 0;
constexpr int32_t kBegin = 1;
constexpr int32_t kEnd = 2;

struct Networks {
  blueprint::Decoding plan;
  std::shared_ptr<const Model> encoder;  // may be null
  std::shared_ptr<const Model> decoder;
  bool all_logits = false;
};

class BlueprintContext : public Context {
 public:
  BlueprintContext(std::shared_ptr<const LanguageModel> model, const Networks& networks)
      : Context(std::move(model), networks.decoder), networks_(networks) {
    if (networks.encoder) encoder_.emplace(networks.encoder);
    for (const auto& [heads, depth] : networks.plan.caches) {
      caches_.emplace_back(2, heads, depth, networks.plan.positions);
    }
    for (const Port& port : networks.decoder->inputs()) inputs_.push_back({port.name});
  }

  void set_trace(Trace* trace) override {
    Context::set_trace(trace);
    if (encoder_) encoder_->set_trace(trace);
  }

 private:
  void encode(std::span<const int32_t> source) override {
    memory_ = {};
    prompt_.assign(source.begin(), source.end());
    prompt_.resize(networks_.plan.longest_prompt, kPadding);
    const NamedTensor input = {"prompt", {DType::kI64, {std::ssize(prompt_)}, prompt_.data()}};
    memory_ = encoder_.value().run({&input, 1});
  }

  void reserve(int64_t positions) override {
    for (KeyValueCache& cache : caches_) cache.reserve(positions, std::ssize(tokens()));
  }

  std::span<const float> read_piece(std::span<const int32_t> piece) override {
    if (encoder_ && memory_.empty()) {
      fail(ErrorCode::kInvalidArgument, "{} has not read a source yet", model().name);
    }
    for (size_t index = 0; index < memory_.size(); ++index) {
      inputs_[inputs_.size() - memory_.size() + index].tensor = memory_[index];
    }
    return networks_.plan.obstacle.empty() ? step(piece) : run_whole(piece);
  }

  std::span<const float> step(std::span<const int32_t> piece) {
    ids_.assign(piece.begin(), piece.end());
    inputs_[1].tensor = {DType::kF32, {std::ssize(tokens()), 0}, ids_.data()};
    for (size_t index = 0; index < caches_.size(); ++index) {
      inputs_[2 + index].tensor = caches_[index].tensor();
    }
    return run();
  }

  std::span<const float> run_whole(std::span<const int32_t> piece) {
    const int64_t vocabulary = model().vocabulary;
    ids_.assign(tokens().begin(), tokens().end());
    ids_.insert(ids_.end(), piece.begin(), piece.end());
    const size_t end = ids_.size();
    ids_.resize(networks_.plan.positions,
                !encoder_ && kCausalPadding < vocabulary ? kCausalPadding : kPadding);
    return run()
        .first(end * vocabulary)
        .last((networks_.all_logits ? piece.size() : 1) * vocabulary);
  }

  std::span<const float> run() {
    inputs_[0].tensor = {DType::kI64, {std::ssize(ids_)}, ids_.data()};
    return runner().run(inputs_)[0].span<float>();
  }

  const Networks& networks_;  // the model's
  std::optional<Runner> encoder_;
  std::vector<int64_t> prompt_;
  std::span<const TensorView> memory_;  // the encoder's outputs
  std::vector<KeyValueCache> caches_;
  std::vector<int64_t> ids_;
  std::vector<NamedTensor> inputs_;
};

class BlueprintModel : public LanguageModel {
 public:
  BlueprintModel(const ModelPath& files, blueprint::Decoding plan, const LanguageOptions& options)
      : LanguageModel(files), networks_{.plan = std::move(plan), .all_logits = options.all_logits} {
    const blueprint::Decoding& decoding = networks_.plan;
    vocabulary = decoding.vocabulary;
    context = decoding.positions;
    may_have_template = false;
    ModelOptions engine = options.engine;
    engine.scheduler = scheduler_for(engine);
    if (decoding.encoder) {
      networks_.encoder = Model::load(decoding.encoder, engine);
      longest_source = decoding.longest_prompt;
      start_tokens = {kBegin};
      end_tokens.push_back(kEnd);
    }
    networks_.decoder = Model::load(decoding.decoder, engine);
  }

  std::unique_ptr<Context> open() const override {
    return std::make_unique<BlueprintContext>(shared_from_this(), networks_);
  }

  std::vector<int32_t> encode(std::string_view text) const override {
    if (!has_encoder()) return tokenizer->encode(text);
    std::vector<int32_t> tokens = tokenizer->encode(text, false);
    tokens.push_back(kEnd);
    return tokens;
  }

 private:
  Networks networks_;
};

}  // namespace

std::shared_ptr<LanguageModel> load_blueprint(const blueprint::Files& files,
                                              const LanguageOptions& options) {
  const blueprint::Decoding plan = blueprint::Decoding::plan(*blueprint::Blueprint::read(files),
                                                             options.storage, options.all_logits);
  std::shared_ptr<LanguageModel> model =
      std::make_shared<BlueprintModel>(files.folder(), plan, options);
  for (const std::string& input : plan.zeroed_inputs) {
    warn(fmt::format("{}: its input '{}' is left at zero", files.config.string(), input));
  }
  if (!plan.obstacle.empty()) {
    warn(fmt::format("{}: each token computes all {} positions again, since {} mixes them",
                     files.config.string(), plan.positions, plan.obstacle));
  }
  return model;
}

}  // namespace linnet
