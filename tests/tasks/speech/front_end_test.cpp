#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <random>
#include <vector>

#include "base/unicode.h"
#include "support/scratch_folder.h"
#include "tasks/speech/lexicon.h"
#include "tasks/speech/text_splitter.h"

namespace linnet {
namespace {

using Passages = std::vector<Passage>;
using Texts = std::vector<std::string>;

Passages drain(TextSplitter& splitter) {
  Passages passages;
  while (splitter.has_next()) passages.push_back(*splitter.next());
  return passages;
}

Passages read(std::u32string_view text, const TextOptions& options, size_t step = SIZE_MAX / 2) {
  TextSplitter splitter(options);
  for (size_t i = 0; i < text.size(); i += step) splitter.add(text.substr(i, step));
  splitter.finish();
  return drain(splitter);
}

// " + " stands for a cut inside a sentence.
std::string joined(const Passages& passages) {
  std::string text;
  for (const Passage& passage : passages) {
    text += to_utf8(passage.text);
    if (&passage != &passages.back()) text += passage.ends_sentence ? " | " : " + ";
  }
  return text;
}

std::string said(std::string_view text, std::string_view lexicon = "") {
  const auto entries = std::make_shared<Lexicon>(Lexicon::parse(lexicon));
  return joined(read(from_utf8(text), {.language = "en-us", .lexicon = entries}));
}

// Each word as "written=said@the source that it points at".
Texts words_of(std::string_view text, const TextOptions& options = {.language = "en"}) {
  Texts words;
  for (const Passage& passage : read(from_utf8(text), options)) {
    for (const Word& word : passage.words) {
      const auto [begin, end] = word.source;
      words.push_back(word.written + '=' +
                      to_utf8(passage.text.substr(word.begin, word.end - word.begin)) + '@' +
                      std::string(text.substr(begin.bytes, end.bytes - begin.bytes)));
    }
  }
  return words;
}

struct Reading {
  std::string language;
  std::u32string text;
  std::string said;
};

std::vector<Reading> readings() {
  std::vector<Reading> all;
  std::ifstream file(LINNET_READINGS);
  std::string language;
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with('@')) language = line.substr(1);
    if (line.starts_with('@') || line.starts_with(';')) continue;
    const size_t arrow = line.find(" ==> ");
    std::u32string text = from_utf8(line.substr(0, arrow));
    std::ranges::replace(text, U'⏎', U'\n');
    all.push_back({language, text, arrow == std::string::npos ? line : line.substr(arrow + 5)});
  }
  return all;
}

TEST(FrontEnd, ReadsTheTable) {
  const std::vector<Reading> all = readings();
  ASSERT_GT(all.size(), 200U);
  for (const auto& [language, text, expected] : all) {
    EXPECT_EQ(joined(read(text, {language})), expected) << to_utf8(text);
  }
}

TEST(FrontEnd, WordsPointAtTheirSource) {
  EXPECT_EQ(words_of("\uFEFF# Cafe\u0301\r\n**$42**, [it’s](x) hy\u00ADphen"),
            (Texts{"Cafe\u0301=Café@Cafe\u0301", "$42=forty-two dollars@$42", "it’s=it's@it’s",
                   "hyphen=hyphen@hy\u00ADphen"}));
  EXPECT_EQ(words_of("😀 Dr. Li: $1.5 million exam-\nple."),
            (Texts{"Dr.=Doctor@Dr.", "Li=Li@Li", "$1.5=one point five@$1.5",
                   "million=million dollars@million", "example=example@exam-\nple"}));
  EXPECT_EQ(words_of("Mon–Fri No.1"),
            (Texts{"Mon=Monday@Mon", "–=to@–", "Fri=Friday@Fri", "No.=number@No.", "1=one@1"}));
  EXPECT_EQ(words_of("həlˈoʊ, wˈɜːld.", {.is_phonemes = true}),
            (Texts{"həlˈoʊ=həlˈoʊ@həlˈoʊ", "wˈɜːld=wˈɜːld@wˈɜːld"}));
  EXPECT_EQ(read(U"(“**Hi**!”)", {}).at(0).words.at(0).punctuated, "(“Hi!”)");
}

