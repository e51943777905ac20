// Audio files, resampling, spectra, plots and sound devices. base.h states the conventions.
//
// Samples are floats from -1 to 1, interleaved: a frame holds one for each channel. A `count` is of
// samples, and must make whole frames. Rates are from 100 to 768,000 Hz. A result whose size is not
// known beforehand is a new float32 tensor, which the caller destroys; sound is [frames, channels].
#ifndef LINNET_AUDIO_H
#define LINNET_AUDIO_H

#include "linnet/base.h"
#include "linnet/tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

// ---- Reading

typedef struct linnet_audio_read_options {
  size_t struct_size;
  int32_t sample_rate;   // to convert to; 0 keeps the file's
  bool mono;             // averages the channels
  bool allow_truncated;  // a cut-off file gives what it holds
} linnet_audio_read_options;

#define LINNET_AUDIO_READ_OPTIONS_INIT {sizeof(linnet_audio_read_options), 0, false, false}

// Reads WAV, FLAC, Ogg (Opus or Vorbis), MP3 or AIFF, whatever the name says. A pipe is read to its
// end. Contents that are wrong or cut off give LINNET_ERROR_INVALID_ARGUMENT.
LINNET_API linnet_status linnet_audio_read(const char* path,
                                           const linnet_audio_read_options* options,
                                           int32_t* sample_rate, linnet_tensor** sound);

// The same from a file's bytes.
LINNET_API linnet_status linnet_audio_decode(const void* data, size_t bytes,
                                             const linnet_audio_read_options* options,
                                             int32_t* sample_rate, linnet_tensor** sound);

// ---- Writing

typedef enum linnet_audio_format LINNET_INT_ENUM {
  // By a path's extension: .flac, .mp3, or .opus, .ogg and .oga for Opus. Otherwise WAV.
  LINNET_AUDIO_FORMAT_AUTO = 0,
  LINNET_AUDIO_FORMAT_WAV = 1,
  LINNET_AUDIO_FORMAT_RAW = 2,  // little-endian samples alone
  LINNET_AUDIO_FORMAT_FLAC = 3,
  LINNET_AUDIO_FORMAT_OPUS = 4,  // in Ogg
  LINNET_AUDIO_FORMAT_MP3 = 5
} linnet_audio_format;

typedef enum linnet_sample_type LINNET_INT_ENUM {
  LINNET_SAMPLE_PCM16 = 0,
  LINNET_SAMPLE_PCM24 = 1,
  LINNET_SAMPLE_FLOAT = 2  // not in FLAC. The only type in which samples do not saturate
} linnet_sample_type;

// Opus and MP3 resample to the next rate that they allow.
typedef struct linnet_audio_write_options {
  size_t struct_size;
  linnet_audio_format format;
  linnet_sample_type sample_type;  // of WAV, raw and FLAC
  int64_t bitrate;  // bits a second. 0 means 48,000 a channel for Opus, and 64,000 for MP3
} linnet_audio_write_options;

#define LINNET_AUDIO_WRITE_OPTIONS_INIT \
  {sizeof(linnet_audio_write_options), LINNET_AUDIO_FORMAT_AUTO, LINNET_SAMPLE_PCM16, 0}

// The file appears whole or not at all.
LINNET_API linnet_status linnet_audio_write(const char* path, const float* samples, size_t count,
                                            int32_t sample_rate, int32_t channels,
                                            const linnet_audio_write_options* options);

// Gives the same bytes as a uint8 tensor.
LINNET_API linnet_status linnet_audio_encode(const float* samples, size_t count,
                                             int32_t sample_rate, int32_t channels,
                                             const linnet_audio_write_options* options,
                                             linnet_tensor** bytes);

// Encodes sound as it comes, in bounded memory. A call made during another on the same writer
// fails, and so do all that follow a failure to write.
typedef struct linnet_audio_writer linnet_audio_writer;

