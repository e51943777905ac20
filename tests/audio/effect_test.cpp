// tests/e2e/test_extension_effects.py compares each effect with its formula.
#include "audio/effect.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "base/json_field.h"

namespace linnet {
namespace {

TEST(Effect, GivesTheSameBitsHoweverItsInputIsCut) {
  std::mt19937 random(1);
  std::vector<float> input(5000);
  std::ranges::generate(input, [&] { return std::normal_distribution(0.0F, 0.3F)(random); });
  for (const char* step :
       {R"({"type": "gain", "db": 3})", R"({"type": "notch", "frequency": 50})",
        R"({"type": "equalizer", "bands": [{"frequency": 300, "db": 4}]})",
        R"({"type": "compressor"})", R"({"type": "echo", "delay": 0.01})", R"({"type": "reverb"})",
        R"({"type": "distortion"})", R"({"type": "tremolo"})"}) {
    std::vector<float> whole = input;
    make_effect(JsonField::parse(step), 8000)->process(whole);
    std::vector<float> pieces = input;
    const std::unique_ptr<Effect> effect = make_effect(JsonField::parse(step), 8000);
    for (std::span<float> rest = pieces; !rest.empty();) {
      const size_t count = std::min<size_t>(random() % 200, rest.size());
      effect->process(rest.first(count));
      rest = rest.subspan(count);
    }
    EXPECT_NE(whole, input) << step;
    EXPECT_EQ(pieces, whole) << step;
  }
}

}  // namespace
}  // namespace linnet
