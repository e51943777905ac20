// Speech to text, with Whisper. base.h states the conventions.
#ifndef LINNET_TRANSCRIPTION_H
#define LINNET_TRANSCRIPTION_H

#include "linnet/base.h"
#include "linnet/language.h"
#include "linnet/model.h"
#include "linnet/scheduler.h"

#ifdef __cplusplus
extern "C" {
#endif

// ---- Transcribers

// Threads may use one at the same time, and a callback may use it again. It keeps the working
// memory of one call for the next.
typedef struct linnet_transcriber linnet_transcriber;

typedef struct linnet_transcriber_options {
  size_t struct_size;
  const linnet_model_options* model;  // the device, threads and allocator; null for the defaults
  linnet_weights weights;
} linnet_transcriber_options;

#define LINNET_TRANSCRIBER_OPTIONS_INIT \
  {sizeof(linnet_transcriber_options), NULL, LINNET_WEIGHTS_AS_STORED}

// Loads what `linnet transcribe` would: a folder, or a name on the hub such as
// "openai/whisper-tiny", which is downloaded unless it is cached.
LINNET_API linnet_status linnet_transcriber_load(const char* name,
                                                 const linnet_transcriber_options* options,
                                                 linnet_transcriber** transcriber);

// Calls that are under way go on to their end.
LINNET_API linnet_status linnet_transcriber_destroy(linnet_transcriber* transcriber);

typedef struct linnet_transcriber_info {
  size_t struct_size;
  int32_t sample_rate;   // the model's own; sound at any other is resampled
  bool is_multilingual;  // if not, it knows only English
} linnet_transcriber_info;

#define LINNET_TRANSCRIBER_INFO_INIT {sizeof(linnet_transcriber_info), 0, false}

LINNET_API linnet_status linnet_transcriber_get_info(const linnet_transcriber* transcriber,
                                                     linnet_transcriber_info* info);

// ---- Transcribing

typedef struct linnet_transcription_options {
  size_t struct_size;
  const char* language;  // such as "fr" or "French"; null to detect it
  const char* prompt;    // text that might have come before, such as names; may be null
  double temperature;    // 0 to 100; 0 takes the likeliest token
  uint64_t seed;
  linnet_priority priority;
  bool translate;   // into English
  bool timestamps;  // cuts the text into segments, as it always is for over 30 seconds
} linnet_transcription_options;

#define LINNET_TRANSCRIPTION_OPTIONS_INIT \
  {sizeof(linnet_transcription_options), NULL, NULL, 0, 0, LINNET_PRIORITY_NORMAL, false, false}

typedef struct linnet_segment {
  size_t struct_size;
  const char* text;  // never blank; with the space, if any, that parts it from the one before
  double start_seconds;
  double end_seconds;
  const int32_t* tokens;  // of the text
  size_t token_count;
  // These two are of the 30 seconds that it is from.
  double average_log_probability;
  double no_speech_probability;
} linnet_segment;

#define LINNET_SEGMENT_INIT {sizeof(linnet_segment), NULL, 0, 0, NULL, 0, 0, 0}

// Gets each segment once it is final, on the calling thread. `segment` is valid during the call.
// Any status but LINNET_OK stops the work, and is what linnet_transcriber_run returns; use
// LINNET_CANCELLED where nothing went wrong.
typedef linnet_status (*linnet_segment_callback)(const linnet_segment* segment, void* user);

// What was said in a recording. It never changes.
typedef struct linnet_transcription linnet_transcription;

// Transcribes mono samples from -1 to 1, of any length. Silence gives no text and no segments.
// `callback` may be null. To be able to cancel it at any moment, call it in a task.
LINNET_API linnet_status linnet_transcriber_run(const linnet_transcriber* transcriber,
                                                const float* samples, size_t count,
                                                int32_t sample_rate,
                                                const linnet_transcription_options* options,
                                                linnet_segment_callback callback, void* user,
                                                linnet_transcription** transcription);

// The pointers in this, in a segment and to subtitles are valid until the transcription is
// destroyed.
typedef struct linnet_transcription_info {
  size_t struct_size;
  const char* text;      // with no space at either end
  const char* language;  // the code of the one spoken; "" if none was given and nothing was said
  double seconds;        // of the recording
  size_t segment_count;
} linnet_transcription_info;

#define LINNET_TRANSCRIPTION_INFO_INIT {sizeof(linnet_transcription_info), NULL, NULL, 0, 0}

LINNET_API linnet_status linnet_transcription_get_info(const linnet_transcription* transcription,
                                                       linnet_transcription_info* info);
LINNET_API linnet_status linnet_transcription_get_segment(const linnet_transcription* transcription,
                                                          size_t index, linnet_segment* segment);

typedef enum linnet_subtitle_format LINNET_INT_ENUM {
  LINNET_SUBTITLES_SRT = 0,
  LINNET_SUBTITLES_VTT = 1
} linnet_subtitle_format;

// The text of a whole file, with a cue for each segment.
LINNET_API linnet_status linnet_transcription_get_subtitles(
    const linnet_transcription* transcription, linnet_subtitle_format format, const char** text);

LINNET_API linnet_status linnet_transcription_destroy(linnet_transcription* transcription);

#ifdef __cplusplus
}
#endif

#endif  // LINNET_TRANSCRIPTION_H
