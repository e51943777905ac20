// The interface, and damaged files. tests/e2e/test_tokenizers.py compares with the reference.
#include "text/tokenizer.h"

#include <gtest/gtest.h>

#include <array>
#include <string>
#include <thread>
#include <vector>

#include "support/scratch_folder.h"

namespace linnet {
namespace {

using Ids = std::vector<int32_t>;

// é is the bytes C3 A9, which are spelled Ã and ©.
constexpr const char* kByteLevel = R"({
  "added_tokens": [{"content": "<s>", "special": true}],
  "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
  "post_processor": {"type": "BertProcessing", "cls": ["<s>", 6], "sep": ["a", 0]},
  "decoder": {"type": "ByteLevel"},
  "model": {"vocab": {"a": 0, "b": 1, "ab": 2, "Ġ": 3, "Ã": 4, "©": 5}, "merges": [["a", "b"]]}})";

std::shared_ptr<const Tokenizer> load(const std::string& text,
                                      const std::string& name = "tokenizer.json") {
  const ScratchFolder folder;
  folder.write(name, text);
  return Tokenizer::load(folder.path());
}

std::string with_part(const std::string& part) {
  return "{" + part + R"(, "model": {"vocab": {"a": 0}, "merges": []}})";
}

TEST(Tokenizer, LooksUpTokens) {
  const auto tokenizer = load(kByteLevel);
  EXPECT_EQ(tokenizer->size(), 7);
  EXPECT_EQ(tokenizer->id_of("ab"), 2);
  EXPECT_EQ(tokenizer->id_of("<s>"), 6);
  EXPECT_EQ(tokenizer->id_of("ba"), std::nullopt);
  EXPECT_EQ(tokenizer->token_of(3), "Ġ");
  EXPECT_EQ(tokenizer->token_of(7), std::nullopt);
}

TEST(Tokenizer, AWrittenSpecialTokenIsNotAddedAgain) {
  EXPECT_EQ(load(kByteLevel)->encode("<s>ab", /*add_special=*/false), (Ids{6, 2}));
}

TEST(Tokenizer, ServesSeveralThreads) {
  const auto tokenizer = load(kByteLevel);
  std::array<Ids, 4> results;
  std::vector<std::jthread> threads;
  for (Ids& ids : results) threads.emplace_back([&] { ids = tokenizer->encode("ab é ab"); });
  threads.clear();
  for (const Ids& ids : results) EXPECT_EQ(ids, (Ids{6, 2, 3, 4, 5, 3, 2, 0}));
}

TEST(Tokenizer, RefusesTextThatIsNotUtf8) {
  const auto tokenizer = load(kByteLevel);
  for (const char* text : {"a\xC3", "a\x80", "a\xC0\x80", "a\xED\xA0\x80", "a\xF4\x90\x80\x80"}) {
    EXPECT_TRUE(fails_saying("byte 2 of the text", [&] { tokenizer->encode(text); }));
  }
}

TEST(Tokenizer, StopsAPatternThatRunsAway) {
  const auto tokenizer =
      load(with_part(R"("pre_tokenizer": {"type": "Split", "pattern": {"Regex": "(a+)+$"}})"));
  EXPECT_TRUE(fails_saying("(a+)+$", [&] { tokenizer->encode(std::string(60, 'a') + "b"); }));
}

TEST(TokenDecoder, GivesOnlyWholeCharacters) {
  TokenDecoder stream(load(kByteLevel));
  EXPECT_EQ(stream.push(2), "ab");
  EXPECT_EQ(stream.push(4), "");
  for (const int32_t silent : {6, 7, -1, INT32_MAX}) EXPECT_EQ(stream.push(silent), "");
  EXPECT_EQ(stream.push(5), "é");
  EXPECT_EQ(stream.push(4), "");
  EXPECT_EQ(stream.finish(), "\uFFFD");
  EXPECT_EQ(stream.push(5), "\uFFFD");
}

