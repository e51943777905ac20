#include <atomic>

#include "api/arguments.h"
#include "api/engines.h"
#include "api/guard.h"
#include "api/handles.h"
#include "api/schedulers.h"
#include "api/sole_use.h"
#include "audio/pcm.h"
#include "tasks/speech/speech_stream.h"

namespace linnet::api {
namespace {

// Owns what a linnet_event points to, but for the SpeechEvent's samples and texts.
class EventView {
 public:
  linnet_event describe(const SpeechEvent& event, int sample_rate) {
    pcm_.resize(event.samples.size());
    to_pcm16(event.samples, 1, pcm_);
    linnet_event described = LINNET_EVENT_INIT;
    described.kind = static_cast<linnet_event_kind>(event.kind);
    described.sample_rate = sample_rate;
    described.samples = event.samples.data();
    described.pcm16 = pcm_.data();
    described.count = pcm_.size();
    described.position = event.position;
    if (event.kind == SpeechEvent::Kind::kTiming) {
      timing_ = to_api(event.timing, sample_rate);
      described.timing = &timing_;
    }
    message_.clear();
    if (event.failure) {
      described.status = guarded("linnet_stream", [&] { std::rethrow_exception(event.failure); });
      message_ = linnet_last_error_message();
    }
    described.message = message_.c_str();
    return described;
  }

 private:
  std::vector<int16_t> pcm_;
  std::string message_;
  linnet_timing timing_ = LINNET_TIMING_INIT;
};

struct StreamObject {
  using Handle = linnet_stream;
  static constexpr std::string_view kKind = "stream";

  StreamObject() = default;
  StreamObject(const StreamObject&) = delete;
  StreamObject& operator=(const StreamObject&) = delete;
  ~StreamObject() {
    if (stream != nullptr) stream->close();
  }

  std::shared_ptr<SpeechStream> stream;
  std::atomic<bool> is_being_read = false;
  SpeechEvent last_read;
  EventView view;
};

struct Callback {
  explicit Callback(void* pointer) : user(pointer) {}

  UserData user;
  std::atomic<linnet_stream*> handle = nullptr;
  EventView view;
};

SpeechStream::Options stream_settings(const linnet_stream_options* options,
                                      const std::shared_ptr<SpeechEngine>& engine) {
  constexpr double kShortest = 0.001;
  constexpr double kLongest = 600;
  const auto given = read_options(options, linnet_stream_options LINNET_STREAM_OPTIONS_INIT);
  const SpeechSettings settings = speech_settings(given.speech, *engine);
  return {settings.speech,
          {within(given.first_chunk_seconds, kShortest, kLongest, "first_chunk_seconds"),
           within(given.longest_chunk_seconds, kShortest, kLongest, "longest_chunk_seconds")},
          within(given.buffer_seconds, 0, kLongest, "buffer_seconds"),
          urgency_of(given.priority, LINNET_FOREVER).priority,
          timing_kinds(given.timings, "timings"),
          voices_by_name(engine),
          settings.lexicon};
}

std::shared_ptr<SpeechStream> stream_of(const linnet_stream* stream) {
  return lookup<StreamObject>(stream)->stream;
}

void check_may_wait() {
  if (!SpeechStream::is_own_thread()) return;
  fail(ErrorCode::kInvalidArgument,
       "a stream's callback cannot wait for a stream; flush, cancel or destroy it instead");
}

}  // namespace
}  // namespace linnet::api

using namespace linnet;       // NOLINT(google-build-using-namespace)
using namespace linnet::api;  // NOLINT(google-build-using-namespace)

linnet_status linnet_stream_start(linnet_engine* engine, const linnet_stream_options* options,
                                  linnet_stream_callback callback, void* user,
                                  linnet_release_callback release, linnet_stream** stream) {
  return guarded(__func__, [&] {
    auto& result = result_argument(stream, "stream");
    const std::shared_ptr<SpeechEngine> found = engine_of(engine);
    const auto state = std::make_shared<Callback>(user);
    SpeechStream::Listener listener;
    if (callback != nullptr) {
      listener = [callback, state,
                  rate = found->voice().config.sample_rate](const SpeechEvent& event) {
        const linnet_event described = state->view.describe(event, rate);
        call_back("the stream's callback", callback, state->handle.load(), &described,
                  state->user.get());
      };
    }
    const auto object = std::make_shared<StreamObject>();
    object->stream =
        SpeechStream::open(found, stream_settings(options, found), std::move(listener));
    state->handle = result = publish(object);
    state->user.adopt(release);
  });
}

