// Resize, from the tables of the plain loop, which the host makes. The kernel's table begins with
// the taps and the place of each axis's entries. An entry is a source, or -1 for the extrapolation
// value, and the bits of a weight.
#include <algorithm>
#include <bit>

#include "backends/gpu/lower/lowering.h"
#include "backends/gpu/lower/store.h"
#include "base/error.h"
#include "ops/common/resampling.h"

namespace linnet::gpu {
namespace {

constexpr std::string_view kKernel = R"(
int taps = 1;
@for a rank
  taps = taps * $table[2 * $a];
@end
bool outside = false;
for (int tap = 0; tap < taps; tap++) {
  int rest = tap;
  int source = 0;
  float weight = 1.0f;
  $axes
  element += pick(0.0f, weight * $input[source], weight != 0.0f);
}
element = pick(element, $extrapolation, outside);
)";

// An axis that stays has no entries.
constexpr std::string_view kAxis = R"(
{
  int position = at / $output_stride % $outputs;
  if ($table[2 * $a + 1] > 0) {
    int entry = $table[2 * $a + 1] + 2 * (rest % $table[2 * $a] * $outputs + position);
    rest = rest / $table[2 * $a];
    weight = weight * from_bits(to_uint($table[entry + 1]));
    outside = outside || $table[entry] < 0;
    position = max($table[entry], 0);
  }
  source += position * $input_stride;
}
)";

std::vector<int32_t> make_table(const Call& call, int64_t most_taps) {
  const bool is_nearest = call.attributes.text("mode", "nearest") == "nearest";
  std::vector<int32_t> words;
  for (size_t axis = 0; axis < call.output().shape.rank(); ++axis)
    words.insert(words.end(), {1, 0});
  for (const ops::AxisTable& table : ops::resize_tables(call)) {
    most_taps /= table.taps;
    if (most_taps == 0)
      fail(ErrorCode::kHardware, "it blends more elements than a GPU's thread may");
    words[2 * table.axis] = static_cast<int32_t>(table.taps);
    words[2 * table.axis + 1] = static_cast<int32_t>(words.size());
    for (int64_t entry = 0; entry < table.taps * table.length; ++entry) {
      const bool is_outside = !table.outside.empty() && table.outside[entry % table.length] != 0;
      words.push_back(is_outside ? -1 : static_cast<int32_t>(table.sources[entry]));
      words.push_back(
          std::bit_cast<int32_t>(is_nearest ? 1 : static_cast<float>(table.weights[entry])));
    }
  }
  return words;
}

}  // namespace

Plan lower_resize(const Node& node, const Target& target) {
  if (node.inputs[0]->constant || node.output()->dtype != DType::kF32)
    refuse("there is no GPU kernel for it");
  ElementKernel kernel(target, node, "resize");
  Writer& writer = kernel.writer();
  const Strided input = Strided::input(node, 0);
  const Dims& shape = node.output()->shape;
  const Dims strides = dense_strides(shape);
  std::string axes;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    axes += fill_in(kAxis, {{"a", axis},
                            {"output_stride", writer.size(strides[axis])},
                            {"outputs", writer.size(shape[axis])},
                            {"input_stride", writer.size(input.strides[axis])}});
  }
  Plan plan = plan_of(kernel.finish(
      kKernel, {{"rank", shape.size()},
                {"axes", axes},
                {"input", writer.read(input.binding)},
                {"table", writer.read({Binding::Kind::kTable, 0}, "int")},
                {"extrapolation", float_literal(node.attributes.real("extrapolation_value", 0))}}));
  for (size_t index = 1; index < node.inputs.size(); ++index) plan.host_inputs.push_back(index);
  plan.prepare = [most_taps = std::min(target.traits.max_iterations, kMaxIndex)](const Call& call) {
    return make_table(call, most_taps);
  };
  return plan;
}

}  // namespace linnet::gpu
