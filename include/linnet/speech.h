// Speaking text, whole or as a stream. base.h states the conventions.
#ifndef LINNET_SPEECH_H
#define LINNET_SPEECH_H

#include "linnet/base.h"
#include "linnet/model.h"
#include "linnet/profiler.h"
#include "linnet/scheduler.h"
#include "linnet/tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

// ---- Engines
//
// An engine is a loaded voice. Any number of threads and streams may speak with one at once.

typedef struct linnet_engine linnet_engine;

typedef enum linnet_quality LINNET_INT_ENUM {
  LINNET_QUALITY_FAST = -1,     // a clause at a time: it starts sooner, with a less natural melody
  LINNET_QUALITY_BALANCED = 0,  // a sentence at a time
  LINNET_QUALITY_HIGH = 1       // slower; the same bits for any chunks and threads
} linnet_quality;

typedef struct linnet_engine_options {
  size_t struct_size;
  const linnet_model_options* model;  // the device, threads and allocator; null for the defaults
  linnet_profiler* profiler;          // gets a span for each chunk, and the model's steps
  linnet_quality quality;
} linnet_engine_options;

#define LINNET_ENGINE_OPTIONS_INIT \
  {sizeof(linnet_engine_options), NULL, NULL, LINNET_QUALITY_BALANCED}

// `voice` is the path of a LEF, a Piper voice, a Kokoro voice file or a staged voice's folder, or a
// name such as "af_heart" or "en_US-ljspeech-medium", which is the default that null gives. A name
// that is not in the hub's cache is downloaded. "af_heart@fp16" also chooses Kokoro's model.
LINNET_API linnet_status linnet_engine_load(const char* voice, const linnet_engine_options* options,
                                            linnet_engine** engine);

// From a copy of the bytes of NAME.onnx, and the text of NAME.onnx.json. Or from those of a LEF
// file, whose own config is used if `config` is null or empty.
LINNET_API linnet_status linnet_engine_load_memory(const void* model, size_t bytes,
                                                   const char* config,
                                                   const linnet_engine_options* options,
                                                   linnet_engine** engine);

// Its streams go on.
LINNET_API linnet_status linnet_engine_destroy(linnet_engine* engine);

typedef struct linnet_engine_info {
  size_t struct_size;
  const char* device;  // the one in use, after any fallback; static text
  int32_t sample_rate;
  int32_t threads;
  int32_t speaker_count;
  linnet_quality quality;
} linnet_engine_info;

#define LINNET_ENGINE_INFO_INIT {sizeof(linnet_engine_info), NULL, 0, 0, 0, LINNET_QUALITY_BALANCED}

LINNET_API linnet_status linnet_engine_get_info(const linnet_engine* engine,
                                                linnet_engine_info* info);

// "" if the speaker has none. Valid until the engine's handle is destroyed.
LINNET_API linnet_status linnet_engine_get_speaker_name(const linnet_engine* engine,
                                                        int32_t speaker, const char** name);

// These hold for the calls and streams that start later. They may compile the voice again, and a
// failure leaves the engine as it was.
LINNET_API linnet_status linnet_engine_set_quality(linnet_engine* engine, linnet_quality quality);
LINNET_API linnet_status linnet_engine_set_device(linnet_engine* engine, const char* device);

// ---- Lexicons
//
// A lexicon holds your own pronunciations, in a format of docs/text.md. It never changes, and any
// number of engines may use it.

typedef struct linnet_lexicon linnet_lexicon;

LINNET_API linnet_status linnet_lexicon_load(const char* path, linnet_lexicon** lexicon);
LINNET_API linnet_status linnet_lexicon_parse(const char* text, linnet_lexicon** lexicon);
LINNET_API linnet_status linnet_lexicon_destroy(linnet_lexicon* lexicon);

// ---- Speaking a whole text

#define LINNET_VOICE_DEFAULT (-1.0)

