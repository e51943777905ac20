// Extensions that come and go while others speak, with the files that every release must read.
#include <gmock/gmock.h>

#include <atomic>
#include <thread>

#include "linnet/cpp/speech.hpp"

namespace linnet {
namespace {

using ::testing::AnyOf;
using ::testing::FloatNear;
using ::testing::Pointwise;
using Samples = std::vector<float>;

constexpr const char* kText = "hi there. a big chef. hi again.";

std::string fixture(const std::string& name) { return LINNET_FIXTURES "/lefx-1/" + name; }

Samples read_text(const Stream& stream) {
  Samples samples;
  for (Event event = stream.read(); event.kind == LINNET_EVENT_AUDIO; event = stream.read()) {
    samples.insert(samples.end(), event.samples, event.samples + event.count);
  }
  return samples;
}

TEST(Extension, TellsWhatItIsAndWhatIsAttached) {
  const Extension robot = Extension::load(fixture("robot.lefx"));
  EXPECT_STREQ(robot.info().base_name, "letters");
  EXPECT_EQ(robot.info().kind, LINNET_EXTENSION_LANGUAGE);
  EXPECT_EQ(robot.plugin_data("notes"), std::string_view("\0opaque\xff", 8));
  const Engine engine = Engine::load(fixture("letters.lef"));
  AttachOptions options;
  options.blend = 0.5;
  engine.attach(robot, options);
  const ExtensionList list = engine.extensions();
  engine.detach("robot");
  EXPECT_EQ(engine.extensions().size(), 0);
  ASSERT_EQ(list.size(), 2);
  EXPECT_STREQ(list[0].version, "1.2.3");
  EXPECT_TRUE(list[0].is_dependency);
  EXPECT_EQ(list[1].blend, 0.5);
}

TEST(Extension, EachTextIsWhollyWithItOrWithout) {
  const Engine engine = Engine::load(fixture("letters.lef"));
  const Extension exact = Extension::load(fixture("exact.lefx"));
  const Extension other = Extension::load(fixture("low-rank.lefx"));
  const Samples plain = engine.synthesize(kText).to_vector();
  engine.attach(exact);
  const Samples extended = engine.synthesize(kText).to_vector();
  ASSERT_NE(plain, extended);

  std::atomic<bool> is_done = false;
  const auto speak = [&] {
    while (!is_done) EXPECT_THAT(engine.synthesize(kText).to_vector(), AnyOf(plain, extended));
  };
  std::thread first(speak);
  std::thread second(speak);
  // Neither thread's changes may undo the other's.
  std::thread rival([&] {
    AttachOptions off;
    off.blend = 0;
    while (!is_done) {
      engine.attach(other, off);
      engine.detach("low-rank");
    }
  });
  for (int round = 0; round < 30; ++round) {
    engine.detach("exact");
    engine.attach(exact);
  }
  is_done = true;
  for (std::thread* thread : {&first, &second, &rival}) thread->join();
  engine.detach("exact");
  EXPECT_EQ(engine.synthesize(kText).to_vector(), plain);
}

TEST(Extension, AStreamKeepsItForTheTextThatHasBegun) {
  const Engine engine = Engine::load(fixture("letters.lef"));
  const Stream stream = engine.stream();
  const Samples plain = engine.synthesize(kText).to_vector();
  engine.attach(Extension::load(fixture("exact.lefx")));
  const Samples extended = engine.synthesize(kText).to_vector();

  stream.write("hi there. a big chef. hi");
  const Event first = stream.read();
  Samples heard(first.samples, first.samples + first.count);
  engine.detach("exact");
  stream.write(" again.");
  stream.flush();
  for (const float sample : read_text(stream)) heard.push_back(sample);
  EXPECT_THAT(heard, Pointwise(FloatNear(1e-5F), extended));

  stream.write(kText);
  stream.flush();
  EXPECT_THAT(read_text(stream), Pointwise(FloatNear(1e-5F), plain));
}

}  // namespace
}  // namespace linnet
