#include <gtest/gtest.h>

#include "base/unicode.h"
#include "support/onnx_writer.h"
#include "support/scratch_folder.h"
#include "tasks/speech/chunking.h"
#include "tasks/speech/speech_engine.h"
#include "tasks/speech/utterance.h"
#include "tasks/speech/voice_config.h"

namespace linnet {
namespace {

using Ids = std::vector<int64_t>;

// `members` are added at the end, where they override.
std::string config_text(const std::string& members = R"("unknown": [])") {
  return R"({"audio": {"sample_rate": 16000}, "espeak": {"voice": "en-us"},
    "phoneme_id_map": {"_": [0], "^": [1], "$": [2], " ": [3], ",": [8], "a": [14], "b": [15],
                       "c": [16, 17], "ab": [161], "abb": [162]}, )" +
         members + "}";
}

VoiceConfig config_with(const std::string& members) {
  return VoiceConfig::parse(config_text(members));
}

std::vector<Utterance> utterances(const VoiceConfig& config, std::u32string_view sentence) {
  UtteranceBuilder builder(config);
  builder.add(sentence);
  builder.end_sentence();
  return builder.take();
}

TEST(Chunks, DoubleUpToTheLongestAndLeaveNoScrap) {
  EXPECT_EQ(chunk_sizes(200, 10, 50), (Ids{10, 20, 40, 50, 50, 30}));
  EXPECT_EQ(chunk_sizes(35, 10, 50), (Ids{10, 25}));
  EXPECT_EQ(chunk_sizes(2, 0, 0), (Ids{1, 1}));
  EXPECT_EQ(chunk_sizes(0, 10, 50), Ids{});
}

TEST(Chunks, ASlowMachineNeedsMoreInHandBeforeItStarts) {
  const Ids rest = {20, 40, 80, 80};
  EXPECT_TRUE(keeps_ahead(rest, 0.5, 10));
  EXPECT_FALSE(keeps_ahead(rest, 0.75, 44));  // the third is ready at 105, and due at 104
  EXPECT_TRUE(keeps_ahead(rest, 0.75, 45));
  EXPECT_TRUE(keeps_ahead({}, 100, 0));
}

TEST(VoiceConfig, HasPipersDefaults) {
  const VoiceConfig config = VoiceConfig::parse("\xEF\xBB\xBF" + config_text());
  EXPECT_EQ(config.sample_rate, 16000);
  EXPECT_EQ(config.phoneme_type, PhonemeType::kEspeak);
  EXPECT_EQ(config.noise_scale, 0.667);
  EXPECT_EQ(config.length_scale, 1);
  EXPECT_EQ(config.noise_w, 0.8);
  EXPECT_EQ(config.speakers, 1);
}

TEST(VoiceConfig, ReadsWhatExportersWrite) {
  EXPECT_EQ(config_with(R"("phoneme_type": "PhonemeType.ESPEAK")").espeak_voice, "en-us");
  EXPECT_EQ(config_with(R"("phoneme_type": "text", "espeak": null)").phoneme_type,
            PhonemeType::kText);
  EXPECT_EQ(config_with(R"("inference": {"length_scale": 2, "noise_w": null})").length_scale, 2);
  EXPECT_EQ(config_with(R"("audio": {"sample_rate": 22050.0})").sample_rate, 22050);
}

TEST(VoiceConfig, NamesWhatIsWrong) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "is empty"},
      {"<!DOCTYPE html>", "web page"},
      {"version https://git-lfs.github.com/spec/v1", "Git LFS pointer"},
      {config_text().substr(0, 60), "cut off"},
      {config_text("oops"), "line 3 is not valid JSON"},
      {std::string(100000, '[') + std::string(100000, ']'), "not a Piper voice's config"},
      {config_text(R"("x": 1e999)"), "too large"},
      {config_text(R"("audio": {})"), "audio.sample_rate is missing"},
      {config_text(R"("audio": {"sample_rate": 0})"), "audio.sample_rate must be"},
      {config_text(R"("audio": 3)"), "audio must be an object"},
      {config_text(R"("espeak": {"voice": "../x"})"), "espeak.voice must be"},
      {config_text(R"("phoneme_type": "pinyin")"), "'pinyin' is not supported"},
      {config_text(R"("phoneme_id_map": {"_": [0], "^": [1]})"), "phoneme_id_map.$ is missing"},
      {config_text(R"("phoneme_id_map": {"_": [-1]})"), "phoneme_id_map._ must be"},
      {config_text(R"("inference": {"length_scale": 0})"), "inference.length_scale must be"},
      {config_text(R"("default_speaker_id": 1)"), "default_speaker_id must be"},
  };
  for (const auto& bad : cases) {
    EXPECT_TRUE(fails_saying(bad.second, [&] { VoiceConfig::parse(bad.first); })) << bad.second;
  }
}

