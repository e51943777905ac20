// Singing with any voice. base.h states the conventions, and docs/scores.md the formats.
#ifndef LINNET_SONG_H
#define LINNET_SONG_H

#include "linnet/base.h"
#include "linnet/speech.h"
#include "linnet/tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

// A score's time 0 is this far into the sound, which leaves room for the first consonants.
#define LINNET_SONG_LEAD_IN_SECONDS 0.15

typedef struct linnet_song_options {
  size_t struct_size;
  // Null for the defaults. Its speed multiplies the tempo, and its pitch adds to `transpose`. Its
  // sentence_silence is not used.
  const linnet_speech_options* speech;
  const char* part;     // of a file: a name, or a number from 1; null for the first with lyrics
  int32_t verse;        // from 1; with 0, each pass through a repeat takes the next
  double transpose;     // semitones, -48 to 48
  double tempo;         // quarter notes a minute at the start, 10 to 1000; 0 for the score's
  double vibrato;       // cents to either side, 0 to 200
  double vibrato_rate;  // Hz, 1 to 12
  double glide;         // seconds from one note to the next, 0 to 1
} linnet_song_options;

#define LINNET_SONG_OPTIONS_INIT {sizeof(linnet_song_options), NULL, NULL, 0, 0, 0, 25, 5.5, 0.07}

// Sings `lyrics`, as "Twin-kle twin-kle", to `notes`, as "C4:0.5 C4:0.5 G4:0.5 G4:0.5". Their
// lengths are seconds, which are beats at a tempo of 60. Gives mono samples from -1 to 1 at the
// engine's rate, as a new float32 tensor [frames, 1]. Notes that are malformed or out of range, or
// that do not fit the lyrics, are LINNET_ERROR_INVALID_ARGUMENT. To be able to cancel it, call it
// in a task.
LINNET_API linnet_status linnet_engine_sing(linnet_engine* engine, const char* lyrics,
                                            const char* notes, const linnet_song_options* options,
                                            linnet_tensor** sound);

// The same from a MIDI or MusicXML file, plain or compressed. Unless `lyrics` is null, it takes the
// place of the file's.
LINNET_API linnet_status linnet_engine_sing_file(linnet_engine* engine, const char* path,
                                                 const char* lyrics,
                                                 const linnet_song_options* options,
                                                 linnet_tensor** sound);

// The same from such a file's bytes.
LINNET_API linnet_status linnet_engine_sing_memory(linnet_engine* engine, const void* score,
                                                   size_t bytes, const char* lyrics,
                                                   const linnet_song_options* options,
                                                   linnet_tensor** sound);

#ifdef __cplusplus
}
#endif

#endif  // LINNET_SONG_H
