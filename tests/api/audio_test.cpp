// The wrapper, bad arguments and threads. tests/e2e compares the results with references.
#include "linnet/cpp/audio.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <future>
#include <random>
#include <thread>

#include "api/expect_error.h"

namespace linnet {
namespace {

constexpr int kRate = 16000;
constexpr linnet_status kInvalid = LINNET_ERROR_INVALID_ARGUMENT;

std::vector<float> tone(size_t count = 4000) {
  std::vector<float> samples(count);
  for (size_t i = 0; i < count; ++i) samples[i] = 0.5F * std::sin(0.1F * static_cast<float>(i));
  return samples;
}

linnet_audio_write_options in_format(linnet_audio_format format) {
  linnet_audio_write_options options = LINNET_AUDIO_WRITE_OPTIONS_INIT;
  options.format = format;
  return options;
}

constexpr std::array kFormats = {LINNET_AUDIO_FORMAT_WAV, LINNET_AUDIO_FORMAT_FLAC,
                                 LINNET_AUDIO_FORMAT_OPUS, LINNET_AUDIO_FORMAT_MP3};

// No sound server, and ALSA devices that take and give samples as fast as they are asked.
class Audio : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(mkdtemp(folder_.data()), nullptr);
    std::ofstream(path("alsa.conf"))
        << "pcm.!default { type null hint.description Nothing }\n"
        << "pcm.tape { type file slave.pcm default file \"" << path("tape") << "\" }\n";
    setenv("PULSE_SERVER", ("unix:" + path("none")).c_str(), 1);
    setenv("PULSE_COOKIE", path("cookie").c_str(), 1);
    setenv("ALSA_CONFIG_PATH", path("alsa.conf").c_str(), 1);
    unsetenv("DISPLAY");
  }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::string path(const std::string& name) const { return folder_ + "/" + name; }

 private:
  std::string folder_ = testing::TempDir() + "linnet-XXXXXX";
};

TEST_F(Audio, FilesComeBack) {
  write_audio(path("a.flac"), tone(), kRate, 2);
  const Sound sound = read_audio(path("a.flac"));
  EXPECT_EQ(sound.sample_rate, kRate);
  EXPECT_EQ(sound.channels(), 2);
  EXPECT_THAT(sound.samples.to_vector(), testing::Pointwise(testing::FloatNear(1e-4F), tone()));
  EXPECT_TRUE(throws([&] { read_audio(path("b.flac")); }, LINNET_ERROR_IO, "b.flac"));
}

TEST_F(Audio, DamagedFilesGiveSoundOrAnError) {
  std::mt19937 random(1);
  for (const linnet_audio_format format : kFormats) {
    const std::vector<uint8_t> whole = encode_audio(tone(), kRate, 1, in_format(format));
    for (int round = 0; round < 150; ++round) {
      const size_t size = round % 2 == 0 ? whole.size() : 1 + random() % whole.size();
      std::vector<uint8_t> bytes(whole.data(), whole.data() + size);
      bytes[random() % std::min<size_t>(size, round % 3 == 0 ? size : 64)] = random();
      const linnet_status status = detail::shielded([&] { decode_audio(bytes.data(), size); });
      EXPECT_THAT(status, testing::AnyOf(LINNET_OK, kInvalid)) << linnet_last_error_message();
    }
  }
}

TEST_F(Audio, WriterRefusesCallsOutOfOrder) {
  AudioWriter writer = AudioWriter::to_file(path("a.wav"), kRate, 2);
  EXPECT_TRUE(throws([&] { writer.write(tone(3)); }, kInvalid, "not whole frames"));
  const std::array<int16_t, 2> frame = {16384, -32768};
  writer.write_pcm16(frame.data(), frame.size());
  writer.finish();
  EXPECT_TRUE(throws([&] { writer.write(tone()); }, kInvalid, "has finished"));
  EXPECT_TRUE(throws([&] { writer.finish(); }, kInvalid, "has finished"));
  EXPECT_THAT(read_audio(path("a.wav")).samples.to_vector(), testing::ElementsAre(0.5, -1));
}