TEST(FrontEnd, TheLetterAIsNotTheArticle) {
  const auto letters = [](std::u32string_view text) {
    const Passage passage = read(text, {"en"}).at(0);
    return std::ranges::count(passage.words, U"ˈeɪ", &Word::phonemes);
  };
  EXPECT_EQ(letters(U"Dr. A. Stone got an A in art, so plan A works"), 3);
  EXPECT_EQ(letters(U"A dog is in A Tale of Two Cities: A story"), 0);
}

TEST(FrontEnd, ASentenceGoesOutAsSoonAsItCan) {
  const auto ready = [](std::u32string_view text, bool pauses, bool cuts_clauses = false) {
    TextSplitter splitter({"en", cuts_clauses});
    splitter.add(text);
    if (pauses) splitter.pause();
    return joined(drain(splitter));
  };
  EXPECT_EQ(ready(U"It cost $5. T", false), "It cost five dollars.");
  EXPECT_EQ(ready(U"# Title\n", false), "Title");
  EXPECT_EQ(ready(U"**Done.** ", true), "Done.");
  EXPECT_EQ(ready(U"An open [ one. ", true), "An open [ one.");
  EXPECT_EQ(ready(U"Ask Dr. ", true), "");
  EXPECT_EQ(ready(U"It is 3.", true), "");
  EXPECT_EQ(ready(U"On May 4, 1250, w", false, true), "On May fourth, twelve fifty,");
}

// Pieces of the table's texts, mixed with marks and arbitrary characters.
std::u32string random_text(std::mt19937& random, const std::vector<Reading>& table) {
  constexpr std::u32string_view kMarks = U"  \n\n\r[]()!*_`#|\\-.,:/'\"$0159AI\u0301\u00AD…。ﬁ½";
  std::u32string text;
  for (size_t parts = random() % 30; parts > 0; --parts) {
    const std::u32string& sample = table[random() % table.size()].text;
    const auto any = static_cast<char32_t>(random() % (random() % 2 == 0 ? 0x3000 : 0x110000));
    if (random() % 2 == 0) text += sample.substr(random() % sample.size(), random() % 24);
    if (random() % 8 == 0 && is_code_point(any)) text += any;
    text.append(random() % 200 == 0 ? 1200 : random() % 3, kMarks[random() % kMarks.size()]);
  }
  return text;
}

// Whether `part` is what is left of `whole` when some characters are taken out.
bool is_within(std::u32string_view part, std::u32string_view whole) {
  for (const char32_t c : whole) {
    if (part.starts_with(c)) part.remove_prefix(1);
  }
  return part.empty();
}

void check_words(const Passages& passages, std::u32string_view text) {
  int64_t reached = 0;
  for (const Passage& passage : passages) {
    size_t spoken = 0;
    for (const Word& word : passage.words) {
      ASSERT_TRUE(spoken <= word.begin && word.begin < word.end && word.end <= passage.text.size());
      spoken = word.end;
      const auto [begin, end] = word.source;
      ASSERT_TRUE(reached <= begin.characters && begin.characters < end.characters &&
                  end.characters <= std::ssize(text));
      reached = begin.characters;
      ASSERT_EQ(std::ssize(to_utf8(text.substr(0, begin.characters))), begin.bytes);
      ASSERT_TRUE(is_within(from_utf8(word.written),
                            text.substr(begin.characters, end.characters - begin.characters)))
          << word.written;
    }
  }
}

TEST(FrontEnd, RandomTextKeepsItsPlacesWhereverItIsCut) {
  const std::vector<Reading> table = readings();
  const auto lexicon =
      std::make_shared<Lexicon>(Lexicon::parse("the = thee\nand = /ænd/\nin. = x\nof =\n"));
  std::mt19937 random(5);
  for (int i = 0; i < 1500 && !HasFailure(); ++i) {
    const std::u32string text = random_text(random, table);
    SCOPED_TRACE(to_utf8(text));
    const TextOptions options = {i % 4 == 0 ? "de" : "en", i % 3 == 0,
                                 i % 5 == 0 ? lexicon : nullptr};
    const Passages whole = read(text, options);
    EXPECT_EQ(joined(read(text, options, 1 + random() % 5)), joined(whole));
    EXPECT_TRUE(whole.empty() || whole.back().ends_sentence);
    check_words(whole, text);
  }
}

