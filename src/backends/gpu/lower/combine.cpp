#include "backends/gpu/lower/combine.h"

#include <algorithm>

namespace linnet::gpu {
namespace {

constexpr std::string_view kShuffle = R"(
if ($distance < subgroup_size) {
  float other = shuffle_xor($variable, ${distance}u);
  $variable = $joined;
}
)";

// Each subgroup has its own result by now.
constexpr std::string_view kAcrossSubgroups = R"(
if ($count > subgroup_size) {
  barrier();
  exchange[thread] = $variable;
  barrier();
  $variable = exchange[thread / $count * $count];
  for (int next = subgroup_size; next < $count; next += subgroup_size) {
    float other = exchange[thread / $count * $count + next];
    $variable = $joined;
  }
}
)";

// Joins `count` lanes that are `distance` apart. All of them add in the same order.
constexpr std::string_view kExchange = R"(
barrier();
exchange[thread] = $variable;
barrier();
{
  int leader = thread - thread / $distance % $count * $distance;
  $variable = exchange[leader];
  @for n others
  {
    float other = exchange[leader + ($n + 1) * $distance];
    $variable = $joined;
  }
  @end
}
)";

}  // namespace

std::string combine_code(Writer& writer, const Lanes& lanes, std::string_view variable,
                         std::string_view formula) {
  constexpr int kMostAtOnce = 16;
  if (lanes.count == 1) return "";
  writer.share("exchange", "float", writer.threads());
  Fields fields = {{"variable", variable},
                   {"joined", expand(formula, {{"a", variable}, {"b", "other"}})},
                   {"count", lanes.count}};
  std::string code;
  if (writer.traits().has_subgroups && lanes.may_use_subgroups && lanes.distance == 1) {
    constexpr int kLargestSubgroup = 128;
    for (int distance = 1; distance < std::min(lanes.count, kLargestSubgroup); distance *= 2) {
      fields["distance"] = distance;
      code += expand(kShuffle, fields);
    }
    return code + expand(kAcrossSubgroups, fields);
  }
  for (int joined = 1; joined < lanes.count; joined *= kMostAtOnce) {
    const int count = std::min(lanes.count / joined, kMostAtOnce);
    fields["count"] = count;
    fields["others"] = count - 1;
    fields["distance"] = joined * lanes.distance;
    code += expand(kExchange, fields);
  }
  return code;
}

}  // namespace linnet::gpu