// The file appears at linnet_audio_writer_finish, or never.
LINNET_API linnet_status linnet_audio_writer_create(const char* path, int32_t sample_rate,
                                                    int32_t channels,
                                                    const linnet_audio_write_options* options,
                                                    linnet_audio_writer** writer);

// `data` is valid during the call. Any status but LINNET_OK fails the call that gave the bytes.
typedef linnet_status (*linnet_bytes_callback)(const void* data, size_t bytes, void* user);

// Hands on the bytes in order, as for a socket, from inside the calls that write and finish. Their
// header states no length.
LINNET_API linnet_status linnet_audio_writer_create_stream(
    int32_t sample_rate, int32_t channels, const linnet_audio_write_options* options,
    linnet_bytes_callback callback, void* user, linnet_release_callback release,
    linnet_audio_writer** writer);

LINNET_API linnet_status linnet_audio_writer_write(linnet_audio_writer* writer,
                                                   const float* samples, size_t count);
LINNET_API linnet_status linnet_audio_writer_write_pcm16(linnet_audio_writer* writer,
                                                         const int16_t* samples, size_t count);
LINNET_API linnet_status linnet_audio_writer_finish(linnet_audio_writer* writer);
LINNET_API linnet_status linnet_audio_writer_destroy(linnet_audio_writer* writer);

// ---- Resampling
//
// n frames become round(n * to_rate / from_rate), with no delay.

LINNET_API linnet_status linnet_audio_resample(const float* samples, size_t count,
                                               int32_t from_rate, int32_t to_rate, int32_t channels,
                                               linnet_tensor** sound);

// Gives the same samples in pieces, however the input is cut.
typedef struct linnet_resampler linnet_resampler;

LINNET_API linnet_status linnet_resampler_create(int32_t from_rate, int32_t to_rate,
                                                 int32_t channels, linnet_resampler** resampler);

// Gives what is ready, which may be no frames.
LINNET_API linnet_status linnet_resampler_process(linnet_resampler* resampler, const float* samples,
                                                  size_t count, linnet_tensor** sound);

// Gives the rest, and starts afresh.
LINNET_API linnet_status linnet_resampler_finish(linnet_resampler* resampler,
                                                 linnet_tensor** sound);
LINNET_API linnet_status linnet_resampler_destroy(linnet_resampler* resampler);

// ---- The short-time Fourier transform
//
// The conventions and defaults are librosa's, but for the size. Signals are mono. A tensor that is
// passed in is float32, and may have more axes of size 1 in front. All values must be finite.

typedef enum linnet_window LINNET_INT_ENUM {  // each is periodic
  LINNET_WINDOW_HANN = 0,
  LINNET_WINDOW_HAMMING = 1,
  LINNET_WINDOW_BLACKMAN = 2,
  LINNET_WINDOW_RECTANGULAR = 3
} linnet_window;

typedef enum linnet_pad_mode LINNET_INT_ENUM {
  LINNET_PAD_ZEROS = 0,
  LINNET_PAD_REFLECT = 1,  // PyTorch's default
  LINNET_PAD_EDGE = 2
} linnet_pad_mode;

// Pads by size / 2, which centres frame t on sample t * hop.
#define LINNET_PADDING_CENTER (-1)

typedef struct linnet_stft_options {
  size_t struct_size;
  int32_t size;         // of the transform: any number up to 2^20. There are size / 2 + 1 bins
  int32_t hop;          // 0 means a quarter of the window
  int32_t window_size;  // 0 means `size`; a shorter window is centred in the frame
  linnet_window window;
  const float* custom_window;  // unless null, that many values, in place of `window`
  int32_t padding;             // samples added at each end; HiFi-GAN reflects (size - hop) / 2
  linnet_pad_mode pad_mode;
  bool normalized;  // divides the spectrum by the square root of `size`
} linnet_stft_options;

#define LINNET_STFT_OPTIONS_INIT \
  {sizeof(linnet_stft_options),  \
   1024,                         \
   0,                            \
   0,                            \
   LINNET_WINDOW_HANN,           \
   NULL,                         \
   LINNET_PADDING_CENTER,        \
   LINNET_PAD_ZEROS,             \
   false}

