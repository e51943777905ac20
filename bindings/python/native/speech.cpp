#include <memory>
#include <optional>

#include "arrays.h"
#include "extensions.h"
#include "linnet/song.h"
#include "parts.h"

namespace linnet::python {
namespace {

using TranscriptHandle = Handle<linnet_transcript, linnet_transcript_destroy>;

nb::dict timing_record(const linnet_timing& timing) {
  const char* kind = timing.kind == LINNET_TIMING_WORD      ? "word"
                     : timing.kind == LINNET_TIMING_PHONEME ? "phoneme"
                                                            : "mark";
  return record("kind", kind, "text", timing.text, "start", timing.start_seconds, "end",
                timing.end_seconds, "span",
                nb::make_tuple(timing.character_start, timing.character_end));
}

// What speaking and singing share.
linnet_speech_options read_voicing(Options& options, const linnet_lexicon* lexicon) {
  linnet_speech_options speech = LINNET_SPEECH_OPTIONS_INIT;
  options.read("speaker", speech.speaker);
  options.read("speed", speech.speed);
  options.read("volume", speech.volume);
  options.read("pitch", speech.pitch);
  options.read("formant", speech.formant);
  options.read("noise_scale", speech.noise_scale);
  options.read("noise_w", speech.noise_w);
  options.read("seed", speech.seed);
  speech.lexicon = lexicon;
  return speech;
}

// How to speak one text.
struct Request {
  Request(const nb::dict& given, const linnet_lexicon* lexicon)
      : options(given), speech(read_voicing(options, lexicon)) {
    options.read("sentence_silence", speech.sentence_silence);
    options.choose("format", format, {"text", "ssml", "phonemes"});
    bool is_timed = false;
    options.read("timings", is_timed);
    options.finish();
    if (is_timed) timings = LINNET_TIMING_WORD | LINNET_TIMING_PHONEME | LINNET_TIMING_MARK;
  }

  Options options;
  linnet_speech_options speech;
  linnet_text_format format = LINNET_TEXT_PLAIN;
  uint64_t timings = 0;
};

// How to sing one score. It points into itself.
struct SongRequest {
  SongRequest(const nb::dict& given, const linnet_lexicon* lexicon)
      : options(given), speech(read_voicing(options, lexicon)) {
    song.speech = &speech;
    options.read("lyrics", lyrics);
    options.read("part", song.part);
    options.read("verse", song.verse);
    options.read("transpose", song.transpose);
    options.read("tempo", song.tempo);
    options.read("vibrato", song.vibrato);
    options.read("vibrato_rate", song.vibrato_rate);
    options.read("glide", song.glide);
    options.finish();
  }
  SongRequest(const SongRequest&) = delete;

  Options options;
  linnet_speech_options speech;
  linnet_song_options song = LINNET_SONG_OPTIONS_INIT;
  const char* lyrics = nullptr;
};

class SpeechStream {
 public:
  SpeechStream(linnet_engine* engine, const Request& request) : format_(request.format) {
    linnet_stream_options options = LINNET_STREAM_OPTIONS_INIT;
    options.speech = &request.speech;
    options.timings = request.timings;
    call([&] {
      return linnet_stream_start(engine, &options, nullptr, nullptr, nullptr, handle_.out());
    });
  }

  void write(nb::handle given) const {
    const char* text = text_of(given, "the text");
    const auto function = format_ == LINNET_TEXT_PLAIN  ? linnet_stream_write
                          : format_ == LINNET_TEXT_SSML ? linnet_stream_write_ssml
                                                        : linnet_stream_write_phonemes;
    linnet_stream* stream = handle_.get();
    call([&] { return function(stream, text); });
  }

  void finish() const {
    linnet_stream* stream = handle_.get();
    call([&] { return linnet_stream_stop(stream); });
  }

  // Samples; a timing; None if nothing came in time; or False at the end.
  nb::object read(double timeout_ms) const {
    linnet_event event = LINNET_EVENT_INIT;
    linnet_stream* stream = handle_.get();
    call([&] { return linnet_stream_read(stream, timeout_ms, &event); });
    if (event.kind == LINNET_EVENT_FAILED) fail(event.status, event.message);
    if (event.kind == LINNET_EVENT_STOPPED) return nb::bool_(false);
    if (event.kind == LINNET_EVENT_TIMING) return timing_record(*event.timing);
    if (event.kind != LINNET_EVENT_AUDIO) return nb::none();
    const auto count = static_cast<int64_t>(event.count);
    TensorHandle samples;
    check(linnet_tensor_create_from(LINNET_DTYPE_F32, &count, 1, event.samples,
                                    event.count * sizeof(float), nullptr, samples.out()));
    return to_array(std::move(samples));
  }

  void close() {
    handle_ = {};
    busy_.reset();
  }