TEST_F(Audio, WriterSurvivesItsCallback) {
  for (const linnet_audio_format format : kFormats) {
    AudioWriter writer = AudioWriter::to_stream(
        [&](std::string_view) {
          EXPECT_TRUE(throws([&] { writer.finish(); }, kInvalid, "in use"));
          writer.reset();
          throw Error(LINNET_ERROR_IO, "the listener has left");
        },
        kRate, 1, in_format(format));
    EXPECT_TRUE(throws([&] { writer.write(tone(kRate)); }, LINNET_ERROR_IO, "has left"));
  }
}

TEST_F(Audio, RefusesBadSettings) {
  const auto encoding = [](linnet_audio_write_options options, int channels = 1) {
    return detail::shielded([&] { encode_audio(tone(12), kRate, channels, options); });
  };
  linnet_audio_write_options options = in_format(LINNET_AUDIO_FORMAT_MP3);
  EXPECT_TRUE(invalid(encoding(options, 3), "channels"));
  options.bitrate = 320'000;
  EXPECT_TRUE(invalid(encoding(options), "bitrate of MP3 at 16000 Hz"));
  options = in_format(LINNET_AUDIO_FORMAT_FLAC);
  options.sample_type = LINNET_SAMPLE_FLOAT;
  EXPECT_TRUE(invalid(encoding(options), "cannot hold floats"));
  EXPECT_TRUE(invalid(encoding(in_format(static_cast<linnet_audio_format>(9))), "format is 9"));

  EXPECT_TRUE(throws([] { Resampler(0, kRate); }, kInvalid, "sample rate is 0"));
  EXPECT_TRUE(throws([] { resample({nullptr, 4}, kRate, 8000); }, kInvalid, "samples"));
  EXPECT_TRUE(throws([] { Player(kRate, 0); }, kInvalid, "channels is 0"));
  EXPECT_TRUE(
      throws([] { SoundStream(LINNET_SOUND_CAPTURE, kRate, 1, {}); }, kInvalid, "callback"));
  linnet_stft_options stft = LINNET_STFT_OPTIONS_INIT;
  stft.window_size = 2000;
  EXPECT_TRUE(throws([&] { Mel(kRate, stft); }, kInvalid, "window is 2000"));
  EXPECT_TRUE(invalid(linnet_player_drain(nullptr), "player"));
}

TEST_F(Audio, SpectraLeadBackToSound) {
  linnet_stft_options options = LINNET_STFT_OPTIONS_INIT;
  options.size = 202;
  const Stft stft(options);
  const Mel mel(kRate, options);
  EXPECT_THAT(stft.inverse(stft.forward(tone())).to_vector(),
              testing::Pointwise(testing::FloatNear(1e-6F), tone()));
  EXPECT_EQ(mel.filterbank().shape(), (Shape{80, 102}));
  const Tensor sound = stft.griffin_lim(mel.inverse(mel.forward(tone())));
  EXPECT_EQ(stft.magnitudes(sound).shape(), (Shape{102, 81}));
  EXPECT_EQ(stft.griffin_lim(mel.inverse(mel.forward(tone(0)))).shape(), (Shape{0, 1}));

  Resampler resampler(kRate, 8000);
  const size_t early = resampler.process(sound).size();
  EXPECT_EQ(early + resampler.finish().size(), 2000U);
}

TEST_F(Audio, StereoIsNotTakenForMono) {
  const Tensor stereo = Tensor::zeros(LINNET_DTYPE_F32, {2000, 2});
  const std::string words = "the sound has 2 channels, but this call takes 1";
  EXPECT_TRUE(throws([&] { Mel(kRate).forward(stereo); }, LINNET_ERROR_INVALID_ARGUMENT, words));
  EXPECT_TRUE(throws([&] { encode_audio(stereo, kRate); }, LINNET_ERROR_INVALID_ARGUMENT, words));
  EXPECT_EQ(resample(stereo, 16000, 8000, 2).shape(), (Shape{1000, 2}));
  EXPECT_EQ(resample(stereo.reshape({1, -1}), 16000, 8000).shape(), (Shape{2000, 1}));
}

