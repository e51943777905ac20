// RandomNormal, with the numbers of base/noise.h.
#include "base/noise.h"

#include "backends/gpu/lower/lowering.h"
#include "backends/gpu/lower/store.h"

namespace linnet::gpu {
namespace {

constexpr std::string_view kKernel = R"(
uint key0 = to_uint($table[0]);
uint key1 = to_uint($table[1]);
uint key2 = key0 ^ key1 ^ ${parity}u;
uint a = to_uint(at) + key0;
uint b = key1;
$rounds
float chance = to_float((a >> 8u) + 1u) / 16777216.0f;
float radius = sqrt(max(-2.0f * pick(log(chance), log1p(chance - 1.0f), chance > 0.5f), 0.0f));
element = $mean + $scale * radius * cos(to_float(b >> 8u) * (6.28318531f / 16777216.0f));
)";

std::string threefry_rounds() {
  std::string code;
  for (int round = 0; round < kThreefryRounds; ++round) {
    const int turn = kThreefryRotations[round % kThreefryRotations.size()];
    code += fmt::format("a += b;\nb = ((b << {}u) | (b >> {}u)) ^ a;\n", turn, 32 - turn);
    if (round % 4 != 3) continue;
    const int injection = round / 4 + 1;
    code += fmt::format("a += key{};\nb += key{} + {}u;\n", injection % 3, (injection + 1) % 3,
                        injection);
  }
  return code;
}

}  // namespace

Plan lower_noise(const Node& node, const Target& target) {
  ElementKernel kernel(target, node, "noise");
  Plan plan = plan_of(
      kernel.finish(kKernel, {{"table", kernel.writer().read({Binding::Kind::kTable, 0}, "int")},
                              {"parity", kThreefryParity},
                              {"rounds", threefry_rounds()},
                              {"mean", float_literal(node.attributes.real("mean", 0))},
                              {"scale", float_literal(node.attributes.real("scale", 1))}}));
  plan.prepare = [](const Call& call) {
    const NoiseKey key = NoiseKey::of(call.seed, call.attributes.integer("stream", 0));
    return std::vector{static_cast<int32_t>(key.low), static_cast<int32_t>(key.high)};
  };
  return plan;
}

}  // namespace linnet::gpu
