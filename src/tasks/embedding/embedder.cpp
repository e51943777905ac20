#include "tasks/embedding/embedder.h"

#include <algorithm>
#include <cmath>

#include "base/convert.h"
#include "base/json_field.h"
#include "base/log.h"
#include "formats/declared_shape.h"
#include "formats/lef/source.h"
#include "hub/language_files.h"
#include "models/checkpoint.h"

namespace linnet {
namespace {

// More at once are no faster.
constexpr size_t kBatchTokens = 512;
constexpr int64_t kUsualContext = 512;

// An ONNX file may fix the size of the batch, axis 0, or of the texts, axis 1.
std::optional<int64_t> fixed_size(const Model& network, size_t axis) {
  const DeclaredShape shape = DeclaredShape::parse(network.inputs()[0].shape);
  return axis < shape.sizes.size() ? shape.sizes[axis].fixed : std::nullopt;
}

void check_inputs(const Model& network) {
  const std::vector<Port>& ports = network.inputs();
  const auto is_known = [](const Port& port) {
    return port.name == "input_ids" || port.name == "attention_mask" ||
           port.name == "token_type_ids";
  };
  if (std::ranges::all_of(ports, is_known) &&
      std::ranges::count(ports, "input_ids", &Port::name) == 1)
    return;
  fail(ErrorCode::kInvalidArgument,
       "{} is no text encoder, which takes only input_ids, attention_mask and token_type_ids",
       network.name());
}

size_t find_states(const Model& network) {
  const std::vector<Port>& ports = network.outputs();
  for (const char* name : {"last_hidden_state", "token_embeddings"}) {
    const auto found = std::ranges::find(ports, name, &Port::name);
    if (found != ports.end()) return found - ports.begin();
  }
  if (!ports.empty() && !ports[0].name.ends_with("logits")) return 0;
  fail(ErrorCode::kInvalidArgument, "{} gives no last_hidden_state; export it without its head",
       network.name());
}

int64_t stated_context(const ModelPath& folder) {
  if (!(folder / "config.json").exists()) return kUsualContext;
  return read_json_file(folder / "config.json", [](const JsonField& config) {
    const int64_t positions =
        config["max_position_embeddings"].integer(3, INT32_MAX, kUsualContext);
    // RoBERTa and its kin, whose padding token is 1, leave the first two unused.
    return config["pad_token_id"].integer(-1, INT32_MAX, 0) == 1 ? positions - 2 : positions;
  });
}

// `onnx` is null for a checkpoint.
std::shared_ptr<const EmbeddingModel> load_parts(const ModelPath& folder,
                                                 const std::shared_ptr<const ModelSource>& onnx,
                                                 const std::string& model,
                                                 const EmbeddingOptions& options) {
  std::shared_ptr<const Model> network;
  int64_t context = 0;
  if (onnx == nullptr) {
    const EncoderCheckpoint checkpoint = EncoderCheckpoint::open(folder, options.storage);
    network = Model::load(checkpoint.source, options.engine);
    context = checkpoint.sizes.context;
  } else {
    network = Model::load(onnx, options.engine);
    check_inputs(*network);
    context = fixed_size(*network, 1).value_or(stated_context(folder));
    if (!options.storage.empty() && options.storage != "f32")
      warn(fmt::format("{} is an ONNX model, so its weights stay as they are", model));
  }
  const auto loaded = std::make_shared<EmbeddingModel>(
      EmbeddingModel{model, folder, TextPreparer(folder, context, options.prompt),
                     SentenceModules::read(folder), network, find_states(*network)});
  if (options.pooling) loaded->modules.poolings = {*options.pooling};
  if (options.normalize) loaded->modules.steps.emplace_back(normalize);
  // This also finds parts that do not fit together.
  const std::string sample = "a";
  loaded->dimensions = std::ssize(Embedder(loaded).embed({&sample, 1})[0].values);
  return loaded;
}

}  // namespace

std::shared_ptr<const EmbeddingModel> EmbeddingModel::load(const std::string& model,
                                                           const EmbeddingOptions& options) {
  const auto [folder, onnx] = resolve_language_files(model);
  if (onnx.empty()) return load(open_if_packed(folder), model, options);
  return load_parts(folder, open_graph_file(onnx), model, options);
}

std::shared_ptr<const EmbeddingModel> EmbeddingModel::load(const ModelPath& folder,
                                                           const std::string& name,
                                                           const EmbeddingOptions& options) {
  const Manifest manifest = Manifest::of(folder);
  const bool is_graph = manifest.task == Manifest::Task::kEmbedding && !manifest.is_rebuilt();
  return load_parts(folder, is_graph ? lef::source_of(provider_of(folder)) : nullptr, name,
                    options);
}

std::vector<Embedding> Embedder::embed(std::span<const std::string> texts) {
  std::vector<std::vector<int32_t>> tokens;
  for (const std::string& text : texts) tokens.push_back(model_->preparer.encode(text));
  return embed_tokens(std::move(tokens));
}

std::vector<Embedding> Embedder::embed_tokens(std::vector<std::vector<int32_t>> texts) {
  std::vector<Embedding> results(texts.size());
  std::vector<Item> items;
  for (size_t index = 0; index < texts.size(); ++index) {
    Item& item = items.emplace_back(Item{std::move(texts[index]), &results[index]});
    if (item.tokens.empty()) fail(ErrorCode::kInvalidArgument, "text {} has no tokens", index + 1);
    item.result->is_truncated = model_->preparer.shorten(item.tokens);
    item.result->tokens = std::ssize(item.tokens);
  }
  // The longest come first, and share a run with those of nearly their length.
  std::ranges::sort(items, std::greater(),
                    [](const Item& item) { return std::pair(item.tokens.size(), item.result); });
  const Model& network = *model_->network;
  const bool has_mask = std::ranges::count(network.inputs(), "attention_mask", &Port::name) > 0;
  for (std::span<const Item> rest = items; !rest.empty();) {
    const size_t length = rest[0].tokens.size();
    const size_t shortest = has_mask ? length - length / 8 : length;
    const size_t most = fixed_size(network, 0).value_or(kBatchTokens / length);
    size_t count = 1;
    while (count < std::min(most, rest.size()) && rest[count].tokens.size() >= shortest) ++count;
    run_batch(rest.first(count));
    rest = rest.subspan(count);
  }
  return results;
}

void Embedder::run_batch(std::span<const Item> items) {
  const Model& network = *model_->network;
  const int64_t length = fixed_size(network, 1).value_or(std::ssize(items[0].tokens));
  const Shape shape = {fixed_size(network, 0).value_or(std::ssize(items)), length};
  std::vector<Tensor> tensors;
  std::vector<NamedTensor> inputs;
  for (const Port& port : network.inputs()) {
    std::vector<int64_t> values(shape.checked_elements());
    for (int64_t row = 0; row < std::ssize(items); ++row) {
      const std::vector<int32_t>& tokens = items[row].tokens;
      if (port.name == "input_ids") std::ranges::copy(tokens, &values[row * length]);
      if (port.name == "attention_mask") std::fill_n(&values[row * length], tokens.size(), 1);
    }
    const Tensor& tensor = tensors.emplace_back(port.dtype, shape);
    convert(DType::kI64, values.data(), 1, port.dtype, tensor.data, tensor.elements());
    inputs.push_back({port.name, tensor});
  }

  const TensorView states = runner_.run(inputs)[model_->output];
  const Shape& sizes = states.shape;
  const bool is_pooled = sizes.rank() == 2;  // by the network itself
  if (!is_float(states.dtype) || states.elements() == 0 ||
      !(is_pooled || (sizes.rank() == 3 && sizes[1] == length)) || sizes[0] != shape[0]) {
    fail(ErrorCode::kModel, "{} gives {}, and not a vector for each token", network.name(),
         states.describe());
  }
  const size_t width = sizes.back();
  std::vector<float> rows;
  for (size_t index = 0; index < items.size(); ++index) {
    rows.resize(width * (is_pooled ? 1 : items[index].tokens.size()));
    convert(states.dtype, states.bytes() + index * states.byte_size() / sizes[0], 1, DType::kF32,
            rows.data(), std::ssize(rows));
    if (!std::ranges::all_of(rows, [](float value) { return std::isfinite(value); })) {
      fail(ErrorCode::kRuntime, "{} gives numbers that are not finite; its weights may be damaged",
           network.name());
    }
    items[index].result->values =
        model_->modules.apply(rows, width, model_->preparer.prompt_tokens());
  }
}

}  // namespace linnet