// It never changes, so threads may use one at the same time.
typedef struct linnet_stft linnet_stft;

LINNET_API linnet_status linnet_stft_create(const linnet_stft_options* options, linnet_stft** stft);
LINNET_API linnet_status linnet_stft_destroy(linnet_stft* stft);

// Gives [bins, frames, 2]: real and imaginary parts. A signal that is empty, or shorter than `size`
// once padded, has no frames.
LINNET_API linnet_status linnet_stft_forward(const linnet_stft* stft, const float* samples,
                                             size_t count, linnet_tensor** spectrum);

// Gives [bins, frames]: the magnitudes, raised to `power`.
LINNET_API linnet_status linnet_stft_magnitudes(const linnet_stft* stft, const float* samples,
                                                size_t count, double power,
                                                linnet_tensor** magnitudes);

// Gives [length, 1]. A length of 0 means (frames - 1) * hop + size - 2 * padding. Samples that lie
// under no window are 0.
LINNET_API linnet_status linnet_stft_inverse(const linnet_stft* stft, const linnet_tensor* spectrum,
                                             size_t length, linnet_tensor** sound);

typedef struct linnet_griffin_lim_options {
  size_t struct_size;
  int32_t iterations;
  bool zero_phase;  // phases start at 0 rather than at random
  double momentum;  // from 0, the original algorithm, to 1
  uint64_t seed;
} linnet_griffin_lim_options;

#define LINNET_GRIFFIN_LIM_OPTIONS_INIT {sizeof(linnet_griffin_lim_options), 32, false, 0.99, 0}

// Finds a sound whose spectrum has nearly these magnitudes, of power 1.
LINNET_API linnet_status linnet_stft_griffin_lim(const linnet_stft* stft,
                                                 const linnet_tensor* magnitudes,
                                                 const linnet_griffin_lim_options* options,
                                                 linnet_tensor** sound);

// ---- Mel spectrograms

typedef enum linnet_mel_scale LINNET_INT_ENUM {
  LINNET_MEL_SCALE_SLANEY = 0,
  LINNET_MEL_SCALE_HTK = 1
} linnet_mel_scale;

typedef enum linnet_mel_norm LINNET_INT_ENUM {
  LINNET_MEL_NORM_SLANEY = 0,  // triangles of equal area
  LINNET_MEL_NORM_NONE = 1     // of height 1
} linnet_mel_norm;

typedef enum linnet_mel_log LINNET_INT_ENUM {
  LINNET_MEL_LOG_NONE = 0,
  LINNET_MEL_LOG_NATURAL = 1,
  LINNET_MEL_LOG_BASE_10 = 2,
  LINNET_MEL_LOG_DECIBELS = 3  // 10 times that
} linnet_mel_log;

typedef struct linnet_mel_options {
  size_t struct_size;
  int32_t bands;  // at most 4,096
  linnet_mel_scale scale;
  linnet_mel_norm norm;
  linnet_mel_log log;
  double low_hz;
  double high_hz;    // 0 means half the rate
  double power;      // of the magnitudes; most vocoders use 1
  double log_floor;  // smaller values are raised to this before the logarithm
  double log_range;  // unless 0, logarithms are raised to within this of the largest
} linnet_mel_options;

#define LINNET_MEL_OPTIONS_INIT \
  {sizeof(linnet_mel_options),  \
   80,                          \
   LINNET_MEL_SCALE_SLANEY,     \
   LINNET_MEL_NORM_SLANEY,      \
   LINNET_MEL_LOG_NONE,         \
   0,                           \
   0,                           \
   2,                           \
   1e-10,                       \
   0}

// It never changes, so threads may use one at the same time.
typedef struct linnet_mel linnet_mel;

LINNET_API linnet_status linnet_mel_create(int32_t sample_rate,
                                           const linnet_stft_options* stft_options,
                                           const linnet_mel_options* options, linnet_mel** mel);
LINNET_API linnet_status linnet_mel_destroy(linnet_mel* mel);