typedef struct linnet_speech_options {
  size_t struct_size;
  const char* speaker;      // a name or a number; null for the voice's default
  double speed;             // 0.1 to 10
  double volume;            // 0 to 10
  double sentence_silence;  // seconds, 0 to 60
  double noise_scale;       // variation in the sound: 0 to 2, or LINNET_VOICE_DEFAULT
  double noise_w;           // variation in the rhythm, likewise
  uint64_t seed;
  linnet_priority priority;       // of a whole text; a stream has its own
  const linnet_lexicon* lexicon;  // may be null
  double pitch;                   // semitones, -24 to 24; the length and the timbre stay
  double formant;                 // semitones, -12 to 12; higher sounds like a smaller speaker
} linnet_speech_options;

#define LINNET_SPEECH_OPTIONS_INIT                                                                \
  {sizeof(linnet_speech_options), NULL, 1, 1, 0.2, LINNET_VOICE_DEFAULT, LINNET_VOICE_DEFAULT, 0, \
   LINNET_PRIORITY_NORMAL,        NULL, 0, 0}

// Gives mono samples from -1 to 1, as a new float32 tensor [frames, 1]. Text with no words is
// LINNET_ERROR_INVALID_ARGUMENT. To be able to cancel it, call it in a task, or use a stream.
LINNET_API linnet_status linnet_engine_synthesize(linnet_engine* engine, const char* text,
                                                  const linnet_speech_options* options,
                                                  linnet_tensor** sound);

// The same from IPA as espeak-ng writes it, which then need not be installed: "həlˈoʊ ðˈɛɹ.".
// A line break, or a space after . ? or !, ends a sentence.
LINNET_API linnet_status linnet_engine_synthesize_phonemes(linnet_engine* engine,
                                                           const char* phonemes,
                                                           const linnet_speech_options* options,
                                                           linnet_tensor** sound);

// The same from SSML. Its <voice> may name one of the engine's speakers, or another voice, which is
// then loaded as linnet_engine_load does, but never from a path. What is ignored gives a warning.
LINNET_API linnet_status linnet_engine_synthesize_ssml(linnet_engine* engine, const char* ssml,
                                                       const linnet_speech_options* options,
                                                       linnet_tensor** sound);

// ---- What is said, and when

typedef enum linnet_text_format LINNET_INT_ENUM {
  LINNET_TEXT_PLAIN = 0,
  LINNET_TEXT_SSML = 1,
  LINNET_TEXT_PHONEMES = 2
} linnet_text_format;

// To ask for several kinds, join them with |.
typedef enum linnet_timing_kind LINNET_INT_ENUM {
  LINNET_TIMING_WORD = 1,
  LINNET_TIMING_PHONEME = 2,
  LINNET_TIMING_MARK = 4  // SSML's <mark>
} linnet_timing_kind;

// Times come from the model's own durations, and asking for them does not change the sound. A voice
// whose model has none gives an error. A mark, or a word that makes no sound, ends as it starts.
typedef struct linnet_timing {
  size_t struct_size;
  const char* text;        // the word as written, such as "$42"; the phoneme; or the mark's name
  const char* punctuated;  // a word with the punctuation around it, for subtitles; or ""
  int64_t start;           // in samples, from the start of the text's audio
  int64_t end;
  double start_seconds;
  double end_seconds;
  // Its place in the text as you wrote it, markup and all; for a phoneme, that of its word. Ends
  // are exclusive, and characters are code points.
  int64_t byte_start;
  int64_t byte_end;
  int64_t character_start;
  int64_t character_end;
  linnet_timing_kind kind;
  int32_t ends_sentence;  // 1 for a sentence's last word
} linnet_timing;

#define LINNET_TIMING_INIT \
  {sizeof(linnet_timing), NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 0, LINNET_TIMING_WORD, 0}

// What is said for a text, and perhaps when. It never changes.
typedef struct linnet_transcript linnet_transcript;

// Speaks a text in any format, and times the `kinds` of linnet_timing_kind.
LINNET_API linnet_status linnet_engine_synthesize_timed(linnet_engine* engine, const char* text,
                                                        linnet_text_format format, uint64_t kinds,
                                                        const linnet_speech_options* options,
                                                        linnet_tensor** sound,
                                                        linnet_transcript** transcript);

