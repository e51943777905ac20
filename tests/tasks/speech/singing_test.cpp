// tests/e2e/test_sing.py measures the sound.
#include <gtest/gtest.h>

#include <cmath>

#include "base/unicode.h"
#include "tasks/speech/song/melody.h"
#include "tasks/speech/song/syllables.h"

namespace linnet {
namespace {

// As "tw[ˈɪ]ŋ-k[ə]l".
std::string shown(const std::vector<SyllableSounds>& syllables) {
  std::u32string text;
  for (const auto& [onset, nucleus, coda] : syllables) {
    text += (text.empty() ? U"" : U"-") + onset + U'[' + nucleus + U']' + coda;
  }
  return to_utf8(text);
}

TEST(Syllables, AreThoseOfADictionary) {
  EXPECT_EQ(shown(syllables_of(U"twˈɪŋkəl, ")), "tw[ˈɪ]ŋ-k[ə]l");
  EXPECT_EQ(shown(syllables_of(U"ɐmˈeɪzɪŋ")), "[ɐ]-m[ˈeɪ]-z[ɪ]ŋ");
  EXPECT_EQ(shown(syllables_of(U"ɐmˈAzɪŋ")), "[ɐ]-m[ˈA]-z[ɪ]ŋ");
  EXPECT_EQ(shown(syllables_of(U"sˈiːkɹət")), "s[ˈiː]-kɹ[ə]t");
  EXPECT_EQ(shown(syllables_of(U"kɹiːˈeɪt")), "kɹ[iː]-[ˈeɪ]t");
  EXPECT_EQ(shown(syllables_of(U"bˈʌʔn\u0329")), "b[ˈʌ]-ʔ[n\u0329]");
  EXPECT_EQ(shown(syllables_of(U"hm")), "h[m]");
  EXPECT_EQ(shown(syllables_of(U" ,")), "");
}

TEST(Syllables, BendToTheNotes) {
  EXPECT_EQ(shown(syllables_of(U"hˈɛvən", 1, U"heav'n")), "h[ˈɛ]vən");
  EXPECT_EQ(shown(syllables_of(U"fˈaɪɚ", 1, U"fire")), "f[ˈaɪ]ɚ");
  EXPECT_EQ(shown(syllables_of(U"ðɪ ˈiːvnɪŋ", 2, U"the evening")), "ðɪ [ˈiː]v-n[ɪ]ŋ");
  EXPECT_EQ(shown(syllables_of(U"ˈɛvɹi", 3, U"every")), "[ˈɛ]-v[ə]-ɹ[i]");
  EXPECT_EQ(shown(syllables_of(U"blˈɛst", 2, U"blessed")), "bl[ˈɛ]-s[ə]d");
  EXPECT_EQ(shown(syllables_of(U"kɹˈuːl", 2, U"cruel")), "kɹ[ˈuː]-[ə]l");
  EXPECT_EQ(shown(syllables_of(U"ɹˈɪəl", 2, U"real")), "ɹ[ˈɪ]-[ə]l");
  EXPECT_EQ(shown(syllables_of(U"tˈabl", 2, U"table", /*is_french=*/true)), "t[ˈa]-bl[ə]");
  EXPECT_EQ(shown(syllables_of(U"stˈɑː", 3, U"star")), "st[ˈɑː]");
}

double cents_at(const Melody& melody, double seconds) {
  return 1200 * std::log2(melody.pitch_at(seconds) / 440);
}

TEST(Melody, HasNoJumpWhateverTheStyle) {
  const std::vector<Note> notes = {
      {0, 1, 69}, {1, 1.1, 81}, {1.1, 2, 57}, {2.01, 3, 60}, {4, 6, 69}};
  for (const double glide : {0.02, 0.07, 1.0}) {
    const Melody melody(notes, {.vibrato = 200, .vibrato_rate = 12, .glide = glide});
    for (int step = -1000; step < 61'000; ++step) {
      ASSERT_NEAR(cents_at(melody, step * 1e-4), cents_at(melody, (step + 1) * 1e-4), 20) << step;
    }
  }
}

TEST(Melody, IsInTuneOnItsBeatsAndSilentInRests) {
  const std::vector<Note> notes = {{0, 1, 69}, {1, 2, 71}, {3, 4, 57}};
  const Melody melody(notes, {});
  EXPECT_NEAR(cents_at(melody, -0.1), 0, 1e-6);
  EXPECT_NEAR(cents_at(melody, 1), 200, 20);
  EXPECT_NEAR(cents_at(melody, 2.7), -1200, 1e-6);
  EXPECT_EQ(melody.sounding_at(1), 1);
  EXPECT_EQ(melody.sounding_at(2.5), 0);
  EXPECT_NEAR(cents_at(Melody(notes, {.vibrato = 0, .glide = 0}), 1), 200, 1e-6);
}

}  // namespace
}  // namespace linnet
