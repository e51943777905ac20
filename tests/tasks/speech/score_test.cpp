// Note lists and lyrics. tests/e2e/test_scores.py has the files.
#include "tasks/speech/song/score.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <fstream>
#include <iterator>
#include <random>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/muted_log.h"
#include "base/unicode.h"

namespace linnet {
namespace {

using testing::AllOf;
using testing::HasSubstr;

std::string even_notes(int count) {
  std::string notes;
  for (int i = 0; i < count; ++i) notes += "C4:0.01 ";
  return notes;
}

std::vector<size_t> count_syllables(std::span<const std::string> words) {
  std::vector<size_t> counts;
  for (const std::string& word : words) {
    counts.push_back(word == "the evening" ? 3 : word == "twinkle" ? 2 : 1);
  }
  return counts;
}

// Each note's text: after | if it starts a word, after - for a syllable, and _ if it holds one.
std::string underlay(const std::string& lyrics, int notes) {
  Score score = parse_notes(even_notes(notes), {.lyrics = lyrics});
  set_lyrics(score, count_syllables);
  std::string text;
  for (const Note& note : score.notes) text += "|-_"[static_cast<int>(note.role)] + note.text;
  return text + score.lyrics;
}

std::string error_of(const std::string& notes, const ScoreOptions& options = {.lyrics = "la"}) {
  try {
    Score score = parse_notes(notes, options);
    set_lyrics(score, count_syllables);
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::kInvalidArgument);
    return error.what();
  }
  return "no error";
}

TEST(NoteList, NamesPitches) {
  const Score score = parse_notes(
      "C4:1 c#4:1,Bb3:1\r\nF♯4:1 E♭4:1 F##4:1 bb3:1 b3:1 Bbb3:1 Cb4:1 60.5:1", {.lyrics = "la"});
  std::vector<double> pitches;
  for (const Note& note : score.notes) pitches.push_back(note.pitch);
  EXPECT_THAT(pitches, testing::ElementsAre(60, 61, 58, 66, 63, 67, 58, 59, 57, 59, 60.5));
  EXPECT_EQ(pitch_name(60.6), "C#4");
  EXPECT_EQ(pitch_name(-1), "B-2");
}

TEST(NoteList, KeepsRestsAndTiesAtAnyTempo) {
  const Score score = parse_notes("R:1 G4:1/2~ 67:1.5 A4:1 r:4",
                                  {.lyrics = "la la", .transpose = -2, .tempo = 120, .speed = 2});
  ASSERT_EQ(score.notes.size(), 2);
  EXPECT_EQ(score.notes[0].start, 0.25);
  EXPECT_EQ(score.notes[0].end, 0.75);
  EXPECT_EQ(score.notes[0].pitch, 65);
  EXPECT_EQ(score.notes[1].place, "note 4");
  EXPECT_EQ(score.seconds, 2);
}

TEST(NoteList, RefusesWhatIsNoNote) {
  for (const char* item :
       {"C4", "H4:1", "C:1", ":1", "128:1", "C4:0", "C4:-1", "C4:1/0", "C4:nan"}) {
    EXPECT_THAT(error_of(fmt::format("C4:1 {}", item)),
                HasSubstr(fmt::format("note 2, '{}'", item)));
  }
  EXPECT_THAT(error_of("C4:1~ D4:1"), HasSubstr("C4 at note 1 is tied"));
  EXPECT_THAT(error_of("C4:1~"), HasSubstr("C4 at note 1 is tied"));
  EXPECT_THAT(error_of("R:1"), HasSubstr("no notes"));
  EXPECT_THAT(error_of("C4:1e308/1e-9"), HasSubstr("the limit is 3600"));
  EXPECT_THAT(error_of("R:1 C4:1e-300"), HasSubstr("too short"));
  EXPECT_THAT(error_of(even_notes(100'001)), HasSubstr("over 100000 notes"));
}

TEST(ScoreOptions, AreChecked) {
  EXPECT_THAT(error_of("C4:1", {}), HasSubstr("give lyrics"));
  EXPECT_THAT(error_of("C4:1", {.lyrics = " ! "}), HasSubstr("give lyrics"));
  EXPECT_THAT(error_of("C4:1", {.transpose = NAN}), HasSubstr("transposition"));
  EXPECT_THAT(error_of("C4:1", {.tempo = 2}), HasSubstr("give a speed"));
  EXPECT_THAT(error_of("C4:1", {.speed = 0}), HasSubstr("speed"));
  EXPECT_THAT(error_of("C4:1", {.verse = 2}), HasSubstr("no verse 2"));
  EXPECT_THAT(error_of("C4:1", {.part = "2"}), HasSubstr("no part '2'"));
}

TEST(ScoreRange, SuggestsATransposition) {
  EXPECT_THAT(error_of("C4:1 D6:1"), AllOf(HasSubstr("D6 at note 2 is above"),
                                           HasSubstr("C2 to C6"), HasSubstr("transpose by -12 ")));
  EXPECT_THAT(error_of("B1:1 G5:1"), HasSubstr("transpose by 1 "));
  EXPECT_THAT(error_of("C3:1", {.lyrics = "la", .transpose = -13}),
              AllOf(HasSubstr("B1 (C3 transposed)"), HasSubstr("transpose by -12 ")));
  EXPECT_THAT(error_of("B1:1 C6:1"), HasSubstr("no transposition fits"));
}

TEST(Lyrics, DivideAsWritten) {
  for (const char* text :
       {"twin-kle", "twin - kle", "twin- kle", "twin -- kle", "\uFEFFtwin-\r\nkle"}) {
    EXPECT_EQ(underlay(text, 2), "|twin-kle");
  }
  for (const char* text : {"glo-_-_-ri-a", "glo _ _ -ri-a", "glo__ri-a", "glo -- _ _ ri -- a"}) {
    EXPECT_EQ(underlay(text, 5), "|glo__-ri-a");
  }
  EXPECT_EQ(underlay("“ star_ , how—I ♪", 4), "|star,_|how|I");
  EXPECT_EQ(underlay("the~eve-ning di‿a-mor", 4), "|the eve-ning|di a-mor");
  EXPECT_EQ(underlay("[[h ə-l]], it’s [[", 2), "|[[h ə-l]],|it’s");
}

TEST(Lyrics, AreCountedOnlyIfNotesAreLeftOver) {
  EXPECT_EQ(underlay("twinkle twinkle", 2), "|twinkle|twinkle");
  EXPECT_EQ(underlay("twinkle _ lit-tle the~evening", 7), "|twinkle-_|lit-tle|the evening-");
  EXPECT_FALSE(needs_syllable_counter(parse_notes(even_notes(3), {.lyrics = "lit-tle"})));
  EXPECT_TRUE(needs_syllable_counter(parse_notes(even_notes(3), {.lyrics = "little"})));
}

TEST(Lyrics, ThatDoNotFitGiveBothCountsAndThePlace) {
  EXPECT_THAT(error_of("C4:1 D4:1 E4:1", {.lyrics = "lit-tle"}),
              HasSubstr("2 syllables for 3 notes: E4 at note 3, after 'tle',"));
  EXPECT_THAT(error_of("C4:1 D4:1", {.lyrics = "lit-tle star"}),
              HasSubstr("3 syllables for 2 notes: syllable 3, 'star',"));
  EXPECT_THAT(error_of(even_notes(3), {.lyrics = "twinkle twinkle"}),
              HasSubstr("4 syllables (2 by their hyphens) for 3 notes: syllable 4, in 'twinkle'"));
  EXPECT_THAT(error_of("C4:1 D4:1", {.lyrics = "_ la"}), HasSubstr("start with _"));
  EXPECT_THAT(error_of("C4:1", {.lyrics = "caf\xE9"}), HasSubstr("not UTF-8"));
  EXPECT_THAT(error_of("C4:1", {.lyrics = std::string(501, 'a')}), HasSubstr("too long"));
}

void expect_singable(const Score& score) {
  ASSERT_FALSE(score.notes.empty());
  EXPECT_TRUE(!score.lyrics.empty() || score.notes.front().role == Note::Role::kStartsWord);
  double now = 0;
  for (const Note& note : score.notes) {
    ASSERT_TRUE(note.start >= now && note.end > note.start) << note.place;
    ASSERT_TRUE(note.pitch >= Score::kLowestPitch && note.pitch <= Score::kHighestPitch);
    ASSERT_TRUE(is_utf8(note.text));
    now = note.end;
  }
  EXPECT_TRUE(score.seconds >= now && score.seconds <= Score::kMaxSeconds);
}

TEST(ScoreFiles, OnceDamagedAreSingableOrRefused) {
  const MutedLog muted;
  std::mt19937 random(1);
  for (const char* name : {"twinkle.mid", "amazing-grace.musicxml"}) {
    const std::string path = fmt::format("{}/{}", LINNET_SONGS, name);
    expect_singable(read_score(path, {}));
    std::ifstream file(path, std::ios::binary);
    const std::string whole(std::istreambuf_iterator<char>(file), {});
    const bool is_xml = whole.starts_with('<');
    int refused = 0;
    constexpr int kMutants = 500;
    for (int mutant = 0; mutant < kMutants; ++mutant) {
      std::string bytes = whole;
      for (int change = mutant % 3; change >= 0; --change) {
        size_t at = random() % bytes.size();
        // Most other changes to XML would only break its tags.
        if (is_xml) at = std::min(bytes.find_first_of("0123456789", at), bytes.size() - 1);
        bytes[at] = is_xml ? "0123456789-e."[random() % 13] : static_cast<char>(random());
      }
      if (mutant % 10 == 0) bytes.resize(random() % bytes.size());
      try {
        expect_singable(decode_score(std::as_bytes(std::span(bytes)), name, {}));
      } catch (const Error& error) {
        EXPECT_THAT(error.what(), testing::StartsWith(name));
        ++refused;
      }
    }
    EXPECT_TRUE(refused > 0 && refused < kMutants) << refused;
  }
}

}  // namespace
}  // namespace linnet
