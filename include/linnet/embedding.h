// Texts to vectors, as sentence-transformers makes them. base.h states the conventions.
#ifndef LINNET_EMBEDDING_H
#define LINNET_EMBEDDING_H

#include "linnet/base.h"
#include "linnet/language.h"
#include "linnet/model.h"
#include "linnet/scheduler.h"
#include "linnet/tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

// Threads may use one at the same time. It keeps the working memory of one call for the next.
typedef struct linnet_embedder linnet_embedder;

// How the vectors of a text's tokens become one.
typedef enum linnet_pooling LINNET_INT_ENUM {
  LINNET_POOLING_AUTO = 0,  // as the model's files say, or else the mean
  LINNET_POOLING_MEAN = 1,
  LINNET_POOLING_FIRST_TOKEN = 2,  // CLS
  LINNET_POOLING_LAST_TOKEN = 3,
  LINNET_POOLING_MAX = 4
} linnet_pooling;

typedef struct linnet_embedder_options {
  size_t struct_size;
  const linnet_model_options* model;  // the device, threads and allocator; null for the defaults
  const char* prompt;  // goes before each text, such as "query: "; null for the model's own
  linnet_weights weights;
  linnet_pooling pooling;
  bool normalize;  // to a length of 1, even if the model does not ask for that
} linnet_embedder_options;

#define LINNET_EMBEDDER_OPTIONS_INIT \
  {sizeof(linnet_embedder_options),  \
   NULL,                             \
   NULL,                             \
   LINNET_WEIGHTS_AS_STORED,         \
   LINNET_POOLING_AUTO,              \
   false}

// Loads what `linnet embed` would: a path, or "owner/name" on the hub, which is downloaded unless
// it is cached.
LINNET_API linnet_status linnet_embedder_load(const char* name,
                                              const linnet_embedder_options* options,
                                              linnet_embedder** embedder);

// Calls that are under way go on to their end.
LINNET_API linnet_status linnet_embedder_destroy(linnet_embedder* embedder);

typedef struct linnet_embedder_info {
  size_t struct_size;
  size_t dimensions;
  size_t longest_text;  // in tokens, with the special ones
} linnet_embedder_info;

#define LINNET_EMBEDDER_INFO_INIT {sizeof(linnet_embedder_info), 0, 0}

LINNET_API linnet_status linnet_embedder_get_info(const linnet_embedder* embedder,
                                                  linnet_embedder_info* info);

typedef struct linnet_embedding_options {
  size_t struct_size;
  linnet_priority priority;
  // A text of more than `longest_text` is then LINNET_ERROR_INVALID_ARGUMENT. Otherwise it is cut
  // to that length, with a warning.
  bool refuse_long_texts;
} linnet_embedding_options;

#define LINNET_EMBEDDING_OPTIONS_INIT \
  {sizeof(linnet_embedding_options), LINNET_PRIORITY_NORMAL, false}

// Gives a new float32 tensor, [count, dimensions]. Many texts at once are faster. To be able to
// cancel it, call it in a task.
LINNET_API linnet_status linnet_embedder_embed(const linnet_embedder* embedder,
                                               const char* const* texts, size_t count,
                                               const linnet_embedding_options* options,
                                               linnet_tensor** vectors);

#ifdef __cplusplus
}
#endif

#endif  // LINNET_EMBEDDING_H