TEST_F(Audio, PlotsAnyLength) {
  AudioPlot plot(kRate);
  std::vector<uint8_t> previous;
  for (const size_t count : {0, 1, 40'000}) {
    plot.add(tone(count));
    const std::vector<uint8_t> png = plot.encode();
    EXPECT_NE(png, previous);
    previous = png;
  }
  plot.write(path("a.png"));
  EXPECT_EQ(std::filesystem::file_size(path("a.png")), previous.size());
}

TEST_F(Audio, ListsAlsaDevicesWithoutAServer) {
  const std::vector<SoundDevice> devices = sound_devices();
  ASSERT_EQ(devices.size(), 2U);
  EXPECT_EQ(devices[1].id, "alsa:default");
  EXPECT_EQ(devices[1].direction, LINNET_SOUND_CAPTURE);
  EXPECT_TRUE(devices[1].is_default);
}

TEST_F(Audio, PlayerKeepsOrderWhileAnotherThreadClears) {
  constexpr int kCount = 1 << 16;
  linnet_sound_options options = LINNET_SOUND_OPTIONS_INIT;
  options.device = "alsa:tape";
  options.buffer_seconds = 0.01;
  Player player(kRate, 1, options);
  std::vector<float> ramp(kCount);
  for (int i = 0; i < kCount; ++i) ramp[i] = static_cast<float>(i + 1) / kCount;

  constexpr size_t kPiece = 512;
  std::atomic<bool> done = false;
  std::thread interrupter([&] {
    for (; !done; std::this_thread::yield()) player.clear();
  });
  for (size_t at = 0; at < kCount / 2; at += kPiece) player.write({&ramp[at], kPiece});
  done = true;
  interrupter.join();
  EXPECT_TRUE(player.write({&ramp[kCount / 2], kCount / 2}));
  EXPECT_TRUE(player.drain());
  player.reset();

  std::vector<float> tape(std::filesystem::file_size(path("tape")) / sizeof(float));
  std::ifstream(path("tape")).read(reinterpret_cast<char*>(tape.data()), std::ssize(tape) * 4);
  std::erase(tape, 0.0F);
  ASSERT_GE(tape.size(), kCount / 2U);
  EXPECT_EQ(std::ranges::adjacent_find(tape, std::greater_equal()), tape.end());
  EXPECT_TRUE(std::equal(ramp.begin() + kCount / 2, ramp.end(), tape.end() - kCount / 2));
}

TEST_F(Audio, RecorderGivesWhatItHoldsOnceStopped) {
  Recorder recorder(kRate);
  EXPECT_EQ(recorder.read(100).size(), 100U);
  recorder.stop();
  const double seconds = recorder.statistics().queued_seconds;
  EXPECT_EQ(std::ssize(recorder.read(10 * kRate)), std::lround(seconds * kRate));
}

TEST_F(Audio, StreamMayBeDestroyedByItsCallback) {
  std::promise<void> released;
  std::shared_ptr<void> token(nullptr, [&](void*) { released.set_value(); });
  int calls = 0;
  linnet_sound_stream* handle = nullptr;
  auto callback = [&, kept = std::move(token)](float*, size_t) {
    ++calls;
    EXPECT_TRUE(invalid(linnet_sound_stream_wait(handle), "cannot wait"));
    EXPECT_TRUE(invalid(linnet_sound_stream_start(handle), "only once"));
    EXPECT_EQ(linnet_sound_stream_stop(handle), LINNET_OK);
    EXPECT_EQ(linnet_sound_stream_destroy(handle), LINNET_OK);
    return true;
  };
  handle = SoundStream(LINNET_SOUND_PLAYBACK, kRate, 1, std::move(callback)).release();
  const std::future<void> done = released.get_future();
  ASSERT_EQ(linnet_sound_stream_start(handle), LINNET_OK);
  done.wait();
  EXPECT_EQ(calls, 1);
}

TEST_F(Audio, StreamReportsWhatItsCallbackThrew) {
  SoundStream stream(LINNET_SOUND_CAPTURE, kRate, 2,
                     [](float*, size_t) -> bool { throw Error(LINNET_ERROR_IO, "no room"); });
  EXPECT_FALSE(stream.is_running());
  stream.start();
  EXPECT_TRUE(throws([&] { stream.wait(); }, LINNET_ERROR_IO, "no room"));
}

}  // namespace
}  // namespace linnet