// Gives [bands, bins].
LINNET_API linnet_status linnet_mel_filterbank(const linnet_mel* mel, linnet_tensor** filterbank);

// Gives [bands, frames].
LINNET_API linnet_status linnet_mel_forward(const linnet_mel* mel, const float* samples,
                                            size_t count, linnet_tensor** spectrogram);

// Undoes the logarithm, the filters and the power. Gives [bins, frames]: smooth magnitudes whose
// mel spectrogram is close to this one, for linnet_stft_griffin_lim.
LINNET_API linnet_status linnet_mel_inverse(const linnet_mel* mel, const linnet_tensor* spectrogram,
                                            linnet_tensor** magnitudes);

// ---- Plots

// Draws a mono waveform above its spectrogram. It holds a few megabytes, however long the sound.
typedef struct linnet_audio_plot linnet_audio_plot;

LINNET_API linnet_status linnet_audio_plot_create(int32_t sample_rate, linnet_audio_plot** plot);
LINNET_API linnet_status linnet_audio_plot_destroy(linnet_audio_plot* plot);
LINNET_API linnet_status linnet_audio_plot_add(linnet_audio_plot* plot, const float* samples,
                                               size_t count);

// A PNG of all that has been added: in a file, which appears whole or not at all, or as a uint8
// tensor. More may be added afterwards.
LINNET_API linnet_status linnet_audio_plot_write(const linnet_audio_plot* plot, const char* path);
LINNET_API linnet_status linnet_audio_plot_encode(const linnet_audio_plot* plot,
                                                  linnet_tensor** bytes);

// ---- Sound devices
//
// They are PulseAudio's or PipeWire's where a server is running, and otherwise ALSA's. One that is
// absent, vanishes or stalls for five seconds gives LINNET_ERROR_HARDWARE: on creation, or from
// each later call that would wait for it.

typedef enum linnet_sound_direction LINNET_INT_ENUM {
  LINNET_SOUND_PLAYBACK = 0,
  LINNET_SOUND_CAPTURE = 1
} linnet_sound_direction;

// The text is valid until the list is destroyed.
typedef struct linnet_sound_device {
  size_t struct_size;
  const char* id;  // "pulse:NAME" or "alsa:NAME"
  const char* description;
  linnet_sound_direction direction;
  bool is_default;
} linnet_sound_device;

#define LINNET_SOUND_DEVICE_INIT \
  {sizeof(linnet_sound_device), NULL, NULL, LINNET_SOUND_PLAYBACK, false}

// The devices of one moment; none on a machine without sound.
typedef struct linnet_sound_devices linnet_sound_devices;

LINNET_API linnet_status linnet_sound_devices_list(linnet_sound_devices** devices);
LINNET_API linnet_status linnet_sound_devices_destroy(linnet_sound_devices* devices);
LINNET_API linnet_status linnet_sound_devices_count(const linnet_sound_devices* devices,
                                                    size_t* count);
LINNET_API linnet_status linnet_sound_devices_get(const linnet_sound_devices* devices, size_t index,
                                                  linnet_sound_device* device);

typedef struct linnet_sound_options {
  size_t struct_size;
  const char* device;      // an id, or "alsa:" and any of ALSA's names; null means the default
  double latency_seconds;  // what the device buffers, from 0.005 to 2
  double buffer_seconds;   // what a player or a recorder holds besides, up to 600
} linnet_sound_options;

#define LINNET_SOUND_OPTIONS_INIT {sizeof(linnet_sound_options), NULL, 0.1, 2}

typedef struct linnet_sound_statistics {
  size_t struct_size;
  // Gaps in the sound: times that playback ran dry and then went on, with no drain or clear
  // between, or that a recording was not read soon enough.
  uint64_t glitches;
  // How long a player will sound with no more writes, to within about half of the latency; or what
  // a recorder has ready. For a stream, 0.
  double queued_seconds;
} linnet_sound_statistics;

#define LINNET_SOUND_STATISTICS_INIT {sizeof(linnet_sound_statistics), 0, 0}

