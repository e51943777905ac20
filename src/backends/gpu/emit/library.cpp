#include "backends/gpu/emit/library.h"

#include <array>
#include <ranges>

#include "backends/gpu/emit/template.h"

namespace linnet::gpu {
namespace {

struct Function {
  std::string_view name;
  std::string_view definition;
  bool is_for_wgsl_only = false;  // C has its own
};

// Each calls only those before it. Shader compilers may assume that no float is NaN, so the tests
// look at the bits.
constexpr std::array kFunctions = std::to_array<Function>({
    {"infinity", "FUNCTION float infinity() { return from_bits(0x7f800000u); }\n"},
    {"not_a_number", "FUNCTION float not_a_number() { return from_bits(0x7fc00000u); }\n"},
    {"is_nan",
     "FUNCTION bool is_nan(float x) { return (bits_of(x) & 0x7fffffffu) > 0x7f800000u; }\n"},
    {"is_lowest", "FUNCTION bool is_lowest(float x) { return bits_of(x) == 0xff800000u; }\n"},
    {"is_true", "FUNCTION bool is_true(float x) { return (bits_of(x) & 0x7fffffffu) != 0u; }\n"},
    {"truth", "FUNCTION float truth(bool holds) { return pick(0.0f, 1.0f, holds); }\n"},
    {"larger", R"(FUNCTION float larger(float a, float b) {
  return pick(pick(a, b, a < b || is_nan(b)), a, is_nan(a));
}
)"},
    {"smaller", R"(FUNCTION float smaller(float a, float b) {
  return pick(pick(a, b, b < a || is_nan(b)), a, is_nan(a));
}
)"},
    {"larger4", R"(FUNCTION float4 larger4(float4 a, float4 b) {
  return make4(larger(a.x, b.x), larger(a.y, b.y), larger(a.z, b.z), larger(a.w, b.w));
}
)"},
    {"unit_clamp",
     "FUNCTION float unit_clamp(float x) { return smaller(larger(x, 0.0f), 1.0f); }\n"},
    {"component", R"(FUNCTION float component(float4 quad, int index) {
  return pick(pick(quad.x, quad.y, index == 1), pick(quad.z, quad.w, index == 3), index >= 2);
}
)"},
    {"add_dot", R"(FUNCTION float add_dot(float sum, float4 a, float4 b) {
  return fma(a.w, b.w, fma(a.z, b.z, fma(a.y, b.y, fma(a.x, b.x, sum))));
}
)"},
    // To float16 that saturates, but for its subnormal numbers, which keep more bits.
    {"round_to_half", R"(FUNCTION float round_to_half(float x) {
  uint bits = bits_of(smaller(larger(x, -65504.0f), 65504.0f));
  return pick(from_bits((bits + 0xfffu + ((bits >> 13u) & 1u)) & 0xffffe000u), x, is_nan(x));
}
)"},
    {"expm1", R"(FUNCTION float expm1(float x) {
  float series = x + x * x * (0.5f + x * (1.0f / 6.0f + x * (1.0f / 24.0f + x * (1.0f / 120.0f +
                 x * (1.0f / 720.0f)))));
  return pick(exp(x) - 1.0f, series, fabs(x) < 0.25f);
}
)",
     true},
    // Near 0, this is 2 atanh(x / (2 + x)).
    {"log1p", R"(FUNCTION float log1p(float x) {
  float ratio = x / (2.0f + x);
  float square = ratio * ratio;
  float series = 2.0f * ratio * (1.0f + square * (1.0f / 3.0f + square * (0.2f + square / 7.0f)));
  return pick(log(1.0f + x), series, fabs(x) < 0.25f);
}
)",
     true},
    {"tanh", R"(FUNCTION float tanh(float x) {
  float fall = expm1(-2.0f * fabs(x));
  float size = -fall / (2.0f + fall);
  return pick(size, -size, x < 0.0f);
}
)",
     true},
    // Abramowitz and Stegun, 7.1.26, and the power series where that would lose digits.
    {"erf", R"(FUNCTION float erf(float x) {
  float t = 1.0f / (1.0f + 0.3275911f * fabs(x));
  float square = x * x;
  float size = 1.0f - exp(-square) * t * (0.254829592f + t * (-0.284496736f + t * (1.421413741f +
               t * (-1.453152027f + t * 1.061405429f))));
  float series = 1.1283791671f * x * (1.0f + square * (-1.0f / 3.0f + square * (0.1f +
                 square * (-1.0f / 42.0f + square * (1.0f / 216.0f - square / 1320.0f)))));
  return pick(pick(size, -size, x < 0.0f), series, square < 0.25f);
}
)",
     true},
    // sin(x + quarters * pi / 2). WGSL promises only 11 bits, and those only up to pi. The parts of
    // pi / 2 and of the turns are short, so that their products are exact up to 2^24 turns.
    {"turned_sine", R"(FUNCTION float turned_sine(float x, int quarters) {
  float turns = rint(x * 0.636619772f);
  float many = rint(turns / 4096.0f);
  float few = turns - many * 4096.0f;
  float rest = fma(few, -1.5703125f, fma(many, -6432.0f, x));
  rest = fma(few, -4.837512969970703125e-4f, fma(many, -1.9814453125f, rest));
  rest = smaller(larger(fma(turns, -7.54978995489188e-8f, rest), -1.6f), 1.6f);
  float square = rest * rest;
  float odd = rest + rest * square * (-1.0f / 6.0f + square * (1.0f / 120.0f +
              square * (-1.0f / 5040.0f + square / 362880.0f)));
  float even = 1.0f + square * (-0.5f + square * (1.0f / 24.0f + square * (-1.0f / 720.0f +
               square / 40320.0f)));
  int quadrant = to_int(turns) + quarters;
  float size = pick(odd, even, (quadrant & 1) != 0);
  return pick(size, -size, (quadrant & 2) != 0);
}
)",
     true},
    // WGSL's pow takes no negative base.
    {"power", R"(FUNCTION float power(float x, float y) {
  float size = pick(pow(fabs(x), y), pick(0.0f, infinity(), y < 0.0f), x == 0.0f);
  bool is_whole = floor(y) == y;
  bool is_odd = is_whole && floor(y * 0.5f) != y * 0.5f;
  float result = pick(size, -size, is_odd && (bits_of(x) >> 31u) != 0u);
  bool has_none = x < 0.0f && !is_whole && !is_lowest(x);
  return pick(pick(result, not_a_number(), has_none), 1.0f, y == 0.0f || x == 1.0f);
}
)"},
    {"sin", "FUNCTION float sin(float x) { return turned_sine(x, 0); }\n", true},
    {"cos", "FUNCTION float cos(float x) { return turned_sine(x, 1); }\n", true},
});

}  // namespace

std::string library_for(const Shader& shader, Dialect dialect) {
  std::string text;
  for (const Function& function : std::views::reverse(kFunctions)) {
    if (function.is_for_wgsl_only && dialect != Dialect::kWgsl) continue;
    if (mentions(shader.body, function.name) || mentions(shader.functions, function.name) ||
        mentions(text, function.name)) {
      text.insert(0, function.definition);
    }
  }
  return text;
}

}  // namespace linnet::gpu
