// Runs a model with one input on a row of numbers, and prints its first output.
//
//   run_model_c MODEL NUMBER...
#include <linnet/linnet.h>
#include <stdio.h>
#include <stdlib.h>

enum { kMaxNumbers = 1024 };

static void check(linnet_status status) {
  if (status == LINNET_OK) return;
  fprintf(stderr, "%s (%s)\n", linnet_last_error_message(), linnet_status_name(status));
  exit(EXIT_FAILURE);
}

int main(int argc, char** argv) {
  if (argc < 3 || argc - 2 > kMaxNumbers) {
    fputs("usage: run_model_c MODEL NUMBER...\n", stderr);
    return EXIT_FAILURE;
  }
  linnet_model* model = NULL;
  linnet_session* session = NULL;
  check(linnet_model_load(argv[1], NULL, &model));
  check(linnet_session_create(model, NULL, &session));

  linnet_port first_input = LINNET_PORT_INIT;
  linnet_port first_output = LINNET_PORT_INIT;
  check(linnet_model_get_input(model, 0, &first_input));
  check(linnet_model_get_output(model, 0, &first_output));

  // The tensor borrows this array.
  float numbers[kMaxNumbers];
  const int64_t shape[] = {1, argc - 2};
  for (int i = 2; i < argc; ++i) numbers[i - 2] = strtof(argv[i], NULL);
  linnet_named_tensor input = {first_input.name, NULL};
  check(
      linnet_tensor_wrap(LINNET_DTYPE_F32, shape, 2, numbers, sizeof numbers, NULL, &input.tensor));

  linnet_tensor* output = NULL;
  linnet_tensor_info info = LINNET_TENSOR_INFO_INIT;
  check(linnet_session_run(session, &input, 1, &first_output.name, 1, &output));
  check(linnet_tensor_get_info(output, &info));
  if (info.dtype == LINNET_DTYPE_F32) {
    const float* values = info.data;
    for (size_t i = 0; i < info.element_count; ++i) printf("%g\n", values[i]);
  } else {
    printf("%zu elements of %s\n", info.element_count, linnet_dtype_name(info.dtype));
  }

  linnet_tensor_destroy(output);
  linnet_tensor_destroy(input.tensor);
  linnet_session_destroy(session);
  linnet_model_destroy(model);
  return EXIT_SUCCESS;
}
