// Which phonemes belong to which word, and the narrator on a voice whose samples show its ids.
#include "tasks/speech/narrator.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "base/unicode.h"
#include "support/onnx_writer.h"
#include "tasks/speech/word_alignment.h"

namespace linnet {
namespace {

using ::testing::ElementsAre;
using Strings = std::vector<std::string>;

constexpr int64_t kHop = 10;

// Spaces part the words, and an underscore is a space inside one.
Passage passage_of(std::string_view utf8, bool ends_sentence = true) {
  Passage passage = {from_utf8(utf8), ends_sentence};
  std::u32string& text = passage.text;
  for (size_t begin = 0; (begin = text.find_first_not_of(U" ,.", begin)) < text.size();) {
    const size_t end = std::min(text.find_first_of(U" ,.", begin), text.size());
    passage.words.push_back({begin, end, to_utf8(text.substr(begin, end - begin))});
    begin = end;
  }
  std::ranges::replace(text, U'_', U' ');
  return passage;
}

struct Spelled {
  std::string all;
  Strings words;
};

Spelled spell(const Passage& passage, const std::string& language = "en-us") {
  VoiceConfig config = {.espeak_voice = language};
  for (char32_t symbol = ' '; symbol < 0x2000; ++symbol) config.ids[{symbol}] = {symbol};
  Phonemizer phonemizer(config, std::make_shared<PhonemeHelper>(config), Quality::kBalanced);
  Spelled spelled = {.words = Strings(passage.words.size())};
  for (const Utterance& utterance : phonemizer.add(passage, 0)) {
    spelled.all += to_utf8(utterance.phonemes);
    for (const Symbol& symbol : utterance.symbols) {
      if (symbol.word != kNoWord) spelled.words.at(symbol.word) += to_utf8(symbol.text);
    }
  }
  return spelled;
}

TEST(WordAlignment, PartsJoinedWordsAndJoinsPartedOnes) {
  EXPECT_THAT(spell(passage_of("I am out of the way for a bit, 42 times.")).words,
              ElementsAre("aɪ", "ɐm", "ˌaʊɾ", "əv", "ðə", "wˈeɪ", "fɚɹ", "ə", "bˈɪt", "fˈoːɹɾitˈuː",
                          "tˈaɪmz"));
  EXPECT_THAT(spell(passage_of("les amis ont 21 ans."), "fr").words,
              ElementsAre("lez", "amˈi", "ˈɔ̃", "vɛ̃teˈœ̃", "ˈɑ̃"));
}

TEST(WordAlignment, PassesOverWhatIsNotSaidOrIsNoWord) {
  Passage passage = passage_of("cats ' & dogs");
  passage.words.erase(passage.words.begin() + 2);
  const Spelled spelled = spell(passage);
  EXPECT_EQ(spelled.all, "kˈæts ænd dˈɑːɡz");
  EXPECT_THAT(spelled.words, ElementsAre("kˈæts", "", "dˈɑːɡz"));
}

TEST(WordAlignment, KeepsItsPlaceInALongText) {
  std::vector<WordAlone> words;
  std::u32string phonemes;
  std::vector<int64_t> expected;
  for (int64_t number = 0; number < 3000; ++number) {
    words.push_back({number % 3 == 0 ? U"tuː" : U"stɹˈeɪt", number});
    phonemes += number % 3 == 0 ? U"tə" : U"stɹˈeɪt";
    expected.resize(phonemes.size(), number);
  }
  EXPECT_EQ(align_words(phonemes, words), expected);
}

TEST(GivenPhonemes, TakeTheWordsPlaceInsideItsSentence) {
  Passage passage = passage_of("Give the Xq to a Zz, please.");
  passage.words[2].phonemes = U"ˈæpəl";
  passage.words[5].phonemes = U"fɹˈɛnd";
  const Spelled spelled = spell(passage);
  EXPECT_EQ(spelled.all, spell(passage_of("Give the apple to a friend, please.")).all);
  EXPECT_EQ(spelled.words[2], "ˈæpəl");
}

TEST(GivenPhonemes, AreNotConfusedWithTextThatResemblesTheirStandIn) {
  Passage passage = passage_of("Azlom likes Xq, please.");
  passage.words[2].phonemes = U"ˈæpəlz";
  EXPECT_EQ(spell(passage).all, "ˈæzləm lˈaɪks ˈæpəlz, plˈiːz.");
}

TEST(GivenPhonemes, NeedNoEspeakByThemselves) {
  Passage passage = passage_of("Xq, Zz.");
  passage.words[0].phonemes = U"hˈaɪ";
  passage.words[1].phonemes = U"ðˈɛɹ";
  EXPECT_EQ(spell(passage, "no such language").all, "hˈaɪ, ðˈɛɹ.");
}

// Each id lasts kHop samples, of a thousandth of its symbol's code point.
std::shared_ptr<SpeechEngine> engine_at(int rate, Quality quality = Quality::kBalanced) {
  using test::input, test::kFloat, test::kInt64, test::node;
  const std::string bytes = test::model(
      input("input", kInt64, {1, "ids"}) + input("input_lengths", kInt64, {1}) +
      input("scales", kFloat, {3}) + test::initializer(test::int64_tensor("axis", {1})) +
      test::initializer(test::tensor("up", kFloat, {1, 1, kHop}) +
                        test::bytes_field(9, test::bytes_of(std::vector<float>(kHop, 0.001F)))) +
      node("Cast", {"input"}, {"ids"}, test::int_attribute("to", kFloat)) +
      node("Sign", {"ids"}, {"durations"}) + node("ReduceMax", {"durations"}, {"one"}) +
      node("Mul", {"ids", "one"}, {"levels"}) + node("Unsqueeze", {"levels", "axis"}, {"frames"}) +
      node("ConvTranspose", {"frames", "up"}, {"audio"}, test::ints_attribute("strides", {kHop})) +
      test::output("audio") + test::output("durations"));
  std::string config = R"({"phoneme_type": "text", "audio": {"sample_rate": )" +
                       std::to_string(rate) + R"(}, "phoneme_id_map": {"_": [1])";
  for (const char symbol : std::string("^$ .,abcdefghijklmnopqrstuvwxyz")) {
    config += std::string(", \"") + symbol + "\": [" + std::to_string(symbol) + "]";
  }
  return std::make_shared<SpeechEngine>(
      Voice::from_memory(std::as_bytes(std::span(bytes)), config + "}}"),
      SpeechEngine::Options{.quality = quality});
}

struct Heard {
  std::vector<float> samples;
  std::vector<Timing> timings;
  std::vector<int64_t> sentence_ends;