TEST(VoiceConfig, FindsSpeakersByNameThenNumber) {
  const VoiceConfig config =
      config_with(R"("num_speakers": 3, "speaker_id_map": {"anna": 1, "0": 2})");
  EXPECT_EQ(config.find_speaker("anna"), 1);
  EXPECT_EQ(config.find_speaker("0"), 2);
  EXPECT_EQ(config.find_speaker("1"), 1);
  EXPECT_TRUE(fails_saying("did you mean anna?", [&] { config.find_speaker("ana"); }));
  for (const char* speaker : {"3", "-1", "1x", "", "99999999999999999999"}) {
    EXPECT_TRUE(fails_saying("from 0 to 2", [&] { config.find_speaker(speaker); })) << speaker;
  }
}

TEST(SpeechEngine, SharesAModelAndItsRunnersAmongVoices) {
  using test::input, test::kFloat;
  const ScratchFolder folder;
  const std::string model =
      test::model(input("tokens", test::kInt64, {1, "ids"}) + input("style", kFloat, {1, 256}) +
                  input("speed", kFloat, {1}) + test::node("Mul", {"style", "speed"}, {"audio"}) +
                  test::output("audio"));
  folder.write("model.onnx", model);
  const std::string other_model = folder.write("other.onnx", model).string();
  const auto voice = [&](const char* name, const VoiceChoice& choice = {}) {
    return Voice::named(folder.write(name, std::string(1024, '\0')).string(), choice);
  };
  auto first = std::make_shared<SpeechEngine>(voice("af_one.bin"), SpeechEngine::Options());
  const auto second = first->with_voice(voice("bf_two.bin"));
  EXPECT_EQ(second->model(), first->model());
  EXPECT_NE(second->helper(), first->helper());
  const auto third = first->with_voice(voice("am_three.bin", {.model = other_model}));
  EXPECT_NE(third->model(), first->model());
  EXPECT_EQ(third->helper(), first->helper());

  SpeechEngine::Loan loan = first->lend();
  const Runner* runner = loan.runner.get();
  first->take_back(std::move(loan));
  first.reset();
  EXPECT_EQ(second->lend().runner.get(), runner);
}

TEST(Voice, FindsEachFileFromTheOther) {
  const ScratchFolder folder;
  const auto model = folder.write("v.1.onnx", "");
  EXPECT_TRUE(fails_saying("v.1.onnx.json is missing", [&] { Voice::open(model); }));
  for (const char* name : {"v.1.json", "v.1.onnx.json"}) {
    const auto config = folder.write(name, config_text());
    EXPECT_EQ(Voice::open(model).config.sample_rate, 16000);
    EXPECT_EQ(Voice::open(config).model, model);
  }
  const auto lone = folder.write("w.onnx.json", config_text());
  EXPECT_TRUE(fails_saying("its model w.onnx beside", [&] { Voice::open(lone); }));
}

TEST(Utterances, HavePipersIds) {
  const VoiceConfig config = VoiceConfig::parse(config_text());
  EXPECT_EQ(utterances(config, U"ab").at(0).ids, (Ids{1, 0, 14, 0, 15, 0, 2}));
  EXPECT_EQ(utterances(config, U"cZa").at(0).ids, (Ids{1, 0, 16, 17, 0, 14, 0, 2}));
  EXPECT_TRUE(utterances(config, U", ").empty());
}

TEST(Utterances, MergeTheLongestVowelCluster) {
  const VoiceConfig config = config_with(R"("vowel_clusters": [["a", "b"], ["a", "b", "b"]])");
  EXPECT_EQ(utterances(config, U"abbaba").at(0).ids, (Ids{1, 0, 162, 0, 161, 0, 14, 0, 2}));
}

TEST(Utterances, EndWhereASymbolAsksForSilence) {
  const VoiceConfig config = config_with(R"("inference": {"phoneme_silence": {",": 0.5}})");
  const auto pieces = utterances(config, U"a, b");
  ASSERT_EQ(pieces.size(), 2U);
  EXPECT_EQ(pieces[0].ids, (Ids{1, 0, 14, 0, 8, 0, 2}));
  EXPECT_EQ(pieces[0].silence_after, 0.5);
  EXPECT_EQ(pieces[1].ids, (Ids{1, 0, 15, 0, 2}));
  EXPECT_FALSE(pieces[1].starts_sentence);
}

TEST(Utterances, ALongSentenceIsCutAtACommaThenASpaceThenAnywhere) {
  const VoiceConfig config = VoiceConfig::parse(config_text());
  const std::u32string word(120, 'a');
  std::vector<size_t> sizes;
  const auto sentence = word + U", " + word + U" " + word + U" " + std::u32string(350, 'b');
  for (const Utterance& piece : utterances(config, sentence)) {
    EXPECT_EQ(piece.starts_sentence, sizes.empty());
    sizes.push_back(piece.phonemes.size());
  }
  EXPECT_EQ(sizes, (std::vector<size_t>{121, 242, 300, 50}));
}

}  // namespace
}  // namespace linnet
