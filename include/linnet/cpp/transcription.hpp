// Speech to text. See linnet/transcription.h.
#ifndef LINNET_CPP_TRANSCRIPTION_HPP
#define LINNET_CPP_TRANSCRIPTION_HPP

#include <functional>
#include <string>
#include <vector>

#include "linnet/cpp/audio.hpp"
#include "linnet/cpp/base.hpp"
#include "linnet/cpp/language.hpp"
#include "linnet/transcription.h"

namespace linnet {
inline namespace v1 {

// The C structs, with their defaults filled in.
struct TranscriberOptions : linnet_transcriber_options {
  TranscriberOptions() : linnet_transcriber_options LINNET_TRANSCRIBER_OPTIONS_INIT {}
};
struct TranscriptionOptions : linnet_transcription_options {
  TranscriptionOptions() : linnet_transcription_options LINNET_TRANSCRIPTION_OPTIONS_INIT {}
};

using Segment = linnet_segment;

class Transcription : public Handle<linnet_transcription, linnet_transcription_destroy> {
 public:
  using Handle::Handle;

  std::string text() const { return info().text; }
  std::string language() const { return info().language; }
  double seconds() const { return info().seconds; }

  // Their texts and tokens are valid while this is.
  std::vector<Segment> segments() const {
    std::vector<Segment> all(info().segment_count);
    for (size_t index = 0; index < all.size(); ++index) {
      all[index] = detail::struct_of<Segment>(linnet_transcription_get_segment, get(), index);
    }
    return all;
  }

  std::string subtitles(linnet_subtitle_format format) const {
    return detail::result_of<const char*>(linnet_transcription_get_subtitles, get(), format);
  }

 private:
  linnet_transcription_info info() const {
    return detail::struct_of<linnet_transcription_info>(linnet_transcription_get_info, get());
  }
};

class Transcriber : public Handle<linnet_transcriber, linnet_transcriber_destroy> {
 public:
  using Handle::Handle;
  // Gets each segment once it is final. What it throws stops the work, and is thrown on.
  using Listener = std::function<void(const Segment&)>;

  static Transcriber load(const std::string& name, const TranscriberOptions& options = {}) {
    return Transcriber(
        detail::result_of<linnet_transcriber*>(linnet_transcriber_load, name.c_str(), &options));
  }

  linnet_transcriber_info info() const {
    return detail::struct_of<linnet_transcriber_info>(linnet_transcriber_get_info, get());
  }
  int32_t sample_rate() const { return info().sample_rate; }

  Transcription run(SampleView samples, int32_t rate, const TranscriptionOptions& options = {},
                    const Listener& listener = {}) const {
    using Relay = detail::Relay<Segment>;
    Relay relay = {listener, nullptr};
    linnet_transcription* made = nullptr;
    relay.check_call(linnet_transcriber_run(get(), samples.data_for(1), samples.count, rate,
                                            &options, listener ? Relay::receive : nullptr, &relay,
                                            &made));
    return Transcription(made);
  }

  // Any file that read_audio() takes, with its channels mixed.
  Transcription run_file(const std::string& path, const TranscriptionOptions& options = {},
                         const Listener& listener = {}) const {
    linnet_audio_read_options reading = LINNET_AUDIO_READ_OPTIONS_INIT;
    reading.sample_rate = sample_rate();
    reading.mono = true;
    return run(read_audio(path, reading).samples, reading.sample_rate, options, listener);
  }
};

}  // namespace v1
}  // namespace linnet

#endif  // LINNET_CPP_TRANSCRIPTION_HPP