linnet_status linnet_engine_speak(linnet_engine* engine, const char* text,
                                  linnet_text_format format, const linnet_stream_options* options,
                                  linnet_event_callback callback, void* user) {
  return guarded(__func__, [&] {
    const std::shared_ptr<SpeechEngine> found = engine_of(engine);
    if (callback == nullptr) fail(ErrorCode::kInvalidArgument, "'callback' is null");
    const SpeechStream::Options settings = stream_settings(options, found);
    Narrator narrator(found,
                      {settings.speech, settings.chunking, settings.timings, settings.voices});
    narrator.set_urgency({settings.priority});
    TextQueue queue =
        read_text(text_argument(text, "text"), format, narrator.text_options(settings.lexicon));

    EventView view;
    int64_t position = 0;
    const auto tell = [&](const SpeechEvent& event) {
      const linnet_event described = view.describe(event, narrator.sample_rate());
      call_back("the callback", callback, &described, user);
      position += std::ssize(event.samples);
    };
    const auto tell_audio = [&](std::span<const float> samples) {
      tell({.samples = {samples.begin(), samples.end()}, .position = position});
    };
    const auto tell_timing = [&](const Timing& timing) {
      tell({.kind = SpeechEvent::Kind::kTiming, .position = position, .timing = timing});
    };
    const Narrator::Listener listener = {.audio = tell_audio, .timing = tell_timing};
    while (const std::optional<Passage> passage = queue.take().passage) {
      narrator.speak(*passage, listener);
    }
    narrator.end_text(listener);
    if (position == 0) fail(ErrorCode::kInvalidArgument, "{}", kNothingToSpeak);
  });
}

linnet_status linnet_stream_write(linnet_stream* stream, const char* text) {
  return guarded(__func__, [&] { stream_of(stream)->write(text_argument(text, "text")); });
}

linnet_status linnet_stream_write_bytes(linnet_stream* stream, const char* text, size_t bytes) {
  return guarded(__func__, [&] {
    const std::span<const char> piece = array_argument(text, bytes, "text");
    stream_of(stream)->write({piece.begin(), piece.end()});
  });
}

linnet_status linnet_stream_write_phonemes(linnet_stream* stream, const char* phonemes) {
  return guarded(__func__,
                 [&] { stream_of(stream)->write_phonemes(text_argument(phonemes, "phonemes")); });
}

linnet_status linnet_stream_write_ssml(linnet_stream* stream, const char* ssml) {
  return guarded(__func__, [&] {
    const std::shared_ptr<SpeechStream> found = stream_of(stream);
    found->write_passages(passages_of_ssml(text_argument(ssml, "ssml"), found->text_options()));
  });
}

linnet_status linnet_stream_flush(linnet_stream* stream) {
  return guarded(__func__, [&] { stream_of(stream)->flush(); });
}

linnet_status linnet_stream_cancel(linnet_stream* stream) {
  return guarded(__func__, [&] { stream_of(stream)->cancel(); });
}

linnet_status linnet_stream_read(linnet_stream* stream, double timeout_ms, linnet_event* event) {
  return guarded(__func__, [&] {
    const StructResult result(event, "event");
    const std::shared_ptr<StreamObject> object = lookup<StreamObject>(stream);
    if (object->stream->has_listener()) {
      fail(ErrorCode::kInvalidArgument, "this stream's events go to its callback");
    }
    const Clock::time_point limit = time_after(timeout_ms, "timeout_ms");
    if (timeout_ms != 0) check_may_wait();
    const SoleUse use(object->is_being_read, "another thread is reading this stream");
    object->last_read = object->stream->read(limit);
    result.set(object->view.describe(object->last_read, object->stream->sample_rate()));
  });
}

linnet_status linnet_stream_wait(linnet_stream* stream, double timeout_ms) {
  return guarded(__func__, [&] {
    const std::shared_ptr<SpeechStream> found = stream_of(stream);
    if (!found->has_listener()) {
      fail(ErrorCode::kInvalidArgument, "this stream has no callback; read its events instead");
    }
    check_may_wait();
    if (!found->wait(time_after(timeout_ms, "timeout_ms"))) {
      fail(ErrorCode::kTimeout, "the stream is still speaking after {} ms", timeout_ms);
    }
  });
}

linnet_status linnet_stream_stop(linnet_stream* stream) {
  return guarded(__func__, [&] {
    const std::shared_ptr<SpeechStream> found = stream_of(stream);
    if (found->has_listener()) check_may_wait();
    found->stop();
    if (found->has_listener()) found->wait(Clock::time_point::max());
  });
}

linnet_status linnet_stream_destroy(linnet_stream* stream) {
  return guarded(__func__, [&] {
    if (const auto object = retire<StreamObject>(stream)) object->stream->close();
  });
}

linnet_status linnet_stream_get_statistics(const linnet_stream* stream,
                                           linnet_speech_statistics* statistics) {
  return guarded(__func__, [&] {
    const StructResult result(statistics, "statistics");
    const std::shared_ptr<SpeechStream> found = stream_of(stream);
    result.set(to_api(found->statistics(), *found->engine()));
  });
}
