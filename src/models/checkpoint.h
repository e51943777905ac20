// A Hugging Face model: config.json and safetensors, from which a short builder makes a graph.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/dtype.h"
#include "formats/packed_folder.h"

namespace linnet {

class ModelSource;

enum class CheckpointTask : uint8_t {
  kContinuesText,
  kEncodesText,
  kRewritesText,
  kRecognisesSpeech,
  kClassifiesPictures,
  kFindsObjects,
  kSpellsSpeech
};

// What the architecture in the folder's config.json does. Nothing if it names none that is known.
std::optional<CheckpointTask> checkpoint_task(const ModelPath& folder);

Manifest::Task packed_task(CheckpointTask task);

// Throws "FOLDER is a model that ...; use it with ...".
[[noreturn]] void fail_other_task(const std::string& name, CheckpointTask task);

struct CheckpointOptions {
  // As Linear's attribute: "f32", "f16", "bf16", "int8" or "int4". Empty keeps the file's type.
  std::string storage;
  bool has_cache = false;
  bool only_last_logits = false;
  bool has_compact_weights = false;  // as they are stored

  // Keys and values are rounded along with the weights, but not for bfloat16, whose range is wider.
  DType cache_type() const {
    const bool is_rounded = storage == "f16" || storage.starts_with("int");
    return (storage.empty() ? has_compact_weights : is_rounded) ? DType::kF16 : DType::kF32;
  }
};

struct DecoderSizes {
  int64_t layers = 0;
  int64_t width = 0;
  int64_t heads = 0;
  int64_t key_heads = 0;
  int64_t head_depth = 0;
  int64_t vocabulary = 0;
  int64_t context = 0;
};

struct EncoderSizes {
  int64_t width = 0;
  int64_t context = 0;  // the most tokens, or the exact number of frames
  int64_t bands = 0;    // of the spectrogram that it reads; 0 if it reads tokens
};

// The graph of the whole model, whose ports have the names that `transformers` gives them. That of
// a causal model takes `input_ids`, int64 [batch, length], and gives `logits`.
//
// Only those may have a cache. Then the batch is 1, and there are two more inputs. `cache` is
// [2 * layers, key heads, capacity, head depth], and each run writes its keys and values
// into it. `past` has no elements: its shape, [past, 0], tells how many positions earlier runs have
// written.
struct Checkpoint {
  // Errors name the file. The tensors are checked when the source is imported.
  static Checkpoint open(const ModelPath& folder, const CheckpointOptions& options = {});

  std::shared_ptr<const ModelSource> source;
  DecoderSizes sizes;  // of a causal model
};

// A text encoder without its head. The graph takes `input_ids` and `attention_mask`, int64 [batch,
// length], and gives `last_hidden_state`.
struct EncoderCheckpoint {
  static EncoderCheckpoint open(const ModelPath& folder, const std::string& storage);

  std::shared_ptr<const ModelSource> source;
  EncoderSizes sizes;
};

// Two graphs, for a batch of 1. The encoder takes `input_ids` or `input_features`, and gives the
// keys and the values of each layer's cross-attention. The decoder is a causal model with a cache
// that also takes those, under the same names, and gives the last logits.
struct EncoderDecoderCheckpoint {
  enum class Reads : uint8_t { kText, kSpeech };

  static EncoderDecoderCheckpoint open(const ModelPath& folder, Reads reads,
                                       const std::string& storage);

  std::shared_ptr<const ModelSource> encoder;
  std::shared_ptr<const ModelSource> decoder;
  EncoderSizes encoder_sizes;
  DecoderSizes decoder_sizes;
};

}  // namespace linnet
