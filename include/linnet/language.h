// Tokenizers, and models that write text. base.h states the conventions.
#ifndef LINNET_LANGUAGE_H
#define LINNET_LANGUAGE_H

#include "linnet/base.h"
#include "linnet/model.h"
#include "linnet/scheduler.h"
#include "linnet/tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

// ---- Tokenizers
//
// A tokenizer never changes, so any number of threads may share it.

typedef struct linnet_tokenizer linnet_tokenizer;

// `name` is a model's folder, a file in one, or "owner/name" on the hub, of which only the
// tokenizer is downloaded.
LINNET_API linnet_status linnet_tokenizer_load(const char* name, linnet_tokenizer** tokenizer);
LINNET_API linnet_status linnet_tokenizer_destroy(linnet_tokenizer* tokenizer);

// The highest id, plus 1.
LINNET_API linnet_status linnet_tokenizer_get_size(const linnet_tokenizer* tokenizer, size_t* size);

// Gives a new int32 tensor, [tokens]. `text` need not end with a zero byte. `add_special` puts the
// model's own tokens, such as BOS, around it. Those written in the text are recognised either way.
LINNET_API linnet_status linnet_tokenizer_encode(const linnet_tokenizer* tokenizer,
                                                 const char* text, size_t bytes, bool add_special,
                                                 linnet_tensor** tokens);

// Gives a new tensor of one string, for linnet_tensor_get_string. Bytes that make no character give
// U+FFFD, and an id with no token gives nothing.
LINNET_API linnet_status linnet_tokenizer_decode(const linnet_tokenizer* tokenizer,
                                                 const int32_t* tokens, size_t count,
                                                 bool skip_special, linnet_tensor** text);

// ---- Language models
//
// A language model continues a text or, if it has an encoder as T5 does, answers it. It never
// changes, so any number of threads may share it, each with a context of its own.

typedef struct linnet_language_model linnet_language_model;

// How weights are stored once they are loaded. Fewer bits are faster, and less exact.
typedef enum linnet_weights LINNET_INT_ENUM {
  LINNET_WEIGHTS_AS_STORED = 0,
  LINNET_WEIGHTS_F32 = 1,
  LINNET_WEIGHTS_F16 = 2,
  LINNET_WEIGHTS_BF16 = 3,
  LINNET_WEIGHTS_INT8 = 4,
  LINNET_WEIGHTS_INT4 = 5
} linnet_weights;

typedef struct linnet_language_model_options {
  size_t struct_size;
  const linnet_model_options* model;  // the device, threads and allocator; null for the defaults
  linnet_weights weights;
} linnet_language_model_options;

#define LINNET_LANGUAGE_MODEL_OPTIONS_INIT \
  {sizeof(linnet_language_model_options), NULL, LINNET_WEIGHTS_AS_STORED}

// Loads what `linnet generate` or `linnet seq2seq` would: a path, or "owner/name" on the hub, which
// is downloaded unless it is cached.
LINNET_API linnet_status linnet_language_model_load(const char* name,
                                                    const linnet_language_model_options* options,
                                                    linnet_language_model** model);

// Its contexts go on.
LINNET_API linnet_status linnet_language_model_destroy(linnet_language_model* model);

typedef struct linnet_language_model_info {
  size_t struct_size;
  size_t vocabulary;      // the number of token ids
  size_t context_length;  // the most tokens that the decoder reads: the prompt's and its own
  size_t longest_prompt;  // in tokens; with an encoder, the most that that reads
  bool has_encoder;
  bool can_chat;  // false if it needs a chat template, and has none that can be used
} linnet_language_model_info;

#define LINNET_LANGUAGE_MODEL_INFO_INIT {sizeof(linnet_language_model_info), 0, 0, 0, false, false}

LINNET_API linnet_status linnet_language_model_get_info(const linnet_language_model* model,
                                                        linnet_language_model_info* info);

// A new handle to the model's tokenizer.
LINNET_API linnet_status linnet_language_model_get_tokenizer(const linnet_language_model* model,
                                                             linnet_tokenizer** tokenizer);

// ---- Contexts
//
// A context keeps what the model has read and written. Each call takes a whole prompt, and reads
// only what follows the part that the context holds already. So keep one for each conversation.
//
// It serves one call at a time. Another that arrives meanwhile, from a second thread or from a
// callback, gets LINNET_ERROR_INVALID_ARGUMENT. It can be used again after any failure. Only
// _cancel, _resume and _destroy may be called at any time.

typedef struct linnet_context linnet_context;

typedef struct linnet_context_options {
  size_t struct_size;
  linnet_allocator* allocator;  // for its keys, values and working memory; null is the model's
} linnet_context_options;

#define LINNET_CONTEXT_OPTIONS_INIT {sizeof(linnet_context_options), NULL}

LINNET_API linnet_status linnet_context_create(const linnet_language_model* model,
                                               const linnet_context_options* options,
                                               linnet_context** context);