TEST(FrontEnd, NothingIsHeldWithoutBound) {
  for (const std::u32string_view unit :
       {U"[a ", U"1 ", U"Dr. ", U"a-\n", U"$9,999 ", U"*a* ", U"![a](b) ", U"a[]"}) {
    TextSplitter splitter({"en"});
    for (int i = 0; i < 3000; ++i) splitter.add(unit);
    const Passages passages = drain(splitter);
    EXPECT_GT(passages.size(), 2U) << to_utf8(unit);
    for (const Passage& passage : passages)
      EXPECT_LE(passage.text.size(), 3 * TextSplitter::kMaxPassage);
  }
}

TEST(Lexicon, AcceptsTheUsualForms) {
  for (const char* form :
       {"nginx = engine x", "nginx=engine x", "nginx\tengine x", "nginx engine x",
        "nginx: engine x", "nginx,engine x", "nginx -> engine x", "nginx|engine x",
        "nginx;engine x", "nginx:engine x", "nginx,engine x,,\n,,,", "nginx;engine x;\n;;",
        "\"nginx\" = \"engine x\"", "\uFEFF# words\r\n\r\nnginx = engine x # a server\r\n",
        R"({"nginx": "engine x"})", "// words\n{\"nginx\": \"engine x\"}"}) {
    EXPECT_EQ(said("Use nginx.", form), "Use engine x.") << form;
  }
  for (const char* form : {"La Jolla,la hoya", "La Jolla;la hoya", R"("La Jolla", "la hoya")"}) {
    EXPECT_EQ(said("La Jolla, La Paz", form), "la hoya, La Paz") << form;
  }
  EXPECT_EQ(said("3:16 ok", "3:16 the verse\nok = yes, fine"), "the verse yes, fine");
  for (const char* form :
       {"gif /ɡˈɪf/", "gif = [[ɡˈɪf]]", "gif ɡˈɪf", "gif ɡ ˈɪ f", R"({"gif": "/ɡˈɪf/"})"}) {
    EXPECT_EQ(said("a GIF", form), "a [[ɡˈɪf]]") << form;
  }
}

TEST(Lexicon, TakesIpaAsDictionariesWriteIt) {
  EXPECT_EQ(said("A pecan pie", "pecan = /'pi:.kæn/"), "A [[ˈpiːkæn]] pie");
}

TEST(Lexicon, MatchesWholeWordsAndPhrases) {
  EXPECT_EQ(said("Nginx's (NGINX) nginx-based nginxes", "nginx = web"),
            "web's (web) web based nginxes");
  EXPECT_EQ(said("Polish polish US us", "polish = shine\nPolish = Pole\nUS = states"),
            "Pole shine states us");
  EXPECT_EQ(said("New\nyork, New. York, new", "new york = city\nnew = fresh"),
            "city, fresh. | York, fresh");
  EXPECT_EQ(said("Mon-Fri", "Mon-Fri = weekdays"), "weekdays");
  EXPECT_EQ(
      said("Ask Ing. Novak for 42 (um) C++", "Ing. = engineer\n42 = the answer\num =\nC++ = see"),
      "Ask engineer Novak for the answer see");
  EXPECT_EQ(said("a", "a = first\na = last"), "last");
  Lexicon lexicon = Lexicon::parse("cat = /dɒɡ/");
  lexicon.merge(Lexicon::parse("cat = /kat/"));
  EXPECT_EQ(
      read(U"cat's", {.lexicon = std::make_shared<Lexicon>(lexicon)}).at(0).words.at(0).phonemes,
      U"kats");
}

