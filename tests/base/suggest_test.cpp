#include "base/suggest.h"

#include <gtest/gtest.h>

namespace linnet {
namespace {

using Names = std::vector<std::string>;

TEST(Suggest, CountsEdits) {
  EXPECT_EQ(edit_distance("kitten", "sitting"), 3U);
  EXPECT_EQ(edit_distance("", "abc"), 3U);
  EXPECT_EQ(edit_distance("abc", ""), 3U);
  EXPECT_EQ(edit_distance("speak", "spaek"), 1U);
  EXPECT_EQ(edit_distance("same", "same"), 0U);
}

TEST(Suggest, FindsTyposFragmentsAndOtherCases) {
  const Names voices = {"en_US-amy-low", "en_US-amy-medium", "en_US-john-medium", "de_DE-eva-low"};
  EXPECT_EQ(near_names("en_US-jhon-medium", voices), Names{"en_US-john-medium"});
  EXPECT_EQ(near_names("DE_de-EVA-low", voices), Names{"de_DE-eva-low"});
  EXPECT_EQ(near_names("amy", voices), (Names{"en_US-amy-low", "en_US-amy-medium"}));
  EXPECT_EQ(near_names("amy", voices, 1), Names{"en_US-amy-low"});
  EXPECT_EQ(near_names("unrelated", voices), Names{});
  EXPECT_EQ(near_names("", voices), Names{});
}

TEST(Suggest, AsksAQuestion) {
  EXPECT_EQ(did_you_mean("cat", Names{"bat", "hat", "mat", "dog"}),
            "did you mean bat, hat or mat?");
  EXPECT_EQ(did_you_mean("cat", Names{"bat", "bat"}), "did you mean bat?");
  EXPECT_EQ(did_you_mean("cat", Names{"dog"}), "");
}

}  // namespace
}  // namespace linnet
