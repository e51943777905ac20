// Speaks standard input as it arrives, and writes 16-bit samples as they are computed.
//
//   chatbot | stream_c en_US-ljspeech-medium | aplay -f S16_LE -r 22050
#include <linnet/linnet.h>
#include <stdio.h>
#include <stdlib.h>

static void check(linnet_status status) {
  if (status == LINNET_OK) return;
  fprintf(stderr, "%s\n", linnet_last_error_message());
  exit(EXIT_FAILURE);
}

// This may block: the stream computes only a few seconds ahead of it.
static linnet_status on_event(linnet_stream* stream, const linnet_event* event, void* file) {
  (void)stream;
  if (event->kind != LINNET_EVENT_AUDIO) return LINNET_OK;
  if (fwrite(event->pcm16, sizeof(int16_t), event->count, file) < event->count ||
      fflush(file) != 0) {
    return linnet_set_last_error(LINNET_ERROR_IO, "cannot write the samples");
  }
  return LINNET_OK;
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fputs("usage: stream_c VOICE <TEXT >SAMPLES\n", stderr);
    return EXIT_FAILURE;
  }
  linnet_engine* engine = NULL;
  linnet_stream* stream = NULL;
  check(linnet_engine_load(argv[1], NULL, &engine));
  check(linnet_stream_start(engine, NULL, on_event, stdout, NULL, &stream));

  // A piece may end inside a word, or even inside a character.
  char piece[8];
  while (fgets(piece, sizeof piece, stdin) != NULL) check(linnet_stream_write(stream, piece));
  check(linnet_stream_stop(stream));

  linnet_stream_destroy(stream);
  linnet_engine_destroy(engine);
  return EXIT_SUCCESS;
}
