// Sings a line into a WAV, FLAC, Opus or MP3 file.
//
//   sing_c en_US-ljspeech-medium twinkle.wav
#include <linnet/linnet.h>
#include <stdio.h>
#include <stdlib.h>

static void check(linnet_status status) {
  if (status == LINNET_OK) return;
  fprintf(stderr, "%s\n", linnet_last_error_message());
  exit(EXIT_FAILURE);
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fputs("usage: sing_c VOICE FILE\n", stderr);
    return EXIT_FAILURE;
  }
  linnet_engine* engine = NULL;
  linnet_engine_info voice = LINNET_ENGINE_INFO_INIT;
  check(linnet_engine_load(argv[1], NULL, &engine));
  check(linnet_engine_get_info(engine, &voice));

  linnet_song_options options = LINNET_SONG_OPTIONS_INIT;
  options.tempo = 110;
  options.transpose = -3;
  linnet_tensor* sound = NULL;
  check(linnet_engine_sing(engine, "Twinkle, twinkle, little star.",
                           "C4:1 C4:1 G4:1 G4:1 A4:1 A4:1 G4:2", &options, &sound));

  linnet_tensor_info samples = LINNET_TENSOR_INFO_INIT;
  check(linnet_tensor_get_info(sound, &samples));
  check(
      linnet_audio_write(argv[2], samples.data, samples.element_count, voice.sample_rate, 1, NULL));

  linnet_tensor_destroy(sound);
  linnet_engine_destroy(engine);
  return EXIT_SUCCESS;
}
