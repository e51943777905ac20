// Models whose inputs or outputs are sequences of tensors. base.h states the conventions.
#ifndef LINNET_SEQUENCE_H
#define LINNET_SEQUENCE_H

#include "linnet/model.h"

#ifdef __cplusplus
extern "C" {
#endif

// A list of tensors, which never changes. A port of the kind LINNET_PORT_MAPS has a list of two:
// the keys, and a matrix with a row of values for each map.
typedef struct linnet_sequence linnet_sequence;

// It shares the elements of tensors that are dense and aligned, and copies the others.
LINNET_API linnet_status linnet_sequence_create(linnet_tensor* const* tensors, size_t count,
                                                linnet_sequence** sequence);
LINNET_API linnet_status linnet_sequence_destroy(linnet_sequence* sequence);

LINNET_API linnet_status linnet_sequence_count(const linnet_sequence* sequence, size_t* count);

// Gives a new copy.
LINNET_API linnet_status linnet_sequence_get(const linnet_sequence* sequence, size_t index,
                                             linnet_tensor** tensor);

// At most one of the two is set. With neither, it is an optional value that is absent.
typedef struct linnet_named_value {
  const char* name;
  linnet_tensor* tensor;
  linnet_sequence* sequence;
} linnet_named_value;

// linnet_session_run for ports of any kind. The caller sets the name of each of the `outputs`,
// and destroys the new tensor or sequence that it receives.
LINNET_API linnet_status linnet_session_run_values(linnet_session* session,
                                                   const linnet_named_value* inputs,
                                                   size_t input_count, linnet_named_value* outputs,
                                                   size_t output_count);

#ifdef __cplusplus
}
#endif

#endif  // LINNET_SEQUENCE_H
