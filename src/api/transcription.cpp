#include "linnet/transcription.h"

#include "api/arguments.h"
#include "api/guard.h"
#include "api/handles.h"
#include "api/languages.h"
#include "api/models.h"
#include "api/schedulers.h"
#include "audio/pcm.h"
#include "audio/resampler.h"
#include "base/idle_pool.h"
#include "tasks/transcription/transcript_formats.h"

namespace linnet::api {
namespace {

struct TranscriberObject {
  using Handle = linnet_transcriber;
  static constexpr std::string_view kKind = "transcriber";

  std::shared_ptr<const TranscriptionModel> model;
  std::shared_ptr<Allocator> allocator;
  IdlePool<Transcriber> workers{1, [this] { return std::make_unique<Transcriber>(model); }};
};

struct TranscriptionObject {
  using Handle = linnet_transcription;
  static constexpr std::string_view kKind = "transcription";

  explicit TranscriptionObject(Transcript heard)
      : transcript(std::move(heard)),
        srt(subtitles_of(transcript, Subtitles::Format::kSrt)),
        vtt(subtitles_of(transcript, Subtitles::Format::kVtt)) {}

  Transcript transcript;
  std::string srt;
  std::string vtt;
};

TranscriptionOptions settings_of(const linnet_transcription_options& given) {
  return {.language = given.language != nullptr ? given.language : "",
          .translate = given.translate,
          .timestamps = given.timestamps,
          .prompt = given.prompt != nullptr ? given.prompt : "",
          .temperature = given.temperature,
          .seed = given.seed};
}

linnet_segment describe(const TranscriptSegment& segment) {
  return {.struct_size = sizeof(linnet_segment),
          .text = segment.text.c_str(),
          .start_seconds = segment.start,
          .end_seconds = segment.end,
          .tokens = segment.tokens.data(),
          .token_count = segment.tokens.size(),
          .average_log_probability = segment.average_log_probability,
          .no_speech_probability = segment.no_speech_probability};
}

}  // namespace
}  // namespace linnet::api

using namespace linnet;       // NOLINT(google-build-using-namespace)
using namespace linnet::api;  // NOLINT(google-build-using-namespace)

linnet_status linnet_transcriber_load(const char* name, const linnet_transcriber_options* options,
                                      linnet_transcriber** transcriber) {
  return guarded(__func__, [&] {
    linnet_transcriber*& result = result_argument(transcriber, "transcriber");
    const auto given =
        read_options(options, linnet_transcriber_options LINNET_TRANSCRIBER_OPTIONS_INIT);
    const ModelSettings settings = model_settings(given.model);
    const AllocatorScope scope(settings.allocator);
    auto object = std::make_shared<TranscriberObject>();
    object->model = TranscriptionModel::load(required(name, "name"), settings.engine,
                                             storage_of(given.weights));
    object->allocator = settings.allocator;
    result = publish(std::move(object));
  });
}

linnet_status linnet_transcriber_destroy(linnet_transcriber* transcriber) {
  return guarded(__func__, [&] { retire<TranscriberObject>(transcriber); });
}

linnet_status linnet_transcriber_get_info(const linnet_transcriber* transcriber,
                                          linnet_transcriber_info* info) {
  return guarded(__func__, [&] {
    const StructResult result(info, "info");
    const auto model = lookup<TranscriberObject>(transcriber)->model;
    result.set({.sample_rate = model->sample_rate(),
                .is_multilingual = model->controls.is_multilingual()});
  });
}

linnet_status linnet_transcriber_run(const linnet_transcriber* transcriber, const float* samples,
                                     size_t count, int32_t sample_rate,
                                     const linnet_transcription_options* options,
                                     linnet_segment_callback callback, void* user,
                                     linnet_transcription** transcription) {
  return guarded(__func__, [&] {
    linnet_transcription*& result = result_argument(transcription, "transcription");
    const auto object = lookup<TranscriberObject>(transcriber);
    const auto given =
        read_options(options, linnet_transcription_options LINNET_TRANSCRIPTION_OPTIONS_INIT);
    std::span<const float> sound = array_argument(samples, count, "samples");
    check_rate_and_channels(sample_rate, 1);
    std::vector<float> resampled;
    if (sample_rate != object->model->sample_rate()) {
      check_finite(sound, "the audio");
      sound = resampled = resample(sound, sample_rate, object->model->sample_rate());
    }
    const auto tell = [&](const TranscriptSegment& segment) {
      const linnet_segment shown = describe(segment);
      const AllocatorScope callers(nullptr);
      if (callback != nullptr) call_back("the callback", callback, &shown, user);
      return true;
    };

    const AllocatorScope scope(object->allocator);
    const auto worker = object->workers.take();
    worker->job().set_urgency(urgency_of(given.priority, LINNET_FOREVER));
    result = publish(
        std::make_shared<TranscriptionObject>(worker->transcribe(sound, settings_of(given), tell)));
  });
}

linnet_status linnet_transcription_get_info(const linnet_transcription* transcription,
                                            linnet_transcription_info* info) {
  return guarded(__func__, [&] {
    const StructResult result(info, "info");
    const auto object = lookup<TranscriptionObject>(transcription);
    const Transcript& transcript = object->transcript;
    result.set({.text = transcript.text.c_str(),
                .language = transcript.language.c_str(),
                .seconds = transcript.seconds,
                .segment_count = transcript.segments.size()});
  });
}

linnet_status linnet_transcription_get_segment(const linnet_transcription* transcription,
                                               size_t index, linnet_segment* segment) {
  return guarded(__func__, [&] {
    const StructResult result(segment, "segment");
    const auto object = lookup<TranscriptionObject>(transcription);
    check_index(index, object->transcript.segments.size(), "segments");
    result.set(describe(object->transcript.segments[index]));
  });
}

linnet_status linnet_transcription_get_subtitles(const linnet_transcription* transcription,
                                                 linnet_subtitle_format format, const char** text) {
  return guarded(__func__, [&] {
    const char*& result = result_argument(text, "text");
    const auto object = lookup<TranscriptionObject>(transcription);
    if (format != LINNET_SUBTITLES_SRT && format != LINNET_SUBTITLES_VTT) {
      fail(ErrorCode::kInvalidArgument, "{} is not a linnet_subtitle_format",
           static_cast<int>(format));
    }
    result = (format == LINNET_SUBTITLES_SRT ? object->srt : object->vtt).c_str();
  });
}

linnet_status linnet_transcription_destroy(linnet_transcription* transcription) {
  return guarded(__func__, [&] { retire<TranscriptionObject>(transcription); });
}
