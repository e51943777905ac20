// Engines and streams, with a generated voice whose symbols are letters.
#include <gmock/gmock.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <future>
#include <random>
#include <thread>

#include "api/expect_error.h"
#include "linnet/cpp/phonemizer.hpp"
#include "linnet/cpp/profiler.hpp"
#include "linnet/cpp/scheduler.hpp"
#include "linnet/cpp/speech.hpp"
#include "support/onnx_writer.h"

namespace linnet {
namespace {

using ::testing::FloatNear;
using ::testing::Pointwise;
using Samples = std::vector<float>;

constexpr int kRate = 1000;
constexpr int64_t kHop = 20;
constexpr linnet_status kInvalid = LINNET_ERROR_INVALID_ARGUMENT;
constexpr const char* kText = "The café opens at nine, on the dot. Come early! It is busy.";

std::string weights(const std::string& name, const std::vector<int64_t>& shape, size_t count) {
  std::mt19937 random(count);
  Samples values(count);
  std::ranges::generate(values, [&] { return std::normal_distribution(0.0F, 0.15F)(random); });
  return test::initializer(test::tensor(name, test::kFloat, shape) +
                           test::bytes_field(9, test::bytes_of(values)));
}

// It has 40 symbols, so the id of '#' makes it fail.
Engine tiny_voice(const EngineOptions& options = {}, const std::string& phoneme_type = "text") {
  using test::input, test::ints_attribute, test::kFloat, test::kInt64, test::model, test::node,
      test::output;
  const std::string bytes = model(
      input("input", kInt64, {1, "ids"}) + input("input_lengths", kInt64, {1}) +
      input("scales", kFloat, {3}) + weights("table", {40, 8}, 320) +
      weights("up", {8, 4, kHop}, 32 * kHop) + weights("last", {1, 4, 7}, 28) +
      node("Gather", {"table", "input"}, {"rows"}) +
      node("Transpose", {"rows"}, {"mean"}, ints_attribute("perm", {0, 2, 1})) +
      node("RandomNormalLike", {"mean"}, {"noise"}) + node("Add", {"mean", "noise"}, {"z"}) +
      node("ConvTranspose", {"z", "up"}, {"wide"}, ints_attribute("strides", {kHop})) +
      node("Conv", {"wide", "last"}, {"audio"}, ints_attribute("pads", {3, 3})) + output("audio"));
  std::string config = R"({"audio": {"sample_rate": 1000}, "espeak": {"voice": "en-us"},
      "phoneme_type": ")" +
                       phoneme_type + R"(", "phoneme_id_map": {"#": [99], "\u0301": [39])";
  const std::string symbols = "_^$ .,!abcdefghijklmnopqrstuvwxyz";
  for (size_t id = 0; id < symbols.size(); ++id) {
    config += std::string(", \"") + symbols[id] + "\": [" + std::to_string(id) + "]";
  }
  return Engine::load_memory(bytes.data(), bytes.size(), config + "}}", options);
}

std::string repeated(const std::string& text, int count) {
  std::string all;
  for (int index = 0; index < count; ++index) all += text + " ";
  return all;
}

Samples read_until(const Stream& stream, linnet_event_kind last = LINNET_EVENT_END) {
  Samples samples;
  for (Event event = stream.read(); event.kind != last; event = stream.read()) {
    EXPECT_EQ(event.kind, LINNET_EVENT_AUDIO) << event.message;
    samples.insert(samples.end(), event.samples, event.samples + event.count);
  }
  return samples;
}

Samples say(const Stream& stream, const std::string& text) {
  stream.write(text);
  stream.flush();
  return read_until(stream);
}

auto sounds_like(const Tensor& whole) { return Pointwise(FloatNear(1e-5F), whole.to_vector()); }

TEST(Speech, AStreamGivesTheWholeAudioHoweverTheTextIsCut) {
  const Engine engine = tiny_voice();
  const Tensor whole = engine.synthesize(kText);
  Samples heard;
  std::vector<size_t> sizes;
  int ends = 0;
  const Stream stream = engine.stream([&](const Event& event) {
    EXPECT_EQ(event.position, std::ssize(heard));
    EXPECT_EQ(event.sample_rate, kRate);
    ends += event.kind == LINNET_EVENT_END ? 1 : 0;
    for (size_t index = 0; index < event.count; ++index) {
      ASSERT_NEAR(event.pcm16[index], event.samples[index] * 32767, 0.51);
    }
    heard.insert(heard.end(), event.samples, event.samples + event.count);
    sizes.push_back(event.count);
  });
  // Bytes are cut faster than the pause that would end a sentence, and that would change nothing.
  for (const char byte : std::string(kText)) stream.write({&byte, 1});
  stream.stop();
  EXPECT_THAT(heard, sounds_like(whole));
  EXPECT_EQ(ends, 1);
  sizes.resize(3);
  EXPECT_EQ(sizes, (std::vector<size_t>{100, 200, 400}));
  EXPECT_TRUE(invalid(linnet_stream_write(stream.get(), "more"), "has been stopped"));
  EXPECT_TRUE(invalid(linnet_stream_stop(stream.get()), "has been stopped"));
}

TEST(Speech, SpeakingGivesChunksOnTheCallingThread) {
  const Engine engine = tiny_voice();
  Samples heard;
  std::vector<size_t> sizes;
  engine.speak(kText, [&, caller = std::this_thread::get_id()](const Event& event) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    EXPECT_EQ(event.position, std::ssize(heard));
    heard.insert(heard.end(), event.samples, event.samples + event.count);
    sizes.push_back(event.count);
  });
  EXPECT_THAT(heard, sounds_like(engine.synthesize(kText)));
  sizes.resize(3);
  EXPECT_EQ(sizes, (std::vector<size_t>{100, 200, 400}));

