#include <array>

#include "base/json_field.h"
#include "engine/shared_threads.h"
#include "models/checkpoint.h"
#include "tasks/language/key_value_cache.h"
#include "tasks/language/model_kinds.h"

namespace linnet {
namespace {

struct Networks {
  std::shared_ptr<const Model> encoder;
  std::shared_ptr<const Model> decoder;
  DecoderSizes sizes;
};

class EncoderDecoderContext : public Context {
 public:
  EncoderDecoderContext(std::shared_ptr<const LanguageModel> model, const Networks& networks)
      : Context(std::move(model), networks.decoder),
        memory_ports_(networks.encoder->outputs()),
        encoder_(networks.encoder),
        cache_(2 * networks.sizes.layers, networks.sizes.key_heads, networks.sizes.head_depth,
               networks.sizes.context) {}

  void set_trace(Trace* trace) override {
    Context::set_trace(trace);
    encoder_.set_trace(trace);
  }

 private:
  static constexpr size_t kOwnInputs = 3;

  TensorView as_ids(std::span<const int32_t> ids) {
    ids_.assign(ids.begin(), ids.end());
    return {DType::kI64, {1, std::ssize(ids_)}, ids_.data()};
  }

  void encode(std::span<const int32_t> source) override {
    inputs_.resize(kOwnInputs);
    const std::array<NamedTensor, 1> input = {{{"input_ids", as_ids(source)}}};
    const std::span<const TensorView> memory = encoder_.run(input);
    for (size_t index = 0; index < memory.size(); ++index)
      inputs_.push_back({memory_ports_[index].name, memory[index]});
  }

  void reserve(int64_t positions) override { cache_.reserve(positions, std::ssize(tokens())); }

  std::span<const float> read_piece(std::span<const int32_t> piece) override {
    inputs_[0].tensor = as_ids(piece);
    inputs_[1].tensor = cache_.tensor();
    inputs_[2].tensor = cache_.past(std::ssize(tokens()));
    return runner().run(inputs_)[0].span<float>();
  }

  const std::vector<Port>& memory_ports_;
  Runner encoder_;
  KeyValueCache cache_;
  std::vector<int64_t> ids_;
  // The decoder's own, and then the encoder's outputs, where they lie.
  std::vector<NamedTensor> inputs_ = {{"input_ids"}, {"cache"}, {"past"}};
};

// T5 starts from its padding token, unless a config names another.
int32_t read_start_token(const ModelPath& folder, int64_t vocabulary) {
  for (const char* key : {"decoder_start_token_id", "pad_token_id"}) {
    for (const char* name : {"generation_config.json", "config.json"}) {
      if (!(folder / name).exists()) continue;
      const int64_t token = read_json_file(folder / name, [&](const JsonField& config) {
        return config[key].present() ? config[key].integer(0, vocabulary - 1) : -1;
      });
      if (token >= 0) return static_cast<int32_t>(token);
    }
  }
  return 0;
}

class EncoderDecoderModel : public LanguageModel {
 public:
  EncoderDecoderModel(const ModelPath& files, const EncoderDecoderCheckpoint& checkpoint,
                      ModelOptions engine)
      : LanguageModel(files), networks_{.sizes = checkpoint.decoder_sizes} {
    vocabulary = networks_.sizes.vocabulary;
    context = networks_.sizes.context;
    longest_source = checkpoint.encoder_sizes.context;
    start_tokens = {read_start_token(files, vocabulary)};
    engine.scheduler = scheduler_for(engine);
    networks_.encoder = Model::load(checkpoint.encoder, engine);
    networks_.encoder->pass_on_fallback(engine);
    networks_.decoder = Model::load(checkpoint.decoder, engine);
  }

  std::unique_ptr<Context> open() const override {
    return std::make_unique<EncoderDecoderContext>(shared_from_this(), networks_);
  }

 private:
  Networks networks_;
};

}  // namespace

std::shared_ptr<LanguageModel> load_encoder_decoder_checkpoint(const ModelPath& folder,
                                                               const LanguageOptions& options) {
  const auto checkpoint = EncoderDecoderCheckpoint::open(
      folder, EncoderDecoderCheckpoint::Reads::kText, options.storage);
  return std::make_shared<EncoderDecoderModel>(folder, checkpoint, options.engine);
}

}  // namespace linnet
