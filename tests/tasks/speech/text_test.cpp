#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "base/unicode.h"
#include "support/scratch_folder.h"
#include "tasks/speech/text_reader.h"

namespace linnet {
namespace {

using namespace std::string_literals;
using Texts = std::vector<std::string>;

// A passage that does not end its sentence gets a "+".
Texts drain(TextSplitter& splitter) {
  Texts texts;
  while (const auto passage = splitter.next()) {
    texts.push_back(to_utf8(passage->text) + (passage->ends_sentence ? "" : "+"));
  }
  return texts;
}

Texts split_in_steps(std::string_view bytes, size_t step) {
  TextDecoder decoder;
  TextSplitter splitter;
  for (size_t i = 0; i < bytes.size(); i += step)
    splitter.add(decoder.decode(bytes.substr(i, step)));
  splitter.add(decoder.finish());
  splitter.finish();
  return drain(splitter);
}

// Also checks that it does not matter how the bytes arrive.
Texts split(const std::string& bytes) {
  Texts whole = split_in_steps(bytes, bytes.size() + 1);
  for (const size_t step : {1, 2, 3, 7}) EXPECT_EQ(split_in_steps(bytes, step), whole);
  return whole;
}

TEST(Text, EncodingsGiveTheSameText) {
  const Texts expected = {"Né 𠀀"};
  EXPECT_EQ(split("Né 𠀀"), expected);
  EXPECT_EQ(split("\xEF\xBB\xBFNé 𠀀"), expected);
  EXPECT_EQ(split("Ne\u0301 𠀀"), expected);
  const std::string little = "N\0\xE9\0 \0\x40\xD8\x00\xDC"s;
  const std::string big = "\0N\0\xE9\0 \xD8\x40\xDC\x00"s;
  for (const std::string& bytes : {little, big, "\xFF\xFE" + little, "\xFE\xFF" + big}) {
    EXPECT_EQ(split(bytes), expected);
  }
  EXPECT_EQ(split("a"), Texts{"a"});
}

TEST(Text, InvalidBytesAreNamed) {
  EXPECT_TRUE(fails_saying("line 2 is not valid UTF-8", [] { split("ok\ncaf\xE9 noir"); }));
  for (const char* bytes :
       {"cut \xE2\x82", "\xC0\xAF", "\xED\xA0\x80", "\xF8\x88\x80\x80", "\xFF"}) {
    EXPECT_TRUE(fails_saying("not valid UTF-8", [&] { split(bytes); }));
  }
  for (const std::string& units : {"a\0b"s, "a\0\x00\xDC"s, "\x00\xD8x\0"s, "a\0\x00\xD8"s}) {
    EXPECT_TRUE(fails_saying("not valid UTF-16", [&] { split("\xFF\xFE" + units); }));
  }
  EXPECT_TRUE(fails_saying("UTF-32", [] { split("\xFF\xFE\0\0a\0\0\0"s); }));
}

TEST(Text, TypographyAndControlCharactersBecomePlain) {
  EXPECT_EQ(split("“It’s\u00A0a\tsyl\u00ADlable”"), Texts{"\"It's a syllable\""});
  EXPECT_EQ(split("one\0two\x01Vthree"s), Texts{"one two Vthree"});
  EXPECT_EQ(split("\x1B[1;32mgreen\x1B[0m \x1B[?25ltext"), Texts{"green text"});
  const std::string address = "https://example.com/a/very/long/path/that/goes/on/and/on/and/on";
  EXPECT_EQ(split(address), Texts{address});
  EXPECT_EQ(split("<b> & [[x]] --help"), Texts{"<b> & [[x]] --help"});
}

TEST(Text, OnlyBlankLinesEndAParagraph) {
  for (const std::string end : {"\n", "\r\n", "\r"}) {
    EXPECT_EQ(split("Title" + end + " " + end + "wrapped" + end + "line" + end),
              (Texts{"Title", "wrapped line"}));
  }
}

TEST(Text, CutsAtPlainSentenceEndsOnly) {
  EXPECT_EQ(split("One. Two? \"Go!\" Now"), (Texts{"One.", "Two?", "\"Go!\"", "Now"}));
  EXPECT_EQ(split("e.g. this, 3. Mai, XIV. Band"), Texts{"e.g. this, 3. Mai, XIV. Band"});
  EXPECT_EQ(split("你好。再见"), (Texts{"你好。", "再见"}));
}

TEST(Text, WordlessTextMakesNoPassage) {
  for (const char* text : {"", " \n\t", "?!...", "😀", "\xFF\xFE"}) EXPECT_EQ(split(text), Texts{});
  EXPECT_EQ(split("a\n\n* * *\n\nb"), (Texts{"a", "b"}));
}

TEST(Text, LongTextIsCutBetweenWordsAndNothingIsLost) {
  std::string text = "word0";
  for (int i = 1; i < 5000; ++i) text += " word" + std::to_string(i);
  std::string joined;
  for (std::string passage : split(text)) {
    EXPECT_LE(passage.size(), TextSplitter::kMaxPassage + TextSplitter::kMaxRun);
    std::ranges::replace(passage, '+', ' ');
    joined += passage;
  }
  EXPECT_EQ(joined, text);
}

TEST(Text, AnEndlessWordIsCutToo) {
  for (const char32_t c : {U'x', U'好', U'\u0301'}) {
    for (const std::string& passage : split("a" + to_utf8(std::u32string(5000, c)))) {
      EXPECT_LE(from_utf8(passage).size(), 5 * TextSplitter::kMaxPassage);
    }
  }
}

TEST(Text, APauseEndsALineOrSentenceButNotAWord) {
  const auto after_pause = [](std::u32string_view text) {
    TextSplitter splitter;
    splitter.add(text);
    splitter.pause();
    return drain(splitter);
  };
  EXPECT_EQ(after_pause(U"a line\n"), Texts{"a line"});
  EXPECT_EQ(after_pause(U"A sentence. "), Texts{"A sentence."});
  EXPECT_EQ(after_pause(U"half a "), Texts{});
  EXPECT_EQ(after_pause(U"see example."), Texts{});
}

TEST(TextReader, ReadsFilesAndNamesThemInErrors) {
  const ScratchFolder folder;
  const std::string spaces(40000, ' ');
  TextReader reader = TextReader::from_file(folder.write("a", spaces + "Hi"));
  EXPECT_EQ(to_utf8(reader.next().value().text), "Hi");
  EXPECT_TRUE(reader.at_end());
  EXPECT_TRUE(fails_saying("absent", [&] { TextReader::from_file(folder / "absent"); }));
  EXPECT_TRUE(fails_saying("is a folder", [&] { TextReader::from_file(folder.path()); }));
  EXPECT_TRUE(fails_saying("latin: line 1",
                           [&] { TextReader::from_file(folder.write("latin", "\xE9  ")).next(); }));
}

}  // namespace
}  // namespace linnet
