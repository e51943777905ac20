// What a model says of itself. base.h states the conventions.
#ifndef LINNET_METADATA_H
#define LINNET_METADATA_H

#include "linnet/model.h"

#ifdef __cplusplus
extern "C" {
#endif

// An ONNX file may have all of this, and a LEF file the pairs. What is missing is "" or 0. The
// pointers are valid until the model's handle is destroyed.
typedef struct linnet_model_metadata {
  size_t struct_size;
  const char* producer;
  const char* domain;
  const char* description;
  const char* graph_name;
  const char* graph_description;
  int64_t version;
  size_t pair_count;
  const char* const* keys;
  const char* const* values;
} linnet_model_metadata;

#define LINNET_MODEL_METADATA_INIT \
  {sizeof(linnet_model_metadata), NULL, NULL, NULL, NULL, NULL, 0, 0, NULL, NULL}

LINNET_API linnet_status linnet_model_get_metadata(const linnet_model* model,
                                                   linnet_model_metadata* metadata);

#ifdef __cplusplus
}
#endif

#endif  // LINNET_METADATA_H