// A call that is under way goes on to its end.
LINNET_API linnet_status linnet_context_destroy(linnet_context* context);

// Makes the call in progress return LINNET_CANCELLED before the model's next step, and does not
// wait for it. Later calls do so too until linnet_context_resume, so none can be missed.
LINNET_API linnet_status linnet_context_cancel(linnet_context* context);
LINNET_API linnet_status linnet_context_resume(linnet_context* context);

// ---- Writing text

typedef struct linnet_generation_options {
  size_t struct_size;
  size_t max_new_tokens;  // 0 only reads the prompt, so that a later call starts sooner
  // These four apply in this order, as in `transformers`.
  double repetition_penalty;  // 0.01 to 100; above 1 it discourages tokens that have occurred
  double temperature;         // 0 to 100; 0 takes the likeliest token, whatever the next two say
  size_t top_k;               // 0 keeps all
  double top_p;               // 0 to 1
  uint64_t seed;              // equal seeds give equal draws
  const char* const* stops;   // the text ends before the first of these; none may be empty
  size_t stop_count;
  linnet_priority priority;
  bool ignore_end_tokens;
} linnet_generation_options;

#define LINNET_GENERATION_OPTIONS_INIT \
  {sizeof(linnet_generation_options), 1024, 1, 0, 0, 1, 0, NULL, 0, LINNET_PRIORITY_NORMAL, false}

// It and its text are valid during the callback. Joined, the pieces are the generation's text.
typedef struct linnet_text_piece {
  size_t struct_size;
  const char* text;  // whole characters, which cannot be the start of a stop string
  size_t bytes;      // never 0; a model may write a zero byte before the one that ends `text`
} linnet_text_piece;

// Runs on the calling thread, between two tokens, and may block. Any status but LINNET_OK stops the
// work, and is what the call returns; use LINNET_CANCELLED where nothing went wrong.
typedef linnet_status (*linnet_text_callback)(const linnet_text_piece* piece, void* user);

// What a call wrote. It never changes.
typedef struct linnet_generation linnet_generation;

// Continues `prompt`, or with an encoder answers it. `callback` may be null. A prompt with no
// tokens, or with more than the model takes, is LINNET_ERROR_INVALID_ARGUMENT.
LINNET_API linnet_status linnet_context_generate(linnet_context* context, const char* prompt,
                                                 const linnet_generation_options* options,
                                                 linnet_text_callback callback, void* user,
                                                 linnet_generation** generation);

// The same from token ids, to which nothing is added.
LINNET_API linnet_status linnet_context_generate_from_tokens(
    linnet_context* context, const int32_t* tokens, size_t count,
    const linnet_generation_options* options, linnet_text_callback callback, void* user,
    linnet_generation** generation);

// All in an array have the same struct_size.
typedef struct linnet_message {
  size_t struct_size;
  const char* role;  // "system", "user", "assistant", or another that the template knows
  const char* content;
} linnet_message;

#define LINNET_MESSAGE_INIT {sizeof(linnet_message), NULL, NULL}

// Writes the assistant's next message, after all the others so far. They go through the model's
// chat template; unless `can_chat`, this fails and says why. If they outgrow the
// context, leave out the oldest.
LINNET_API linnet_status linnet_context_chat(linnet_context* context,
                                             const linnet_message* messages, size_t count,
                                             const linnet_generation_options* options,
                                             linnet_text_callback callback, void* user,
                                             linnet_generation** generation);

// Later versions may add reasons.
typedef enum linnet_stop_reason LINNET_INT_ENUM {
  LINNET_STOP_END_TOKEN = 0,
  LINNET_STOP_STRING = 1,
  LINNET_STOP_MAX_NEW_TOKENS = 2,
  LINNET_STOP_CONTEXT_FULL = 3
} linnet_stop_reason;

// The pointers are valid until the generation is destroyed.
typedef struct linnet_generation_info {
  size_t struct_size;
  const char* text;  // without an end token or a stop string
  size_t text_bytes;
  const int32_t* tokens;  // with them
  size_t token_count;
  const int32_t* prompt_tokens;
  size_t prompt_token_count;
  size_t reused_token_count;  // of the prompt's, which the context had read already
  double prefill_seconds;     // until the first token
  double decode_seconds;      // for the others, with the callback's time
  linnet_stop_reason stop_reason;
} linnet_generation_info;

#define LINNET_GENERATION_INFO_INIT \
  {sizeof(linnet_generation_info), NULL, 0, NULL, 0, NULL, 0, 0, 0, 0, LINNET_STOP_END_TOKEN}

LINNET_API linnet_status linnet_generation_get_info(const linnet_generation* generation,
                                                    linnet_generation_info* info);
LINNET_API linnet_status linnet_generation_destroy(linnet_generation* generation);

#ifdef __cplusplus
}
#endif

#endif  // LINNET_LANGUAGE_H
