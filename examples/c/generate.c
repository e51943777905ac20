// Continues a text, and prints it as it is written.
//
//   generate_c HuggingFaceTB/SmolLM2-135M-Instruct "The ferry left"
#include <linnet/linnet.h>
#include <stdio.h>
#include <stdlib.h>

static void check(linnet_status status) {
  if (status == LINNET_OK) return;
  fprintf(stderr, "%s\n", linnet_last_error_message());
  exit(EXIT_FAILURE);
}

static linnet_status print(const linnet_text_piece* piece, void* file) {
  const bool is_printed = fwrite(piece->text, piece->bytes, 1, file) == 1 && fflush(file) == 0;
  return is_printed ? LINNET_OK : linnet_set_last_error(LINNET_ERROR_IO, "cannot print");
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fputs("usage: generate_c MODEL PROMPT\n", stderr);
    return EXIT_FAILURE;
  }
  linnet_language_model* model = NULL;
  linnet_context* context = NULL;
  check(linnet_language_model_load(argv[1], NULL, &model));
  check(linnet_context_create(model, NULL, &context));

  linnet_generation_options options = LINNET_GENERATION_OPTIONS_INIT;
  options.max_new_tokens = 64;
  linnet_generation* generation = NULL;
  check(linnet_context_generate(context, argv[2], &options, print, stdout, &generation));
  putchar('\n');

  linnet_generation_destroy(generation);
  linnet_context_destroy(context);
  linnet_language_model_destroy(model);
  return EXIT_SUCCESS;
}