TEST(TokenDecoder, StreamsThroughLlamasSteps) {
  TokenDecoder stream(load(R"({
    "added_tokens": [{"content": "</s>", "special": true, "normalized": true}],
    "normalizer": {"type": "Prepend", "prepend": "▁"},
    "decoder": {"type": "Sequence", "decoders": [
      {"type": "Replace", "pattern": {"String": "▁"}, "content": " "}, {"type": "ByteFallback"},
      {"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 1, "stop": 0}]},
    "model": {"vocab": {"▁a": 0, "<0xC3>": 1, "<0xA9>": 2}, "merges": []}})"));
  EXPECT_EQ(stream.push(0), "a");
  for (const int32_t silent : {1, 2, 3}) EXPECT_EQ(stream.push(silent), "");
  EXPECT_EQ(stream.push(0), "é a");
  EXPECT_EQ(stream.finish(), "");
  EXPECT_EQ(stream.push(0), "a");
}

TEST(Tokenizer, NamesWhatIsWrongWithAFile) {
  const std::vector<std::array<std::string, 2>> cases = {
      {"", "tokenizer.json: the file is empty"},
      {"<!DOCTYPE html>", "is a web page"},
      {"version https://git-lfs.github.com/spec/v1", "is a Git LFS pointer"},
      {"{\n\"a\": [1 2], \"model\": {}}", "line 2 is not valid JSON"},
      {std::string(kByteLevel).substr(0, 100), "cut off"},
      {"[]", "a value of the wrong kind"},
      {"{}", "no model in it"},
      {R"({"model": {"type": "Novel"}})", "the model 'Novel' is not supported"},
      {R"({"model": {"vocab": {}}})", "the vocabulary is empty"},
      {R"({"model": {"vocab": {"a": -1}}})", "the id of 'a' must be from 0"},
      {R"({"model": {"vocab": {"a": "0"}}})", "the id of 'a' must be a whole number"},
      {R"({"model": {"vocab": {"a": 0, "b": 0}}})", "both have the id 0"},
      {R"({"model": {"vocab": {"a": 0}, "merges": ["a a"]}})", "merge 1 needs the token 'aa'"},
      {R"({"model": {"vocab": {"a": 0}, "merges": ["a"]}})", "merge 1 must be two tokens"},
      {R"({"model": {"vocab": [["a"]]}})", "a token and its score"},
      {R"({"model": {"vocab": [["a", 0]], "unk_id": 1}})", "model.unk_id must be"},
      {with_part(R"("normalizer": {"type": "Novel"})"), "tokenizer.json: the normalizer 'Novel'"},
      {with_part(R"("pre_tokenizer": {"type": "Novel"})"), "the pre-tokenizer 'Novel'"},
      {with_part(R"("post_processor": {"type": "Novel"})"), "the post-processor 'Novel'"},
      {with_part(R"("decoder": {"type": "Novel"})"), "the decoder 'Novel'"},
      {with_part(R"("normalizer": {"type": "Precompiled", "precompiled_charsmap": "/////w=="})"),
       "precompiled_charsmap is damaged"},
      {with_part(R"("pre_tokenizer": {"type": "Split", "pattern": {"Regex": "[a"}})"),
       "the pattern [a is wrong"},
  };
  for (const auto& wrong : cases) {
    EXPECT_TRUE(fails_saying(wrong[1], [&] { load(wrong[0]); })) << wrong[0];
  }
  EXPECT_TRUE(fails_saying("merges.txt", [] { load(R"({"a": 0})", "vocab.json"); }));
  EXPECT_TRUE(fails_saying("vocab.txt, line 2", [] { load("a\n\xFF\n", "vocab.txt"); }));
  EXPECT_TRUE(fails_saying("'[CLS]' is not in", [] { load("a\n", "vocab.txt"); }));
  EXPECT_TRUE(fails_saying("cut off", [] { load({"\2\0\0\0\1\0\0\0a", 9}, "vocab.bin"); }));
  EXPECT_TRUE(fails_saying("SentencePiece", [] { load("", "tokenizer.model"); }));
  EXPECT_TRUE(fails_saying("holds no tokenizer", [] { load("", "README.md"); }));
}

TEST(Tokenizer, AFileCutAnywhereIsRefused) {
  const std::string whole = kByteLevel;
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_TRUE(fails_saying("tokenizer.json", [&] { load(whole.substr(0, size)); })) << size;
  }
}

}  // namespace
}  // namespace linnet
