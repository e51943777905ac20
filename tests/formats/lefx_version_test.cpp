#include <gtest/gtest.h>

#include "base/error.h"
#include "formats/lefx/version.h"

namespace linnet::lefx {
namespace {

struct Case {
  const char* range;
  std::vector<const char*> inside;
  std::vector<const char*> outside;
};

// The meanings are those of npm's semver.
TEST(VersionRange, HoldsWhatItsGrammarSays) {
  const std::vector<Case> cases = {
      {"*", {"0", "4000000000.1"}, {}},
      {"1.2.3", {"1.2.3"}, {"1.2.2", "1.2.4"}},
      {"=1.2", {"1.2", "1.2.9"}, {"1.1.9", "1.3"}},
      {"1.x", {"1", "1.99"}, {"0.9", "2"}},
      {">=1.2 <2", {"1.2", "1.10"}, {"1.1.9", "2.0"}},
      {">= 1.2, <= 1.4", {"1.4.7"}, {"1.5"}},
      {">1.2", {"1.3"}, {"1.2.9"}},
      {"^1.2.3", {"1.2.3", "1.9"}, {"1.2.2", "2"}},
      {"^0.2.3", {"0.2.9"}, {"0.3"}},
      {"^0.0.3", {"0.0.3"}, {"0.0.4"}},
      {"^0", {"0.9"}, {"1"}},
      {"~1.2.3", {"1.2.9"}, {"1.3"}},
      {"~1", {"1.9"}, {"2"}},
      {"1 || >=3.1", {"1.5", "3.1"}, {"2", "3"}},
  };
  for (const Case& one : cases) {
    const VersionRange range(one.range);
    for (const char* text : one.inside)
      EXPECT_TRUE(range.contains(Version::parse(text))) << one.range;
    for (const char* text : one.outside)
      EXPECT_FALSE(range.contains(Version::parse(text))) << one.range;
  }
}

TEST(VersionRange, RefusesWhatIsNotOne) {
  for (const char* text : {"", "one", "1.", "1.2.3.4", "x.1", "=>1", "1 ||", ">=", "1,", "-1"}) {
    EXPECT_THROW(VersionRange{text}, Error) << text;
  }
  for (const char* text : {"", "1.x", "1.0-beta", "99999999999"}) {
    EXPECT_THROW(Version::parse(text), Error) << text;
  }
}

}  // namespace
}  // namespace linnet::lefx