  const auto stop = [](const Event&) { throw Error(LINNET_CANCELLED, "enough"); };
  EXPECT_TRUE(throws([&] { engine.speak(kText, stop); }, LINNET_CANCELLED, ""));
  EXPECT_TRUE(throws([&] { engine.speak(" ", stop); }, kInvalid, "no"));
  EXPECT_TRUE(invalid(
      linnet_engine_speak(engine.get(), kText, LINNET_TEXT_PLAIN, nullptr, nullptr, nullptr),
      "callback"));
}

TEST(Speech, AnApplicationsPhonemizerTakesTheHelpersPlace) {
  std::vector<std::string> asked;
  set_phonemizer([&](std::string_view text, std::string_view language) {
    asked.push_back(std::string(language) + ": " + std::string(text));
    return asked.size() == 1 ? "wan,\n tu, thri. \n" : "for";
  });
  const Engine engine = tiny_voice({}, "espeak");
  EXPECT_THAT(engine.synthesize("One, 2, three. Four").to_vector(),
              sounds_like(engine.synthesize_phonemes("wan, tu, thri.\nfor")));
  EXPECT_THAT(asked, testing::ElementsAre("en-us: One, two, three.", "en-us: Four"));

  set_phonemizer([](auto...) -> std::string { throw Error(LINNET_ERROR_IO, "no dictionary"); });
  EXPECT_TRUE(throws([&] { engine.synthesize("One."); }, LINNET_ERROR_IO, "no dictionary"));
  set_phonemizer([](auto...) { return std::string(2 << 20, 'a'); });
  EXPECT_TRUE(throws([&] { engine.synthesize("One."); }, kInvalid, "1 MB"));

  linnet_phonemes* kept = nullptr;
  const auto keep = [](const char*, const char*, linnet_phonemes* answer, void* user) {
    *static_cast<linnet_phonemes**>(user) = answer;
    return linnet_phonemes_append(answer, "wan");
  };
  check(linnet_set_phonemizer(keep, static_cast<void*>(&kept), nullptr));
  engine.synthesize("One.");
  EXPECT_TRUE(invalid(linnet_phonemes_append(kept, "tu"), "answer"));
  set_phonemizer({});
}

TEST(Speech, EachFlushStartsANewText) {
  const Engine engine = tiny_voice();
  const Stream stream = engine.stream();
  EXPECT_THAT(say(stream, kText), sounds_like(engine.synthesize(kText)));
  EXPECT_THAT(say(stream, " ... "), ::testing::IsEmpty());
  EXPECT_THAT(say(stream, "Again"), sounds_like(engine.synthesize("Again")));
  stream.write_phonemes("ab. cd\nef");
  stream.stop();
  EXPECT_THAT(read_until(stream), sounds_like(engine.synthesize("ab.\n\ncd\n\nef")));
  EXPECT_EQ(stream.read().kind, LINNET_EVENT_STOPPED);
  EXPECT_EQ(stream.read().kind, LINNET_EVENT_STOPPED);
}

TEST(Speech, TakesALexiconAndSsmlAndTellsWhatIsSaid) {
  const Engine engine = tiny_voice();
  const Lexicon lexicon = Lexicon::parse("cat = dog");
  SpeechOptions speech;
  speech.lexicon = lexicon.get();
  const std::string ssml = R"(<speak>a <sub alias="big">small</sub> cat</speak>)";
  const Tensor expected = engine.synthesize("a big dog");
  EXPECT_EQ(engine.preview(ssml, LINNET_TEXT_SSML, speech), "a big dog\n");
  EXPECT_THAT(engine.synthesize_ssml(ssml, speech).to_vector(), sounds_like(expected));
  const TimedSpeech untimed = engine.synthesize_timed(ssml, LINNET_TEXT_SSML, 0, speech);
  EXPECT_THAT(untimed.sound.to_vector(), sounds_like(expected));
  EXPECT_EQ(untimed.transcript.text(), "a big dog\n");
  EXPECT_TRUE(untimed.transcript.timings().empty());

  StreamOptions options;
  options.speech = &speech;
  const Stream stream = engine.stream({}, options);
  EXPECT_TRUE(invalid(linnet_stream_write_ssml(stream.get(), "<speak>a"), "line 1"));
  stream.write_ssml(ssml);
  EXPECT_THAT(say(stream, ""), sounds_like(expected));

  // This voice has no durations.
  options.timings = LINNET_TIMING_WORD;
  linnet_stream* refused = nullptr;
  EXPECT_EQ(linnet_stream_start(engine.get(), &options, nullptr, nullptr, nullptr, &refused),
            LINNET_ERROR_NOT_IMPLEMENTED);
  const linnet_transcript* transcript = untimed.transcript.get();
  Timing timing = LINNET_TIMING_INIT;
  EXPECT_TRUE(invalid(linnet_transcript_get_timing(transcript, 0, &timing), "timings"));
  EXPECT_TRUE(invalid(linnet_transcript_get_text(transcript, nullptr), "text"));
}

TEST(Speech, ASentenceIsSpokenBeforeTheTextEnds) {
  const Stream stream = tiny_voice().stream();
  stream.write("No end yet");
  EXPECT_EQ(stream.read(0).kind, LINNET_EVENT_NONE);
  stream.write(". ");
  EXPECT_EQ(stream.read().kind, LINNET_EVENT_AUDIO);
}

TEST(Speech, CancellingAtAnyPointLeavesTheStreamAsNew) {
  const Engine engine = tiny_voice();
  const Tensor expected = engine.synthesize("What came next.");
  const Stream stream = engine.stream();
  for (int events = 0; events < 40; ++events) {
    stream.write(repeated(kText, 20) + "half a wor\xC3");
    for (int count = 0; count < events; ++count) stream.read();
    stream.cancel();
    stream.write("What came next.");
    stream.flush();
    EXPECT_THAT(read_until(stream, LINNET_EVENT_CANCELLED), ::testing::IsEmpty());
    EXPECT_THAT(read_until(stream), sounds_like(expected));
  }
}

TEST(Speech, ASlowConsumerHoldsTheComputationBack) {
  StreamOptions options;
  options.buffer_seconds = 2;
  options.longest_chunk_seconds = 0.5;
  const Stream stream = tiny_voice().stream({}, options);
  stream.write(repeated(kText, 200));
  double consumed = 0;
  for (int count = 0; count < 30; ++count) {
    // It does run ahead, into later sentences, but only that far.
    while (stream.statistics().audio_seconds < consumed + 1.9) std::this_thread::yield();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    EXPECT_LE(stream.statistics().audio_seconds, consumed + 2.501);
    consumed += static_cast<double>(stream.read().count) / kRate;
  }
  const std::string book(13 << 20, 'a');
  EXPECT_TRUE(failed(linnet_stream_write(stream.get(), book.c_str()), LINNET_ERROR_OUT_OF_MEMORY,
                     "at most 12582912 characters"));
}

TEST(Speech, CancellingDoesNotWaitForABlockedCallback) {
  std::promise<void> entered;
  std::promise<void> unblock;
  std::vector<linnet_event_kind> kinds;
  const Stream stream = tiny_voice().stream([&](const Event& event) {
    kinds.push_back(event.kind);
    if (kinds.size() > 1) return;
    entered.set_value();
    unblock.get_future().wait();
  });
  stream.write(repeated(kText, 50));
  entered.get_future().wait();
  EXPECT_TRUE(throws([&] { stream.wait(1); }, LINNET_ERROR_TIMEOUT, "still speaking"));
  stream.cancel();
  unblock.set_value();
  stream.wait();
  EXPECT_EQ(kinds, (std::vector{LINNET_EVENT_AUDIO, LINNET_EVENT_CANCELLED}));
}

TEST(Speech, ACallbackMayCancelOrDestroyButNotWait) {
  struct Seen {
    int calls = 0;
    std::promise<void> released;
  } seen;
  const auto callback = [](linnet_stream* self, const linnet_event* event, void* user) {
    const int call = ++static_cast<Seen*>(user)->calls;
    EXPECT_TRUE(invalid(linnet_stream_stop(self), "cannot wait"));
    EXPECT_TRUE(invalid(linnet_stream_wait(self, LINNET_FOREVER), "cannot wait"));
    EXPECT_EQ(event->kind, call == 2 ? LINNET_EVENT_CANCELLED : LINNET_EVENT_AUDIO);
    if (call == 1) return LINNET_CANCELLED;
    return call == 2 ? linnet_stream_write(self, kText) : linnet_stream_destroy(self);
  };
  const auto release = [](void* user) { static_cast<Seen*>(user)->released.set_value(); };
  linnet_stream* stream = nullptr;
  check(linnet_stream_start(tiny_voice().get(), nullptr, callback, &seen, release, &stream));
  check(linnet_stream_write(stream, kText));
  seen.released.get_future().wait();
  EXPECT_EQ(seen.calls, 3);
  EXPECT_TRUE(invalid(linnet_stream_flush(stream), "destroyed"));
}

TEST(Speech, AFailureLastsUntilItIsCancelled) {
  const Engine engine = tiny_voice();
  bool pipe_is_closed = true;
  size_t samples = 0;
  const Stream closed = engine.stream([&](const Event& event) {
    if (pipe_is_closed) throw Error(LINNET_ERROR_IO, "broken pipe");
    samples += event.count;
  });
  closed.write(kText);
  EXPECT_TRUE(throws([&] { closed.wait(); }, LINNET_ERROR_IO, "broken pipe"));
  EXPECT_TRUE(throws([&] { closed.write("more"); }, LINNET_ERROR_IO, "broken pipe"));
  pipe_is_closed = false;
  closed.cancel();
  closed.write(kText);
  closed.stop();
  EXPECT_EQ(samples, engine.synthesize(kText).size());

  const Stream stream = engine.stream();
  stream.write("Fine. Bad # one. Never spoken.");
  Event event = stream.read();
  while (event.kind == LINNET_EVENT_AUDIO) event = stream.read();
  EXPECT_EQ(event.kind, LINNET_EVENT_FAILED);
  EXPECT_CONTAINS(event.message, "99");
  EXPECT_TRUE(throws([&] { stream.read(); }, event.status, "99"));
  stream.cancel();
  read_until(stream, LINNET_EVENT_CANCELLED);
  EXPECT_THAT(say(stream, kText), sounds_like(engine.synthesize(kText)));
}

TEST(Speech, TheStreamClosestToRunningDryGoesFirstAndBatchWorkLast) {
  const Scheduler scheduler(1);
  Profiler profiler = Profiler::create();
  ModelOptions model;
  model.scheduler = scheduler.get();
  EngineOptions options;
  options.model = &model;
  options.profiler = profiler.get();
  const Engine engine = tiny_voice(options);
  const Stream well_ahead = engine.stream();
  say(well_ahead, repeated(kText, 250));  // ten minutes
  profiler.clear();

  std::promise<void> open;
  TaskOptions first;
  first.priority = LINNET_PRIORITY_REALTIME;
  first.deadline_ms = 0;
  const Task gate = scheduler.submit([&] { open.get_future().wait(); }, first);
  SpeechOptions batch;
  batch.priority = LINNET_PRIORITY_BATCH;
  const Stream just_begun = engine.stream();
  const auto await_queue = [&](size_t length) {
    while (scheduler.info().waiting < length) std::this_thread::yield();
  };
  std::jthread book([&] { engine.synthesize("aaa", batch); });
  await_queue(1);
  well_ahead.write_phonemes("aa");
  await_queue(2);
  just_begun.write_phonemes("a");
  await_queue(3);
  open.set_value();
  for (const Stream* stream : {&well_ahead, &just_begun}) say(*stream, "");
  book.join();

  const Timeline timeline = profiler.snapshot();
  std::vector<linnet_span> spans = timeline.spans();
  std::erase_if(spans,
                [](const linnet_span& span) { return std::string(span.name) != "RandomNormal"; });
  std::ranges::sort(spans, {}, &linnet_span::start_seconds);
  std::vector<std::string> order(spans.size());
  std::ranges::transform(spans, order.begin(), &linnet_span::output);
  EXPECT_THAT(order,
              ::testing::ElementsAre("float32[1, 8, 5]", "float32[1, 8, 7]", "float32[1, 8, 9]"));
}

TEST(Speech, EightThreadsShareAnEngine) {
  const Engine engine = tiny_voice();
  std::vector<std::jthread> threads;
  for (uint64_t seed = 0; seed < 8; ++seed) {
    threads.emplace_back([&engine, seed] {
      SpeechOptions speech;
      speech.seed = seed;
      StreamOptions options;
      options.speech = &speech;
      for (int round = 0; round < 5; ++round) {
        const Stream abandoned = engine.stream([](const Event&) {}, options);
        abandoned.write(repeated(kText, 10));
        EXPECT_THAT(say(engine.stream({}, options), kText),
                    sounds_like(engine.synthesize(kText, speech)));
        if (seed == 0)
          engine.set_quality(round % 2 == 0 ? LINNET_QUALITY_HIGH : LINNET_QUALITY_BALANCED);
        engine.statistics();
      }
    });
  }
}

TEST(Speech, CancellingATaskStopsItsSynthesisOnAnyScheduler) {
  ModelOptions model;
  model.threads = 2;
  EngineOptions options;
  options.model = &model;
  const Engine engine = tiny_voice(options);
  const Task task = Scheduler().submit([&] {
    while (true) engine.synthesize(kText);
  });
  while (engine.statistics().texts == 0) std::this_thread::yield();
  task.cancel();
  EXPECT_EQ(linnet_task_wait(task.get(), LINNET_FOREVER), LINNET_CANCELLED);
  EXPECT_GT(engine.synthesize(kText).size(), 0);
}

TEST(Speech, ReportsWhatItIsAndWhatItDid) {
  const Engine engine = tiny_voice();
  EXPECT_STREQ(engine.info().device, "cpu");
  const Tensor whole = engine.synthesize(kText);
  const double seconds = static_cast<double>(whole.size()) / kRate;
  EXPECT_EQ(whole.shape(), (Shape{static_cast<int64_t>(whole.size()), 1}));
  const Stream stream = engine.stream();
  say(stream, kText);
  EXPECT_NEAR(stream.statistics().audio_seconds, seconds, 1e-9);
  const linnet_speech_statistics all = engine.statistics();
  EXPECT_EQ(all.texts, 2);
  EXPECT_NEAR(all.audio_seconds, 2 * seconds, 1e-9);
  EXPECT_GT(all.first_audio_ms, 0);
  EXPECT_DOUBLE_EQ(all.real_time_factor, all.compute_seconds / all.audio_seconds);
  EXPECT_GT(all.memory_bytes, 0);
  EXPECT_GE(all.peak_memory_bytes, all.memory_bytes);
  engine.reset_statistics();
  EXPECT_EQ(engine.statistics().texts, 0);

  engine.set_device("reference");
  EXPECT_STREQ(engine.info().device, "reference");
  EXPECT_THAT(say(engine.stream(), kText), sounds_like(whole));
  engine.set_quality(LINNET_QUALITY_FAST);
  EXPECT_EQ(engine.info().quality, LINNET_QUALITY_FAST);
  const Stream fast = engine.stream();
  fast.write("This clause is long enough to stand alone, and");
  EXPECT_EQ(fast.read().kind, LINNET_EVENT_AUDIO);
}

TEST(Speech, RefusesBadArguments) {
  const Engine engine = tiny_voice();
  linnet_tensor* sound = nullptr;
  EXPECT_TRUE(invalid(linnet_engine_synthesize(nullptr, "a", nullptr, &sound), "engine"));
  EXPECT_TRUE(invalid(linnet_engine_synthesize(engine.get(), nullptr, nullptr, &sound), "text"));
  EXPECT_TRUE(invalid(linnet_engine_synthesize(engine.get(), "a", nullptr, nullptr), "sound"));
  EXPECT_TRUE(throws([&] { engine.synthesize(" ?! "); }, kInvalid, "nothing to speak"));
  EXPECT_TRUE(throws([&] { engine.set_quality(static_cast<linnet_quality>(7)); }, kInvalid, "7"));
  EXPECT_TRUE(throws([&] { engine.set_device("abacus"); }, kInvalid, "abacus"));
  EXPECT_TRUE(throws([&] { engine.speaker_name(1); }, kInvalid, "speaker"));
  EXPECT_TRUE(throws([] { Engine::load_memory("junk", 4, "{"); }, LINNET_ERROR_MODEL, "config"));
  SpeechOptions speech;
  speech.speed = NAN;
  EXPECT_TRUE(throws([&] { engine.synthesize("a", speech); }, kInvalid, "'speed' must be from"));
  StreamOptions options;
  options.first_chunk_seconds = 0;
  EXPECT_TRUE(throws([&] { engine.stream({}, options); }, kInvalid, "first_chunk_seconds"));

  const Stream stream = engine.stream();
  EXPECT_TRUE(invalid(linnet_stream_wait(stream.get(), 0), "no callback"));
  EXPECT_TRUE(throws([&] { engine.stream([](const Event&) {}).read(); }, kInvalid, "its callback"));
  stream.write("Good ");
  EXPECT_TRUE(invalid(linnet_stream_write(stream.get(), "bad \xFF bytes"), "UTF-8"));
  EXPECT_THAT(say(stream, "caf\xC3"), sounds_like(engine.synthesize("Good caf")));
  EXPECT_TRUE(throws([&] { engine.synthesize("caf\xC3"); }, kInvalid, "inside a UTF-8 character"));
  stream.write("caf\xC3");
  EXPECT_TRUE(invalid(linnet_stream_write(stream.get(), "e"), "UTF-8"));
  EXPECT_THAT(say(stream, "e"), sounds_like(engine.synthesize("cafe")));
}

}  // namespace
}  // namespace linnet