// Only works out what would be said, which is quick. The transcript has no timings.
LINNET_API linnet_status linnet_engine_preview(linnet_engine* engine, const char* text,
                                               linnet_text_format format,
                                               const linnet_speech_options* options,
                                               linnet_transcript** transcript);

// A line for each sentence, as `linnet speak --print-text` shows it: "$42" is "forty-two dollars".
// This text, like a timing's, is valid until the transcript is destroyed.
LINNET_API linnet_status linnet_transcript_get_text(const linnet_transcript* transcript,
                                                    const char** text);

// They are in order of their starts.
LINNET_API linnet_status linnet_transcript_get_timing_count(const linnet_transcript* transcript,
                                                            size_t* count);
LINNET_API linnet_status linnet_transcript_get_timing(const linnet_transcript* transcript,
                                                      size_t index, linnet_timing* timing);
LINNET_API linnet_status linnet_transcript_destroy(linnet_transcript* transcript);

// ---- Streams
//
// A stream speaks text as it is written, and gives audio as it is computed: the same audio as
// linnet_engine_synthesize gives, to within rounding. Among streams of one priority, the one
// closest to running dry computes first.

typedef struct linnet_stream linnet_stream;

typedef struct linnet_stream_options {
  size_t struct_size;
  const linnet_speech_options* speech;  // null for the defaults
  // Chunks double from the first length to the longest. Each is 0.001 to 600 seconds. Later
  // sentences begin at eight times the first length.
  double first_chunk_seconds;
  double longest_chunk_seconds;
  double buffer_seconds;  // computing pauses while more than this awaits the consumer; 0 to 600
  linnet_priority priority;
  uint64_t timings;  // the kinds of linnet_timing_kind that get events; 0 for none
} linnet_stream_options;

#define LINNET_STREAM_OPTIONS_INIT \
  {sizeof(linnet_stream_options), NULL, 0.1, 3, 5, LINNET_PRIORITY_REALTIME, 0}

// Later versions may add kinds, which should be ignored.
typedef enum linnet_event_kind LINNET_INT_ENUM {
  LINNET_EVENT_AUDIO = 0,
  LINNET_EVENT_END = 1,        // a text that was flushed has been spoken
  LINNET_EVENT_CANCELLED = 2,  // computing has stopped, and all earlier audio is out of date
  LINNET_EVENT_FAILED = 3,     // the rest of the text is dropped; see linnet_stream_cancel
  LINNET_EVENT_NONE = 4,       // only from a read: its time ran out
  LINNET_EVENT_STOPPED = 5,    // only from a read, and from all later ones: there is no more
  LINNET_EVENT_TIMING = 6  // a word, phoneme or mark; it comes before the audio that it starts in
} linnet_event_kind;

typedef struct linnet_event {
  size_t struct_size;
  linnet_event_kind kind;
  int32_t sample_rate;
  const float* samples;  // mono, from -1 to 1
  const int16_t* pcm16;  // the same samples
  size_t count;
  int64_t position;     // how many samples of this text came before
  const char* message;  // why it failed, or ""
  linnet_status status;
  const linnet_timing* timing;  // for LINNET_EVENT_TIMING, and otherwise null
} linnet_event;

#define LINNET_EVENT_INIT \
  {sizeof(linnet_event), LINNET_EVENT_AUDIO, 0, NULL, NULL, 0, 0, NULL, LINNET_OK, NULL}

// Gets the events in order, on a thread of the stream's own. `event` is valid during the call,
// which may block, as in playing the audio. It may call any function that does not wait for a
// stream. Returning LINNET_CANCELLED for audio or a timing cancels the stream, and an error fails
// it.
typedef linnet_status (*linnet_stream_callback)(linnet_stream* stream, const linnet_event* event,
                                                void* user);

// With a null `callback`, the events are taken with linnet_stream_read.
LINNET_API linnet_status linnet_stream_start(linnet_engine* engine,
                                             const linnet_stream_options* options,
                                             linnet_stream_callback callback, void* user,
                                             linnet_release_callback release,
                                             linnet_stream** stream);