TEST(Lexicon, ErrorsNameTheFileAndLine) {
  const ScratchFolder folder;
  const auto fails = [&](const char* message, const std::string& bytes) {
    return fails_saying(message, [&] { Lexicon::load(folder.write("words", bytes)); });
  };
  EXPECT_TRUE(fails("words, line 2: the word has no pronunciation", "a = b\r\nlonely\n"));
  EXPECT_TRUE(fails("line 1: the phonemes are not closed", "a = /b"));
  EXPECT_TRUE(fails("line 1: there are more than two columns", "a\tb\ta note"));
  EXPECT_TRUE(fails("line 1: it is unclear where", "La Jolla, la hoya"));
  EXPECT_TRUE(fails("1 to 8 words", "a b c d e f g h i = x"));
  EXPECT_TRUE(fails("words: line 1 is not valid UTF-8", "caf\xE9 = x"));
  EXPECT_TRUE(fails("words: line 2", "{\n\"a\" 1}"));
  EXPECT_TRUE(fails("JSON object", "<lexicon/>"));
  EXPECT_TRUE(fails_saying("absent", [&] { Lexicon::load(folder / "absent"); }));
  EXPECT_TRUE(fails_saying("directory", [&] { Lexicon::load(folder.path()); }));
}

TEST(Markup, SaysWhatItIsAskedTo) {
  const auto as = [](SayAs kind, std::u32string_view text, std::string_view format = "") {
    TextSplitter splitter({"en-US"});
    const bool fits = splitter.add_say_as(text, {}, kind, format);
    splitter.finish();
    return (fits ? "" : "?") + joined(drain(splitter));
  };
  EXPECT_EQ(as(SayAs::kCharacters, U"xy-2"), "X Y dash two");
  EXPECT_EQ(as(SayAs::kDigits, U"1968"), "one nine six eight");
  EXPECT_EQ(as(SayAs::kCardinal, U"1968"), "one thousand nine hundred sixty-eight");
  EXPECT_EQ(as(SayAs::kOrdinal, U"XII"), "twelfth");
  EXPECT_EQ(as(SayAs::kDate, U"3/4/2031", "dmy"), "April third, twenty thirty-one");
  EXPECT_EQ(as(SayAs::kDate, U"20310304", "yyyymmdd"), "March fourth, twenty thirty-one");
  EXPECT_EQ(as(SayAs::kDate, U"2031-03", "ym"), "March twenty thirty-one");
  EXPECT_EQ(as(SayAs::kTime, U"2:30 p.m."), "two thirty PM");
  EXPECT_EQ(as(SayAs::kTelephone, U"(555) 01"), "five five five, zero one");
  EXPECT_EQ(as(SayAs::kFraction, U"1+2/11"), "one and two elevenths");
  EXPECT_EQ(as(SayAs::kUnit, U"1 ft"), "one foot");
  EXPECT_EQ(as(SayAs::kCurrency, U"USD 2.05"), "two US dollars and five cents");
  EXPECT_EQ(as(SayAs::kDate, U"5 cats"), "?five cats");
}

TEST(Markup, AnyTextMakesOneWordAtMost) {
  const std::vector<Reading> table = readings();
  std::mt19937 random(6);
  for (int i = 0; i < 1500; ++i) {
    const std::u32string text = random_text(random, table).substr(0, random() % 20);
    TextSplitter splitter({"en"});
    splitter.add_say_as(text, {}, static_cast<SayAs>(i % 10), i % 3 == 0 ? "dmy" : "");
    splitter.finish();
    for (const Passage& passage : drain(splitter))
      EXPECT_EQ(passage.words.size(), 1U) << to_utf8(text);
  }
}

TEST(Markup, CuesCutPassagesButNotSentences) {
  TextSplitter splitter({"en"});
  const auto add = [&](std::u32string_view text) {
    for (const char32_t c : text) splitter.add_literal(c, {});
  };
  add(U"*a* ");
  splitter.add_mark("here", {});
  add(U"5");
  splitter.add_pause(1);
  splitter.add_pause(2);
  splitter.set_delivery({.speed = 2});
  add(U" kg");
  splitter.set_delivery({});
  add(U".");
  splitter.add_pause(4);
  splitter.finish();
  const Passages passages = drain(splitter);
  ASSERT_EQ(joined(passages), "*a* five + kilograms. | ");
  EXPECT_EQ(passages[0].marks.at(0).word, 1U);
  EXPECT_EQ(passages[1].pause_before, 3);
  EXPECT_EQ(passages[1].delivery.speed, 2);
  EXPECT_EQ(passages[2].pause_before, 4);
}

}  // namespace
}  // namespace linnet