 private:
  std::optional<Busy> busy_{std::in_place};  // its thread computes between calls
  linnet_text_format format_;
  Handle<linnet_stream, linnet_stream_destroy> handle_;
};

class Engine {
 public:
  Engine(const nb::tuple& extensions, const nb::dict& given) {
    Options options(given);
    const linnet_model_options model = options.read_model_options();
    linnet_engine_options settings = LINNET_ENGINE_OPTIONS_INIT;
    settings.model = &model;
    const char* voice = nullptr;
    const char* lexicon = nullptr;
    options.read("name", voice);
    options.read("lexicon", lexicon);
    options.choose("quality", settings.quality, {"fast", "balanced", "high"}, LINNET_QUALITY_FAST);
    options.finish();
    if (lexicon != nullptr) call([&] { return linnet_lexicon_load(lexicon, lexicon_.out()); });
    call([&] { return linnet_engine_load(voice, &settings, handle_.out()); });
    attach_all(handle_.get(), linnet_engine_attach, extensions);
  }

  nb::dict describe() const {
    const auto info = struct_of<linnet_engine_info>(linnet_engine_get_info, handle_.get());
    nb::list speakers;
    for (int32_t speaker = 0; speaker < info.speaker_count; ++speaker) {
      const char* name = nullptr;
      check(linnet_engine_get_speaker_name(handle_.get(), speaker, &name));
      speakers.append(decoded(name));
    }
    return record("device", info.device, "sample_rate", info.sample_rate, "speakers", speakers);
  }

  // The samples and the timings.
  nb::tuple speak(nb::handle given_text, const nb::dict& given) const {
    const Request request(given, lexicon_.get());
    const char* text = text_of(given_text, "the text");
    linnet_engine* engine = handle_.get();
    TranscriptHandle transcript;
    const nb::object samples = array_from([&](linnet_tensor** sound) {
      return linnet_engine_synthesize_timed(engine, text, request.format, request.timings,
                                            &request.speech, sound, transcript.out());
    });
    size_t count = 0;
    check(linnet_transcript_get_timing_count(transcript.get(), &count));
    nb::list timings;
    for (size_t index = 0; index < count; ++index) {
      timings.append(timing_record(
          struct_of<linnet_timing>(linnet_transcript_get_timing, transcript.get(), index)));
    }
    return nb::make_tuple(samples, timings);
  }

  nb::object sing(nb::handle given_notes, const nb::dict& given) const {
    const SongRequest request(given, lexicon_.get());
    const char* notes = text_of(given_notes, "the notes");
    linnet_engine* engine = handle_.get();
    return array_from([&](linnet_tensor** sound) {
      return linnet_engine_sing(engine, request.lyrics, notes, &request.song, sound);
    });
  }

  // `source` is a path, or with `in_memory`, a file's bytes.
  nb::object sing_score(const nb::bytes& source, bool in_memory, const nb::dict& given) const {
    const SongRequest request(given, lexicon_.get());
    const char* data = in_memory ? source.c_str() : text_of(source, "the path");
    const size_t size = source.size();
    linnet_engine* engine = handle_.get();
    return array_from([&](linnet_tensor** sound) {
      return in_memory
                 ? linnet_engine_sing_memory(engine, data, size, request.lyrics, &request.song,
                                             sound)
                 : linnet_engine_sing_file(engine, data, request.lyrics, &request.song, sound);
    });
  }

  nb::str preview(nb::handle given_text, const nb::dict& given) const {
    const Request request(given, lexicon_.get());
    const char* text = text_of(given_text, "the text");
    linnet_engine* engine = handle_.get();
    TranscriptHandle transcript;
    call([&] {
      return linnet_engine_preview(engine, text, request.format, &request.speech, transcript.out());
    });
    const char* said = nullptr;
    check(linnet_transcript_get_text(transcript.get(), &said));
    return decoded(said);
  }

  SpeechStream* start_stream(const nb::dict& given) const {
    return new SpeechStream(handle_.get(), Request(given, lexicon_.get()));
  }

 private:
  Handle<linnet_lexicon, linnet_lexicon_destroy> lexicon_;
  Handle<linnet_engine, linnet_engine_destroy> handle_;
};

}  // namespace

void add_speech(nb::module_& module) {
  module.def("song_lead_in", [] { return LINNET_SONG_LEAD_IN_SECONDS; });
  nb::class_<SpeechStream>(module, "SpeechStream")
      .def("write", &SpeechStream::write, nb::arg().none())
      .def("finish", &SpeechStream::finish)
      .def("read", &SpeechStream::read)
      .def("close", &SpeechStream::close);
  nb::class_<Engine>(module, "Engine")
      .def(nb::init<const nb::tuple&, const nb::dict&>())
      .def("describe", &Engine::describe)
      .def("speak", &Engine::speak, nb::arg().none(), nb::arg())
      .def("sing", &Engine::sing)
      .def("sing_score", &Engine::sing_score)
      .def("preview", &Engine::preview, nb::arg().none(), nb::arg())
      .def("start_stream", &Engine::start_stream, nb::rv_policy::take_ownership);
}

}  // namespace linnet::python
