#include "audio/codecs.h"

#include <mpg123.h>
#include <sndfile.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <exception>
#include <mutex>

#include "audio/pcm.h"
#include "audio/resampler.h"
#include "base/error.h"
#include "base/library_function.h"

namespace linnet {
namespace {

constexpr int kBlockFrames = 4096;

struct Sndfile {
  SharedLibrary library{
      {"libsndfile.so.1", "libsndfile.so", "libsndfile.1.dylib", "sndfile.dll", "libsndfile-1.dll"},
      "libsndfile1"};
  LINNET_LIBRARY_FUNCTION(sf_open_virtual);
  LINNET_LIBRARY_FUNCTION(sf_close);
  LINNET_LIBRARY_FUNCTION(sf_command);
  LINNET_LIBRARY_FUNCTION(sf_error);
  LINNET_LIBRARY_FUNCTION(sf_strerror);
  LINNET_LIBRARY_FUNCTION(sf_readf_float);
  LINNET_LIBRARY_FUNCTION(sf_write_float);
  LINNET_LIBRARY_FUNCTION(sf_write_int);
};

const Sndfile& sndfile() {
  static const Sndfile functions;
  return functions;
}

using SoundFile = std::unique_ptr<SNDFILE, int (*)(SNDFILE*)>;

std::string last_problem(SNDFILE* file) {
  std::string text = sndfile().sf_strerror(file);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

// What libsndfile takes for a file: bytes to read, or a sink to write to.
struct VirtualFile {
  std::string_view bytes;
  ByteSink sink;
  sf_count_t size = 0;
  sf_count_t position = 0;
  std::exception_ptr failure;  // the sink's, which cannot be thrown through C

  SoundFile open(int mode, SF_INFO& info) {
    SF_VIRTUAL_IO io = {
        .get_filelen = [](void* self) { return of(self).size; },
        .seek = [](sf_count_t by, int whence, void* self) { return of(self).seek(by, whence); },
        .read = [](void* to, sf_count_t count, void* self) { return of(self).read(to, count); },
        .write = [](const void* from, sf_count_t count,
                    void* self) { return of(self).write(from, count); },
        .tell = [](void* self) { return of(self).position; }};
    static std::mutex mutex;  // the reason for a failure to open is a global
    const std::lock_guard lock(mutex);
    SoundFile file(sndfile().sf_open_virtual(&io, mode, &info, this), sndfile().sf_close);
    if (file) return file;
    if (mode == SFM_READ) {
      fail(ErrorCode::kInvalidArgument, "it is cut off, damaged or of an unknown kind ({})",
           last_problem(nullptr));
    }
    fail(ErrorCode::kRuntime, "libsndfile cannot write this format ({}); install 1.1 or later",
         last_problem(nullptr));
  }

  static VirtualFile& of(void* self) { return *static_cast<VirtualFile*>(self); }

  sf_count_t seek(sf_count_t by, int whence) {
    const sf_count_t origin = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? position : size;
    sf_count_t target = 0;
    if (__builtin_add_overflow(origin, by, &target) || target < 0) return -1;
    return position = target;
  }

  sf_count_t read(void* to, sf_count_t count) {
    count = std::min(count, std::ssize(bytes) - position);
    if (count <= 0) return 0;
    std::memcpy(to, bytes.data() + position, count);
    position += count;
    return count;
  }

  // An encoder goes back only to improve its header, so a stream can do without that.
  sf_count_t write(const void* from, sf_count_t count) {
    const std::span data(static_cast<const std::byte*>(from), count);
    const sf_count_t old = std::clamp<sf_count_t>(size - position, 0, count);
    try {
      if (!failure && old > 0 && sink.overwrite) sink.overwrite(position, data.first(old));
      if (!failure && old < count && sink.append) sink.append(data.subspan(old));
    } catch (...) {
      failure = std::current_exception();
    }
    position += count;
    size = std::max(size, position);
    return count;
  }
};

// The least rate of the format's that loses nothing, or else its highest.
int stored_rate(const AudioEncoding& encoding) {
  const auto choose = [&](std::initializer_list<int> rates) {
    const int* rate = std::ranges::lower_bound(rates, encoding.sample_rate);
    return rate == rates.end() ? rate[-1] : *rate;
  };
  if (encoding.format == AudioFormat::kOpus) return choose({8000, 12000, 16000, 24000, 48000});
  if (encoding.format == AudioFormat::kFlac) return encoding.sample_rate;
  return choose({8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000});
}

// libsndfile spreads a format's bitrates over levels from 1, the lowest, to 0.
double compression_level(const AudioEncoding& encoding) {
  const int rate = stored_rate(encoding);
  const bool opus = encoding.format == AudioFormat::kOpus;
  const int least = opus ? 6000 * encoding.channels : rate >= 32000 ? 32'000 : 8000;
  const int most = opus            ? 256'000 * encoding.channels
                   : rate >= 32000 ? 320'000
                   : rate >= 16000 ? 160'000
                                   : 64'000;
  const int usual = (opus ? 48'000 : 64'000) * encoding.channels;
  const int bitrate = encoding.bitrate != 0 ? encoding.bitrate : std::min(usual, most);
  check_between(opus ? "the bitrate of Opus" : fmt::format("the bitrate of MP3 at {} Hz", rate),
                bitrate, least, most);
  // It rounds down, so aim a little above.
  return std::max((most - bitrate - 0.5) / (most - least), 0.0);
}

class Compressor : public AudioEncoder {
 public:
  Compressor(ByteSink sink, const AudioEncoding& encoding)
      : encoding_(encoding),
        resampler_(encoding.sample_rate, stored_rate(encoding), encoding.channels) {
    const bool mp3 = encoding.format == AudioFormat::kMp3;
    check_between("the number of channels for this format", encoding.channels, 1, mp3 ? 2 : 8);
    if (lossless() && encoding.sample_type == SampleType::kFloat) {
      fail(ErrorCode::kInvalidArgument, "FLAC cannot hold floats; use 24 bits, or WAV");
    }
    const int rate = encoding.sample_rate;
    if (lossless() && rate > 65'535 && (rate % 10 != 0 || rate > 655'350)) {
      fail(ErrorCode::kInvalidArgument, "FLAC cannot state a rate of {} Hz; resample it", rate);
    }

    SF_INFO info = {.samplerate = stored_rate(encoding), .channels = encoding.channels};
    info.format = lossless() ? SF_FORMAT_FLAC | (wide() ? SF_FORMAT_PCM_24 : SF_FORMAT_PCM_16)
                  : mp3      ? SF_FORMAT_MPEG | SF_FORMAT_MPEG_LAYER_III
                             : SF_FORMAT_OGG | SF_FORMAT_OPUS;
    target_.sink = std::move(sink);
    file_ = target_.open(SFM_WRITE, info);
    if (lossless()) return;
    set(SFC_SET_COMPRESSION_LEVEL, compression_level(encoding));
    if (mp3) {
      // Only at a constant bitrate can a player tell the length of a stream.
      set(SFC_SET_BITRATE_MODE, int{SF_BITRATE_MODE_CONSTANT});
    } else {
      set(SFC_SET_OGG_PAGE_LATENCY_MS, kPageMilliseconds);
    }
  }

  ~Compressor() override { target_.sink = {}; }  // closing an unfinished file must write nothing

  void write(std::span<const float> samples) override {
    if (!lossless()) {
      std::vector<float> bounded(samples.begin(), samples.end());
      saturate(bounded);
      std::vector<float> resampled;
      resampler_.process(bounded, resampled);
      write_floats(resampled);
    } else if (wide()) {
      std::vector<int32_t> integers;
      for (const float sample : samples) integers.push_back(to_pcm24(sample) << 8);
      write_integers(integers);
    } else {
      std::vector<int16_t> pcm(samples.size());
      to_pcm16(samples, 1, pcm);
      write(pcm);
    }
  }

  void write(std::span<const int16_t> samples) override {
    if (!lossless()) {
      write(from_pcm16(samples));
      return;
    }
    std::vector<int32_t> integers;
    for (const int16_t sample : samples) integers.push_back(sample << 16);
    write_integers(integers);
  }

  void finish() override {
    std::vector<float> rest;
    resampler_.finish(rest);
    // Decoders refuse an Opus stream with no sound at all.
    if (!started_ && rest.empty() && encoding_.format == AudioFormat::kOpus) {
      rest.resize(encoding_.channels);
    }
    write_floats(rest);
    if (!started_) sndfile().sf_command(file_.get(), SFC_UPDATE_HEADER_NOW, nullptr, 0);
    const int status = sndfile().sf_close(file_.release());
    check(status == 0);
  }

 private:
  static constexpr double kPageMilliseconds = 100;  // a listener gets nothing until a page is full

  bool lossless() const { return encoding_.format == AudioFormat::kFlac; }
  bool wide() const { return encoding_.sample_type == SampleType::kPcm24; }

  template <typename T>
  void set(int command, T value) {
    sndfile().sf_command(file_.get(), command, &value, sizeof value);
  }

  void write_floats(std::span<const float> samples) {
    if (samples.empty()) return;
    started_ = true;
    const sf_count_t count = std::ssize(samples);
    check(sndfile().sf_write_float(file_.get(), samples.data(), count) == count);
  }

  void write_integers(std::span<const int32_t> samples) {
    if (samples.empty()) return;
    started_ = true;
    const sf_count_t count = std::ssize(samples);
    check(sndfile().sf_write_int(file_.get(), samples.data(), count) == count);
  }

  void check(bool succeeded) const {
    if (target_.failure) std::rethrow_exception(target_.failure);
    if (succeeded) return;
    fail(ErrorCode::kRuntime, "the audio at {} Hz could not be encoded ({})", encoding_.sample_rate,
         file_ ? last_problem(file_.get()) : "closing it failed");
  }

  AudioEncoding encoding_;
  Resampler resampler_;
  VirtualFile target_;
  SoundFile file_{nullptr, nullptr};
  bool started_ = false;
};

// libsndfile reads MP3 with this library too, but lets it print, and stops at a length that it
// guesses from the first frame.
struct Mpg123 {
  SharedLibrary library{
      {"libmpg123.so.0", "libmpg123.so", "libmpg123.0.dylib", "libmpg123-0.dll", "mpg123.dll"},
      "libmpg123-0"};
  LINNET_LIBRARY_FUNCTION(mpg123_new);
  LINNET_LIBRARY_FUNCTION(mpg123_delete);
  LINNET_LIBRARY_FUNCTION(mpg123_param2);
  LINNET_LIBRARY_FUNCTION(mpg123_open_feed);
  LINNET_LIBRARY_FUNCTION(mpg123_feed);
  LINNET_LIBRARY_FUNCTION(mpg123_read);
  LINNET_LIBRARY_FUNCTION(mpg123_getformat);
  LINNET_LIBRARY_FUNCTION(mpg123_strerror);
};

}  // namespace

int32_t to_pcm24(float sample) {
  constexpr double kFullScale = (1 << 23) - 1;
  saturate({&sample, 1});
  return static_cast<int32_t>(std::rint(sample * kFullScale));
}

std::unique_ptr<AudioEncoder> make_compressor(ByteSink sink, const AudioEncoding& encoding) {
  return std::make_unique<Compressor>(std::move(sink), encoding);
}

bool decode_with_sndfile(std::string_view bytes, DecodedAudio& audio) {
  VirtualFile source = {.bytes = bytes, .size = std::ssize(bytes)};
  SF_INFO info = {};
  const SoundFile file = source.open(SFM_READ, info);
  audio.begin(info.samplerate, info.channels);
  std::vector<float> block(kBlockFrames * info.channels);
  sf_count_t total = 0;
  bool sound = true;
  for (sf_count_t frames = 1; frames > 0; total += frames) {
    frames =
        std::max<sf_count_t>(sndfile().sf_readf_float(file.get(), block.data(), kBlockFrames), 0);
    sound = sound && sndfile().sf_error(file.get()) == 0;
    audio.add(std::span(block).first(frames * info.channels));
  }
  return info.frames == SF_COUNT_MAX ? sound : total >= info.frames;
}

void decode_mp3(std::string_view bytes, DecodedAudio& audio) {
  constexpr size_t kFeedBytes = size_t{1} << 16;
  static const Mpg123 api;
  const std::unique_ptr<mpg123_handle, void (*)(mpg123_handle*)> decoder(
      api.mpg123_new(nullptr, nullptr), api.mpg123_delete);
  if (!decoder) throw std::bad_alloc();
  api.mpg123_param2(decoder.get(), MPG123_ADD_FLAGS,
                    MPG123_QUIET | MPG123_GAPLESS | MPG123_FORCE_FLOAT, 0);
  std::vector<float> block(kBlockFrames);
  for (int status = api.mpg123_open_feed(decoder.get());;) {
    if (status == MPG123_NEW_FORMAT) {
      long rate = 0;
      int channels = 0;
      api.mpg123_getformat(decoder.get(), &rate, &channels, nullptr);
      audio.begin(static_cast<int>(rate), channels);
    } else if (status == MPG123_DONE || (status == MPG123_NEED_MORE && bytes.empty())) {
      return;
    } else if (status == MPG123_NEED_MORE) {
      const std::string_view part = bytes.substr(0, kFeedBytes);
      api.mpg123_feed(decoder.get(), reinterpret_cast<const uint8_t*>(part.data()), part.size());
      bytes.remove_prefix(part.size());
    } else if (status != MPG123_OK) {
      fail(ErrorCode::kInvalidArgument, "it is a damaged MP3 file ({})",
           api.mpg123_strerror(decoder.get()));
    }
    size_t made = 0;
    status = api.mpg123_read(decoder.get(), block.data(), block.size() * sizeof(float), &made);
    if (made > 0) audio.add(std::span(block).first(made / sizeof(float)));
  }
}

}  // namespace linnet