// Adds text, which may end inside a word or a character. A sentence is spoken once the next begins,
// or after 0.2 s with nothing following a line break or a sentence and a space. It never waits:
// more than 12 million unspoken characters are LINNET_ERROR_OUT_OF_MEMORY. A refused piece is left
// out.
LINNET_API linnet_status linnet_stream_write(linnet_stream* stream, const char* text);

// The same for text with no zero byte at its end, such as a token.
LINNET_API linnet_status linnet_stream_write_bytes(linnet_stream* stream, const char* text,
                                                   size_t bytes);

// Adds whole sentences of phonemes, as for linnet_engine_synthesize_phonemes.
LINNET_API linnet_status linnet_stream_write_phonemes(linnet_stream* stream, const char* phonemes);

// Adds a whole document, as for linnet_engine_synthesize_ssml. Its timings point into it.
LINNET_API linnet_status linnet_stream_write_ssml(linnet_stream* stream, const char* ssml);

// Ends the text without waiting: the rest is spoken, and LINNET_EVENT_END follows. What is written
// next is a new text. A character that was cut short is left out, with a warning.
LINNET_API linnet_status linnet_stream_flush(linnet_stream* stream);

// Drops all text and all audio that has not been handed over, without waiting. One callback for
// earlier audio may still be under way; LINNET_EVENT_CANCELLED follows it. New text may be written
// at once. After a failure, the other calls return that failure until this one clears it. Cancels
// in quick succession may share one event.
LINNET_API linnet_status linnet_stream_cancel(linnet_stream* stream);

// For a stream with no callback. The pointers in `event` are valid until the stream's next read, so
// one thread reads at a time.
LINNET_API linnet_status linnet_stream_read(linnet_stream* stream, double timeout_ms,
                                            linnet_event* event);

// For a stream with a callback: waits until that has had all that can be spoken so far.
LINNET_API linnet_status linnet_stream_wait(linnet_stream* stream, double timeout_ms);

// Flushes any open text and refuses more. With a callback, it then waits until all is spoken; to
// limit that time, flush and wait first.
LINNET_API linnet_status linnet_stream_stop(linnet_stream* stream);

// Cancels, and waits for a callback that is under way; none follows. Inside a stream's callback it
// does not wait, and `release` tells when the stream has finished with `user`.
LINNET_API linnet_status linnet_stream_destroy(linnet_stream* stream);

// Runs on the calling thread, and gets audio and timings. `event` is valid during the call. Any
// status but LINNET_OK stops the work, and is what the call returns.
typedef linnet_status (*linnet_event_callback)(const linnet_event* event, void* user);

// Speaks a whole text in a stream's chunks, but on the calling thread, so nothing is computed while
// the callback runs. It serves where no thread can be started, as in most web pages.
LINNET_API linnet_status linnet_engine_speak(linnet_engine* engine, const char* text,
                                             linnet_text_format format,
                                             const linnet_stream_options* options,
                                             linnet_event_callback callback, void* user);

// ---- Statistics

typedef struct linnet_speech_statistics {
  size_t struct_size;
  uint64_t texts;
  double first_audio_ms;  // for the latest text, from when there was enough of it to speak
  double audio_seconds;
  double compute_seconds;   // by the clock, so it includes waiting for a turn
  double real_time_factor;  // compute_seconds / audio_seconds: below 1 is faster than real time
  uint64_t underruns;       // chunks that came too late for one who played each at once
  uint64_t memory_bytes;    // the engine's weights and working memory, with all its streams
  uint64_t peak_memory_bytes;
} linnet_speech_statistics;

#define LINNET_SPEECH_STATISTICS_INIT {sizeof(linnet_speech_statistics), 0, 0, 0, 0, 0, 0, 0, 0}

// An engine's include those of its streams.
LINNET_API linnet_status linnet_engine_get_statistics(const linnet_engine* engine,
                                                      linnet_speech_statistics* statistics);
LINNET_API linnet_status linnet_engine_reset_statistics(linnet_engine* engine);
LINNET_API linnet_status linnet_stream_get_statistics(const linnet_stream* stream,
                                                      linnet_speech_statistics* statistics);

#ifdef __cplusplus
}
#endif

#endif  // LINNET_SPEECH_H
