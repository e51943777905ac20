#include "linnet/transcription.h"

#include "arrays.h"
#include "parts.h"
#include "values.h"

namespace linnet::python {
namespace {

nb::dict segment_record(const linnet_segment& segment) {
  return record("text", segment.text, "start", segment.start_seconds, "end", segment.end_seconds,
                "average_log_probability", segment.average_log_probability, "no_speech_probability",
                segment.no_speech_probability);
}

linnet_status pass_on_segment(const linnet_segment* segment, void* user) {
  return shielded([&] { nb::handle(static_cast<PyObject*>(user))(segment_record(*segment)); });
}

const char* subtitles_of(const linnet_transcription* result, linnet_subtitle_format format) {
  const char* text = nullptr;
  check(linnet_transcription_get_subtitles(result, format, &text));
  return text;
}

nb::dict transcription_record(const linnet_transcription* result) {
  const auto info = struct_of<linnet_transcription_info>(linnet_transcription_get_info, result);
  nb::list segments;
  for (size_t index = 0; index < info.segment_count; ++index) {
    segments.append(
        segment_record(struct_of<linnet_segment>(linnet_transcription_get_segment, result, index)));
  }
  return record("text", info.text, "language", info.language, "duration", info.seconds, "segments",
                segments, "srt", subtitles_of(result, LINNET_SUBTITLES_SRT), "vtt",
                subtitles_of(result, LINNET_SUBTITLES_VTT));
}

class Transcriber {
 public:
  Transcriber(nb::handle given_name, const nb::dict& given) {
    Options options(given);
    const linnet_model_options model = options.read_model_options();
    const linnet_transcriber_options settings = {sizeof settings, &model, options.read_weights()};
    options.finish();
    const char* name = text_of(given_name, "the model's name");
    call([&] { return linnet_transcriber_load(name, &settings, handle_.out()); });
  }

  // `on_segment` may be None.
  nb::dict run(const Samples& samples, int32_t sample_rate, nb::handle on_segment,
               const nb::dict& given) const {
    Options options(given);
    linnet_transcription_options settings = LINNET_TRANSCRIPTION_OPTIONS_INIT;
    options.read("language", settings.language);
    options.read("prompt", settings.prompt);
    options.read("temperature", settings.temperature);
    options.read("seed", settings.seed);
    options.read("translate", settings.translate);
    options.read("timestamps", settings.timestamps);
    options.finish();
    const linnet_segment_callback callback = on_segment.is_none() ? nullptr : pass_on_segment;
    const linnet_transcriber* transcriber = handle_.get();
    Handle<linnet_transcription, linnet_transcription_destroy> result;
    call([&] {
      return linnet_transcriber_run(transcriber, samples.data(), samples.size(), sample_rate,
                                    &settings, callback, on_segment.ptr(), result.out());
    });
    return transcription_record(result.get());
  }

 private:
  Handle<linnet_transcriber, linnet_transcriber_destroy> handle_;
};

}  // namespace

void add_transcription(nb::module_& module) {
  nb::class_<Transcriber>(module, "Transcriber")
      .def(nb::init<nb::handle, const nb::dict&>())
      .def("run", &Transcriber::run, nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
}

}  // namespace linnet::python
