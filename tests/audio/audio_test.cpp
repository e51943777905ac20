#include <dlfcn.h>
#include <gtest/gtest.h>

#include <limits>
#include <vector>

#include "audio/audio_writer.h"
#include "audio/pcm.h"
#include "support/scratch_folder.h"

namespace linnet {
namespace {

using namespace std::string_literals;

TEST(Pcm, RoundsSaturatesAndSilencesNaN) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
  const std::vector<float> samples = {0, 0.125F, -0.125F, 0.5F, -0.5F, 0.6F, -kInfinity, kNaN};
  std::vector<int16_t> pcm(samples.size());
  EXPECT_EQ(to_pcm16(samples, 2, pcm), 3);
  EXPECT_EQ(pcm, (std::vector<int16_t>{0, 8192, -8192, 32767, -32767, 32767, -32767, 0}));
}

std::string written_as(AudioFormat format) {
  const ScratchFolder folder;
  OutputFile file(folder / "audio");
  AudioWriter writer(file, format, 22050);
  writer.write(std::vector<int16_t>{1, -2});
  writer.write(std::vector<int16_t>{0x1234});
  writer.finish();
  file.commit();
  return folder.read("audio");
}

TEST(AudioWriter, WritesTheCanonicalWavHeader) {
  EXPECT_EQ(written_as(AudioFormat::kWav),
            "RIFF\x2A\0\0\0WAVE"
            "fmt \x10\0\0\0\x01\0\x01\0\x22\x56\0\0\x44\xAC\0\0\x02\0\x10\0"
            "data\x06\0\0\0\x01\0\xFE\xFF\x34\x12"s);
}

TEST(AudioWriter, LoadsNoLibraryForWav) {
  written_as(AudioFormat::kWav);
  for (const char* name : {"libsndfile.so.1", "libsoxr.so.0"}) {
    EXPECT_EQ(dlopen(name, RTLD_LAZY | RTLD_NOLOAD), nullptr) << name;
  }
}

TEST(AudioWriter, WritesRawSamplesAlone) {
  EXPECT_EQ(written_as(AudioFormat::kRaw), "\x01\0\xFE\xFF\x34\x12"s);
}

}  // namespace
}  // namespace linnet
