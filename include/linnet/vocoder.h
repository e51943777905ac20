// Vocoders, which turn a mel spectrogram into sound. base.h states the conventions.
//
// A spectrogram is a tensor of finite floats of any type, [bands, frames] after any axes of size 1,
// as linnet_mel_forward gives it. For [frames, bands], pass a view from linnet_tensor_transpose.
// The sound is mono, at the rate that the vocoder was made for.
#ifndef LINNET_VOCODER_H
#define LINNET_VOCODER_H

#include "linnet/audio.h"
#include "linnet/base.h"
#include "linnet/model.h"
#include "linnet/scheduler.h"
#include "linnet/tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

// ---- Making one

// Threads may use one at the same time, and a callback may use it again.
typedef struct linnet_vocoder linnet_vocoder;

// The last two axes of the model's input; any before them get the size 1.
typedef enum linnet_vocoder_layout LINNET_INT_ENUM {
  // Frames first if the model fixes the size of the last axis alone, and otherwise bands first.
  LINNET_VOCODER_LAYOUT_AUTO = 0,
  LINNET_VOCODER_LAYOUT_BANDS_FRAMES = 1,
  LINNET_VOCODER_LAYOUT_FRAMES_BANDS = 2
} linnet_vocoder_layout;

typedef struct linnet_vocoder_options {
  size_t struct_size;
  const char* input;  // that takes the spectrogram; null means the first that has its form
  linnet_vocoder_layout layout;
  linnet_priority priority;  // of its runs, on the model's scheduler
} linnet_vocoder_options;

#define LINNET_VOCODER_OPTIONS_INIT \
  {sizeof(linnet_vocoder_options), NULL, LINNET_VOCODER_LAYOUT_AUTO, LINNET_PRIORITY_NORMAL}

// From a model, such as HiFi-GAN, whose first output is the samples: floats along one axis, with
// any others of size 1.
LINNET_API linnet_status linnet_vocoder_create(const linnet_model* model,
                                               const linnet_vocoder_options* options,
                                               linnet_vocoder** vocoder);

// The same from a path, or any other name that linnet_model_load takes. It compiles the model for
// a batch of one, which lets more models stream.
LINNET_API linnet_status linnet_vocoder_load(const char* name,
                                             const linnet_model_options* model_options,
                                             const linnet_vocoder_options* options,
                                             linnet_vocoder** vocoder);

// Needs no model, but sounds rougher, and computes all samples before the first chunk. `mel` says
// how the spectrograms were made.
LINNET_API linnet_status linnet_vocoder_create_griffin_lim(
    const linnet_mel* mel, const linnet_griffin_lim_options* options, linnet_vocoder** vocoder);

// Calls that are under way go on to their end.
LINNET_API linnet_status linnet_vocoder_destroy(linnet_vocoder* vocoder);

// How many bands a spectrogram must have, or 0 if the model does not say.
LINNET_API linnet_status linnet_vocoder_get_bands(const linnet_vocoder* vocoder, size_t* bands);

// ---- Making sound

typedef struct linnet_vocoder_run_options {
  size_t struct_size;
  uint64_t seed;  // of a model's random operators, or added to Griffin-Lim's
  // The model's other inputs, such as noise or a speaker's embedding.
  const linnet_named_tensor* inputs;
  size_t input_count;
  // For streaming. Chunks double from the first length to the longest; the last has what is left.
  size_t first_chunk_samples;
  size_t longest_chunk_samples;
} linnet_vocoder_run_options;

#define LINNET_VOCODER_RUN_OPTIONS_INIT \
  {sizeof(linnet_vocoder_run_options), 0, NULL, 0, 2048, 32768}

// Gives a new float32 tensor, [samples, 1]. No frames give no samples.
LINNET_API linnet_status linnet_vocoder_run(const linnet_vocoder* vocoder,
                                            const linnet_tensor* spectrogram,
                                            const linnet_vocoder_run_options* options,
                                            linnet_tensor** sound);

// It and its samples are valid during the callback.
typedef struct linnet_vocoder_chunk {
  size_t struct_size;
  const float* samples;
  size_t count;     // never 0
  size_t position;  // how many samples came before
  size_t total;     // of the whole sound
} linnet_vocoder_chunk;

// Any status but LINNET_OK stops the work, and is what linnet_vocoder_stream returns; use
// LINNET_CANCELLED where nothing went wrong.
typedef linnet_status (*linnet_vocoder_callback)(const linnet_vocoder_chunk* chunk, void* user);

// Gives the same sound, to within rounding, a chunk at a time and on the calling thread. A chunk is
// computed only when the callback has returned from the one before, so the callback may block, as
// linnet_player_write does. What needs all the frames at once is computed before the first chunk.
// This returns after the last one.
LINNET_API linnet_status linnet_vocoder_stream(const linnet_vocoder* vocoder,
                                               const linnet_tensor* spectrogram,
                                               const linnet_vocoder_run_options* options,
                                               linnet_vocoder_callback callback, void* user);

#ifdef __cplusplus
}
#endif

#endif  // LINNET_VOCODER_H
