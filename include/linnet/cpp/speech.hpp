// Engines and streams. See linnet/speech.h and linnet/song.h.
#ifndef LINNET_CPP_SPEECH_HPP
#define LINNET_CPP_SPEECH_HPP

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "linnet/cpp/base.hpp"
#include "linnet/cpp/extension.hpp"
#include "linnet/cpp/model.hpp"
#include "linnet/cpp/tensor.hpp"
#include "linnet/song.h"
#include "linnet/speech.h"

namespace linnet {
inline namespace v1 {

// The C structs, with their defaults filled in.
struct EngineOptions : linnet_engine_options {
  EngineOptions() : linnet_engine_options LINNET_ENGINE_OPTIONS_INIT {}
};
struct SpeechOptions : linnet_speech_options {
  SpeechOptions() : linnet_speech_options LINNET_SPEECH_OPTIONS_INIT {}
};
struct StreamOptions : linnet_stream_options {
  StreamOptions() : linnet_stream_options LINNET_STREAM_OPTIONS_INIT {}
};
struct SongOptions : linnet_song_options {
  SongOptions() : linnet_song_options LINNET_SONG_OPTIONS_INIT {}
};

using Event = linnet_event;
using Timing = linnet_timing;

class Lexicon : public Handle<linnet_lexicon, linnet_lexicon_destroy> {
 public:
  using Handle::Handle;

  static Lexicon load(const std::string& path) {
    return Lexicon(detail::result_of<linnet_lexicon*>(linnet_lexicon_load, path.c_str()));
  }
  static Lexicon parse(const std::string& text) {
    return Lexicon(detail::result_of<linnet_lexicon*>(linnet_lexicon_parse, text.c_str()));
  }
};

class Transcript : public Handle<linnet_transcript, linnet_transcript_destroy> {
 public:
  using Handle::Handle;

  std::string text() const {
    return detail::result_of<const char*>(linnet_transcript_get_text, get());
  }

  // Their texts are valid while this is.
  std::vector<Timing> timings() const {
    std::vector<Timing> all(detail::result_of<size_t>(linnet_transcript_get_timing_count, get()));
    for (size_t index = 0; index < all.size(); ++index) {
      all[index] = detail::struct_of<Timing>(linnet_transcript_get_timing, get(), index);
    }
    return all;
  }
};

struct TimedSpeech {
  Tensor sound;
  Transcript transcript;
};

// Destroying one cancels it.
class Stream : public Handle<linnet_stream, linnet_stream_destroy> {
 public:
  using Handle::Handle;

  void write(std::string_view text) const {
    check(linnet_stream_write_bytes(get(), text.data(), text.size()));
  }
  void write_phonemes(const std::string& phonemes) const {
    check(linnet_stream_write_phonemes(get(), phonemes.c_str()));
  }
  void write_ssml(const std::string& ssml) const {
    check(linnet_stream_write_ssml(get(), ssml.c_str()));
  }
  void flush() const { check(linnet_stream_flush(get())); }
  void cancel() const { check(linnet_stream_cancel(get())); }
  void stop() const { check(linnet_stream_stop(get())); }

  // If the time runs out, `wait` throws, and `read` gives LINNET_EVENT_NONE.
  void wait(double timeout_ms = LINNET_FOREVER) const {
    check(linnet_stream_wait(get(), timeout_ms));
  }
  Event read(double timeout_ms = LINNET_FOREVER) const {
    return detail::struct_of<Event>(linnet_stream_read, get(), timeout_ms);
  }

  linnet_speech_statistics statistics() const {
    return detail::struct_of<linnet_speech_statistics>(linnet_stream_get_statistics, get());
  }
};

class Engine : public Handle<linnet_engine, linnet_engine_destroy>,
               public detail::Extensible<Engine, linnet_engine_attach, linnet_engine_detach,
                                         linnet_engine_set_blend, linnet_engine_list_extensions> {
 public:
  using Handle::Handle;
  // What it throws fails the stream. An Error with LINNET_CANCELLED cancels it.
  using Listener = std::function<void(const Event&)>;

  // An empty `voice` is the default one.
  static Engine load(const std::string& voice = {}, const EngineOptions& options = {}) {
    return Engine(detail::result_of<linnet_engine*>(
        linnet_engine_load, voice.empty() ? nullptr : voice.c_str(), &options));
  }
  static Engine load_memory(const void* model, size_t bytes, const std::string& config = {},
                            const EngineOptions& options = {}) {
    return Engine(detail::result_of<linnet_engine*>(linnet_engine_load_memory, model, bytes,
                                                    config.c_str(), &options));
  }

  linnet_engine_info info() const {
    return detail::struct_of<linnet_engine_info>(linnet_engine_get_info, get());
  }
  int32_t sample_rate() const { return info().sample_rate; }
  std::string speaker_name(int32_t speaker) const {
    return detail::result_of<const char*>(linnet_engine_get_speaker_name, get(), speaker);
  }
  void set_quality(linnet_quality quality) const {
    check(linnet_engine_set_quality(get(), quality));
  }
  void set_device(const std::string& device) const {
    check(linnet_engine_set_device(get(), device.c_str()));
  }

  Tensor synthesize(const std::string& text, const SpeechOptions& options = {}) const {
    return Tensor::made_by(linnet_engine_synthesize, get(), text.c_str(), &options);
  }
  Tensor synthesize_phonemes(const std::string& phonemes, const SpeechOptions& options = {}) const {
    return Tensor::made_by(linnet_engine_synthesize_phonemes, get(), phonemes.c_str(), &options);
  }
  Tensor synthesize_ssml(const std::string& ssml, const SpeechOptions& options = {}) const {
    return Tensor::made_by(linnet_engine_synthesize_ssml, get(), ssml.c_str(), &options);
  }
  TimedSpeech synthesize_timed(const std::string& text,
                               linnet_text_format format = LINNET_TEXT_PLAIN,
                               uint64_t kinds = LINNET_TIMING_WORD,
                               const SpeechOptions& options = {}) const {
    linnet_tensor* sound = nullptr;
    linnet_transcript* transcript = nullptr;
    check(linnet_engine_synthesize_timed(get(), text.c_str(), format, kinds, &options, &sound,
                                         &transcript));
    return {Tensor(sound), Transcript(transcript)};
  }

  Tensor sing(const std::string& lyrics, const std::string& notes,
              const SongOptions& options = {}) const {
    return Tensor::made_by(linnet_engine_sing, get(), lyrics.c_str(), notes.c_str(), &options);
  }
  // Any `lyrics` take the place of the score's.
  Tensor sing_file(const std::string& path, const std::optional<std::string>& lyrics = {},
                   const SongOptions& options = {}) const {
    return Tensor::made_by(linnet_engine_sing_file, get(), path.c_str(),
                           lyrics ? lyrics->c_str() : nullptr, &options);
  }
  Tensor sing_memory(const void* score, size_t bytes, const std::optional<std::string>& lyrics = {},
                     const SongOptions& options = {}) const {
    return Tensor::made_by(linnet_engine_sing_memory, get(), score, bytes,
                           lyrics ? lyrics->c_str() : nullptr, &options);
  }

  // What would be said.
  std::string preview(const std::string& text, linnet_text_format format = LINNET_TEXT_PLAIN,
                      const SpeechOptions& options = {}) const {
    return Transcript(detail::result_of<linnet_transcript*>(linnet_engine_preview, get(),
                                                            text.c_str(), format, &options))
        .text();
  }

  // Calls `listener` on this thread.
  void speak(const std::string& text, Listener listener,
             linnet_text_format format = LINNET_TEXT_PLAIN,
             const StreamOptions& options = {}) const {
    const auto call = [](const linnet_event* event, void* user) {
      return detail::shielded([&] { (*static_cast<Listener*>(user))(*event); });
    };
    check(linnet_engine_speak(get(), text.c_str(), format, &options, call, &listener));
  }

  // With no listener, the stream's events are read.
  Stream stream(Listener listener = {}, const StreamOptions& options = {}) const {
    linnet_stream_callback call = nullptr;
    if (listener) {
      call = [](linnet_stream*, const linnet_event* event, void* user) {
        return detail::shielded([&] { (*static_cast<Listener*>(user))(*event); });
      };
    }
    auto user = std::make_unique<Listener>(std::move(listener));
    Stream started(detail::result_of<linnet_stream*>(linnet_stream_start, get(), &options, call,
                                                     user.get(), detail::delete_user<Listener>));
    std::ignore = user.release();
    return started;
  }

  linnet_speech_statistics statistics() const {
    return detail::struct_of<linnet_speech_statistics>(linnet_engine_get_statistics, get());
  }
  void reset_statistics() const { check(linnet_engine_reset_statistics(get())); }
};

}  // namespace v1
}  // namespace linnet

#endif  // LINNET_CPP_SPEECH_HPP