  // Read from raw samples.
  std::string symbols_during(const Timing& timing) const {
    std::string symbols;
    for (int64_t at = timing.start; at < timing.end; at += kHop) {
      const auto symbol = static_cast<char>(std::lround(samples.at(at) * 1000));
      if (symbol > 1) symbols += symbol == ' ' ? '_' : symbol;
    }
    return symbols;
  }
};

Heard narrate(const std::shared_ptr<SpeechEngine>& engine, const std::vector<Passage>& passages,
              const Narrator::Options& options) {
  Heard heard;
  const Narrator::Listener listener = {
      [&](std::span<const float> more) {
        heard.samples.insert(heard.samples.end(), more.begin(), more.end());
      },
      [&](const Timing& timing) {
        EXPECT_GE(timing.start, std::ssize(heard.samples)) << timing.text << " comes too late";
        heard.timings.push_back(timing);
      },
      [&] { heard.sentence_ends.push_back(std::ssize(heard.samples)); }};
  Narrator narrator(engine, options);
  for (const Passage& passage : passages) narrator.speak(passage, listener);
  narrator.end_text(listener);
  EXPECT_TRUE(std::ranges::is_sorted(heard.timings, {}, &Timing::start));
  return heard;
}

const Narrator::Options kTimed = {.timings = {.words = true, .marks = true}, .is_raw = true};

// Of an utterance.
int64_t length_of(std::string_view symbols) { return kHop * (2 * std::ssize(symbols) + 3); }

TEST(Narrator, TimesEachWordHoweverItsSentenceIsCut) {
  std::string text;
  for (size_t word = 0; word < 90; ++word) {
    text += std::string(1 + word % 7, static_cast<char>('a' + word % 26));
    text += word % 11 == 10 ? ", " : word % 4 == 0 ? " " : "_";
  }
  const std::vector<Passage> passages = {passage_of(text + "on", false), passage_of("and on."),
                                         passage_of(std::string(700, 'z') + " end")};
  for (const Quality quality : {Quality::kFast, Quality::kBalanced}) {
    const auto engine = engine_at(1000, quality);
    Narrator::Options options = kTimed;
    options.chunking = Chunking();
    const Heard heard = narrate(engine, passages, options);
    EXPECT_EQ(heard.samples, narrate(engine, passages, {.is_raw = true}).samples);
    Strings expected;
    for (const Passage& passage : passages) {
      for (const Word& word : passage.words) expected.push_back(word.written);
    }
    Strings covered;
    for (const Timing& timing : heard.timings) {
      covered.push_back(heard.symbols_during(timing));
      std::erase_if(covered.back(), [](char c) { return c == '^' || c == '$'; });
    }
    EXPECT_EQ(covered, expected);
    EXPECT_EQ(std::ranges::count(heard.timings, true, &Timing::ends_sentence), 2);
  }
}

TEST(Narrator, PutsPausesAndMarksWhereTheyWereWritten) {
  std::vector<Passage> passages = {passage_of("ab cd", false), passage_of("ef ' g."),
                                   passage_of("h"), passage_of("")};
  passages[0].pause_before = 0.5;
  passages[0].marks = {{"inside", 1}, {"before", 2}};
  passages[1].pause_before = 0.0304;
  passages[1].marks = {{"after", 0}};
  passages[2].pause_before = 0;
  passages[3].pause_before = 1;
  passages[3].marks = {{"last", 0}};
  const Heard heard = narrate(engine_at(1000), passages, kTimed);
  const int64_t second = 500 + length_of("ab cd ") + 30;
  const int64_t third = second + length_of("ef  g.");
  const int64_t total = third + length_of("h") + 1000;
  std::vector<std::tuple<std::string, int64_t, int64_t>> times;
  for (const Timing& timing : heard.timings)
    times.emplace_back(timing.text, timing.start, timing.end);
  EXPECT_EQ(times, (decltype(times){{"ab", 520, 560},
                                    {"inside", 580, 580},
                                    {"cd", 580, 620},
                                    {"before", 620, 620},
                                    {"after", second + 20, second + 20},
                                    {"ef", second + 20, second + 60},
                                    {"'", second + 60, second + 60},
                                    {"g", second + 100, second + 120},
                                    {"h", third + 20, third + 40},
                                    {"last", total, total}}));
  EXPECT_EQ(std::ssize(heard.samples), total);
  EXPECT_THAT(heard.sentence_ends, ElementsAre(third, total - 1000));
}

TEST(Narrator, ChangesVolumeInsideASentenceWithNoGap) {
  std::vector<Passage> passages = {passage_of("a", false), passage_of("a"), passage_of("a")};
  passages[1].delivery.volume = 0.5;
  const Heard heard = narrate(engine_at(1000), passages, {.timings = {.words = true}});
  EXPECT_EQ(std::ssize(heard.samples), length_of("a ") + length_of("a") + 200 + length_of("a"));
  const auto level = [&](size_t word) { return heard.samples[heard.timings[word].start]; };
  EXPECT_FLOAT_EQ(level(0), 0.097F * 1.3F);
  EXPECT_FLOAT_EQ(level(1), level(0) / 2);
  EXPECT_FLOAT_EQ(level(2), level(0));
}

TEST(Narrator, ResamplesAnotherVoiceAndRefusesOneThatIsNotOffered) {
  std::vector<Passage> passages = {passage_of("ab"), passage_of("cd"), passage_of("ef"),
                                   passage_of("gh")};
  passages[1].delivery.voice = passages[3].delivery.voice = "other";
  EXPECT_CONTAINS(test::error_of([&] { narrate(engine_at(8000), passages, kTimed); }),
                  "'other', which is not offered");
  Strings asked;
  Narrator::Options options = kTimed;
  options.speech.sentence_silence = 0;
  options.voices = [&](const std::string& name) {
    asked.push_back(name);
    return engine_at(4000);
  };
  const Heard heard = narrate(engine_at(8000), passages, options);
  EXPECT_THAT(asked, ElementsAre("other"));
  EXPECT_EQ(std::ssize(heard.samples), 6 * length_of("ab"));
  EXPECT_EQ(heard.timings[1].start, length_of("ab") + 4 * kHop);
  EXPECT_NEAR(heard.samples[heard.timings[1].start + kHop], 0.099, 0.01);
  EXPECT_EQ(heard.symbols_during(heard.timings[2]), "ef");
}

TEST(Narrator, StaysCancelledInAnyVoiceUntilItIsResumed) {
  Narrator narrator(engine_at(1000), {.voices = [&](const std::string&) {
                      narrator.cancel();
                      return engine_at(1000);
                    }});
  const Narrator::Listener listener = {[](std::span<const float>) {}};
  Passage other = passage_of("ab");
  other.delivery.voice = "other";
  EXPECT_THROW(narrator.speak(other, listener), Cancelled);
  EXPECT_THROW(narrator.speak(passage_of("ab"), listener), Cancelled);
  narrator.resume();
  narrator.begin_text();
  narrator.speak(other, listener);
  EXPECT_EQ(narrator.samples(), length_of("ab"));
}

}  // namespace
}  // namespace linnet
