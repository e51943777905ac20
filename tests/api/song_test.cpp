// The C++ wrapper of songs. tests/e2e/test_api_songs.py compares the C API with the command line.
#include <gmock/gmock.h>

#include <fstream>
#include <iterator>
#include <string>
#include <thread>
#include <vector>

#include "api/expect_error.h"
#include "linnet/cpp/scheduler.hpp"
#include "linnet/cpp/speech.hpp"

namespace linnet {
namespace {

constexpr const char* kDuet = LINNET_FIXTURES "/scores/duet.musicxml";
constexpr const char* kNotes = "G4:0.4 E4:0.4";  // those of its first part

Engine tiny_voice() { return Engine::load(LINNET_FIXTURES "/lef/voice-mixed.lef"); }

TEST(Song, NotesAFileAndItsBytesSoundAlike) {
  const Engine engine = tiny_voice();
  SpeechOptions speech;
  speech.speed = 2;
  SongOptions options;
  options.speech = &speech;
  const Tensor sound = engine.sing("Sing now", kNotes, options);
  const double seconds = static_cast<double>(sound.size()) / engine.sample_rate();
  EXPECT_NEAR(seconds, LINNET_SONG_LEAD_IN_SECONDS + 0.4, 0.1);

  const auto is_the_same = testing::Pointwise(testing::FloatNear(1e-4), sound.to_vector<float>());
  EXPECT_THAT(engine.sing_file(kDuet, {}, options).to_vector<float>(), is_the_same);
  std::ifstream file(kDuet);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  EXPECT_THAT(engine.sing_memory(bytes.data(), bytes.size(), {}, options).to_vector<float>(),
              is_the_same);

  constexpr linnet_status kInvalid = LINNET_ERROR_INVALID_ARGUMENT;
  EXPECT_TRUE(throws([&] { engine.sing_file(kDuet, "one two three"); }, kInvalid, "3 syllables"));
  EXPECT_TRUE(throws([&] { engine.sing_memory(bytes.data(), bytes.size(), "one two three"); },
                     kInvalid, "3 syllables"));
}

TEST(Song, CancellingATaskStopsIt) {
  const Engine engine = tiny_voice();
  const Task task = Scheduler().submit([&] {
    while (true) engine.sing("Sing now", kNotes);
  });
  while (engine.statistics().audio_seconds == 0) std::this_thread::yield();
  task.cancel();
  EXPECT_EQ(linnet_task_wait(task.get(), LINNET_FOREVER), LINNET_CANCELLED);
  EXPECT_GT(engine.sing("Sing now", kNotes).size(), 0);
}

}  // namespace
}  // namespace linnet