// ---- Playing and recording, by blocking calls

typedef struct linnet_player linnet_player;

LINNET_API linnet_status linnet_player_create(int32_t sample_rate, int32_t channels,
                                              const linnet_sound_options* options,
                                              linnet_player** player);

// Cuts the sound off. Writes and drains that are under way return LINNET_CANCELLED.
LINNET_API linnet_status linnet_player_destroy(linnet_player* player);

// Queues the samples, waiting while the buffer is full. The sound starts at once.
LINNET_API linnet_status linnet_player_write(linnet_player* player, const float* samples,
                                             size_t count);
LINNET_API linnet_status linnet_player_write_pcm16(linnet_player* player, const int16_t* samples,
                                                   size_t count);

// Waits until all has been played.
LINNET_API linnet_status linnet_player_drain(linnet_player* player);

// Drops all that is queued, in the device too, and does not wait. Writes and drains that are under
// way return LINNET_CANCELLED; later ones work as usual.
LINNET_API linnet_status linnet_player_clear(linnet_player* player);

LINNET_API linnet_status linnet_player_get_statistics(const linnet_player* player,
                                                      linnet_sound_statistics* statistics);

// Records from the moment that it is made. While its buffer is full, new sound is lost.
typedef struct linnet_recorder linnet_recorder;

LINNET_API linnet_status linnet_recorder_create(int32_t sample_rate, int32_t channels,
                                                const linnet_sound_options* options,
                                                linnet_recorder** recorder);
LINNET_API linnet_status linnet_recorder_destroy(linnet_recorder* recorder);  // and stops it

// Waits for `count` samples. It gives fewer only once the recorder has stopped.
LINNET_API linnet_status linnet_recorder_read(linnet_recorder* recorder, float* samples,
                                              size_t count, size_t* count_read);

// Closes the device. What has been recorded can still be read.
LINNET_API linnet_status linnet_recorder_stop(linnet_recorder* recorder);

LINNET_API linnet_status linnet_recorder_get_statistics(const linnet_recorder* recorder,
                                                        linnet_sound_statistics* statistics);

// ---- Playing and recording, by callbacks

// Fills `samples`, which are zeros, or uses those that were captured. `count` varies. It runs on
// the stream's own thread, where Linnet takes no lock and allocates nothing; nor should it.
// LINNET_CANCELLED ends the stream once these samples have been played. An error ends it at once,
// and is what linnet_sound_stream_wait returns.
typedef linnet_status (*linnet_sound_callback)(float* samples, size_t count, void* user);

typedef struct linnet_sound_stream linnet_sound_stream;

// Opens the device. No callback comes before linnet_sound_stream_start.
LINNET_API linnet_status linnet_sound_stream_create(linnet_sound_direction direction,
                                                    int32_t sample_rate, int32_t channels,
                                                    const linnet_sound_options* options,
                                                    linnet_sound_callback callback, void* user,
                                                    linnet_release_callback release,
                                                    linnet_sound_stream** stream);
LINNET_API linnet_status linnet_sound_stream_destroy(linnet_sound_stream* stream);  // and stops it

// A stream runs once.
LINNET_API linnet_status linnet_sound_stream_start(linnet_sound_stream* stream);

// Ends it at once. Unless called from a sound callback, this waits for the last callback to return.
LINNET_API linnet_status linnet_sound_stream_stop(linnet_sound_stream* stream);

// Waits while it runs. Fails in a sound callback.
LINNET_API linnet_status linnet_sound_stream_wait(linnet_sound_stream* stream);

// Whether it has started and not ended. Returns the error that ended it, if one did.
LINNET_API linnet_status linnet_sound_stream_is_running(const linnet_sound_stream* stream,
                                                        bool* is_running);

LINNET_API linnet_status linnet_sound_stream_get_statistics(const linnet_sound_stream* stream,
                                                            linnet_sound_statistics* statistics);

#ifdef __cplusplus
}
#endif

#endif  // LINNET_AUDIO_H
