// Kernels in which a thread walks over the window of its own outputs: pools, depthwise convolution,
// and any convolution that does not suit a product.
#include <bit>

#include "backends/gpu/lower/expression.h"
#include "backends/gpu/lower/lowering.h"
#include "backends/gpu/lower/store.h"
#include "backends/gpu/lower/window.h"

namespace linnet::gpu {
namespace {

constexpr std::string_view kWalk = R"(
int channel = at / $output_channel_stride % $output_channels;
int first = at / $output_image_stride * $image_stride;
$places
$before
@if is_unrolled
  @for t taps
  {
    int tap = $t;
    $visit
  }
  @end
@else
  for (int tap = 0; tap < $taps; tap++) {
    $visit
  }
@end
$after
)";

// `source` is the tap's position in the input, but for the channel.
constexpr std::string_view kVisit = R"(
int source = first;
bool inside = true;
bool in_padded = true;
$reach
$accumulate
)";

constexpr std::string_view kReach = R"(
int position$a = place$a * $stride - $pad + tap / $inner_taps % $taps * $dilation;
inside = inside && position$a >= 0 && position$a < $length;
in_padded = in_padded && position$a < $length + $end_pad;
source += position$a * $input_stride;
)";

constexpr std::string_view kTransposedReach = R"(
int position$a = place$a + $pad - tap / $inner_taps % $taps * $dilation;
inside = inside && position$a >= 0 && position$a % $stride == 0 && position$a / $stride < $length;
source += position$a / $stride * $input_stride;
)";

constexpr std::string_view kGeneralProducts = R"(
if (inside) {
  int first_input = channel / $group_outputs * $group_inputs;
  for (int member = 0; member < $group_inputs; member++) {
    element += $activate($input[source + (first_input + member) * $channel_stride]) *
               $weights[($pair) * $taps + tap];
  }
}
)";

Fields walking_fields(Writer& writer, const Window& window, int width) {
  constexpr int64_t kMostUnrolled = 32;
  std::string places;
  std::string reach;
  Dim inner_taps = 1;
  for (size_t index = window.axes.size(); index-- > 0;) {
    Fields fields = window.axes[index].fields(writer, index);
    fields["inner_taps"] = writer.size(inner_taps);
    places += fill_in("int place$a = at / $output_stride % $outputs;\n", fields);
    reach += fill_in(window.is_transposed ? kTransposedReach : kReach, fields);
    inner_taps = inner_taps * window.axes[index].taps;
  }
  return {{"output_channel_stride", writer.size(window.output.strides[window.channel_axis])},
          {"output_channels", writer.size(window.output_channels())},
          {"output_image_stride", writer.size(window.output.strides[0])},
          {"image_stride", writer.size(window.input.strides[0])},
          {"channel_stride", writer.size(window.input.strides[window.channel_axis])},
          {"input", writer.read(window.input.binding, width == 4 ? "float4" : "float")},
          {"own", "$input[(source + channel * $channel_stride) / $width]"},
          {"taps", writer.size(inner_taps)},
          {"is_unrolled", width == 4 && inner_taps.constant().value_or(kMaxIndex) <= kMostUnrolled},
          {"places", places},
          {"reach", reach},
          {"visit", kVisit},
          {"before", ""},
          {"after", ""}};
}

bool defines_activation(Writer& writer) {
  const Node& node = writer.node();
  if (!node.region || node.region->load.empty()) return false;
  writer.define(print_function("on_load", node.region->load));
  return true;
}

// From [channel][tap] to [tap][channel].
std::vector<uint32_t> pack_depthwise(const Constant& constant) {
  const Tensor weights = constant.load();
  const int64_t channels = weights.shape[0];
  const int64_t taps = weights.elements() / channels;
  std::vector<uint32_t> words(weights.elements());
  for (int64_t index = 0; index < weights.elements(); ++index)
    words[index % taps * channels + index / taps] =
        std::bit_cast<uint32_t>(weights.as<float>()[index]);
  return words;
}

Plan lower_depthwise(const Node& node, const Target& target, const Window& window) {
  ElementKernel kernel(target, node, "depthwise", 4);
  Fields fields = walking_fields(kernel.writer(), window, 4);
  fields.insert(
      {{"weights", kernel.writer().read({Binding::Kind::kPacked, 0}, "float4")},
       {"activated",
        defines_activation(kernel.writer()) ? call_on_quads("on_load", {"seen"}) : "seen"},
       {"accumulate", R"(float4 seen = pick($zero, $own, inside);
element = element + $activated * $weights[(tap * $output_channels + channel) / 4];
)"}});
  Plan plan = plan_of(kernel.finish(kWalk, fields, window.taps(), window.bias(node)));
  const Constant& weights = node.inputs[1]->constant.value();
  plan.packers.emplace_back([weights] { return pack_depthwise(weights); });
  plan.packed_bytes = weights.byte_size();
  plan.flops = product(window.output.shape) * window.taps() * 2;
  return plan;
}

}  // namespace

Plan lower_direct_convolution(const Node& node, const Target& target) {
  const Window window(node);
  const int64_t groups = node.attributes.integer("group");
  if (window.is_channels_last() && node.inputs[1]->constant && window.taps() != 0 &&
      window.channels() == groups && window.output_channels() == groups && groups % 4 == 0) {
    return lower_depthwise(node, target, window);
  }
  ElementKernel kernel(target, node, "direct_convolution");
  Writer& writer = kernel.writer();
  const Dim inputs = floor_div(window.channels(), groups);
  Fields fields = walking_fields(writer, window, 1);
  fields.insert({{"weights", writer.read({Binding::Kind::kInput, 1})},
                 {"group_inputs", writer.size(inputs)},
                 {"group_outputs", writer.size(floor_div(window.output_channels(), groups))},
                 {"pair", window.is_transposed
                              ? "(first_input + member) * $group_outputs + channel % $group_outputs"
                              : "channel * $group_inputs + member"},
                 {"activate", defines_activation(writer) ? "on_load" : ""},
                 {"accumulate", kGeneralProducts}});
  Plan plan =
      plan_of(kernel.finish(kWalk, fields, window.taps() * (inputs + 2), window.bias(node)));
  plan.flops = product(window.output.shape) * window.taps() * inputs * 2;
  return plan;
}

Plan lower_pooling(const Node& node, const Target& target) {
  const Window window(node);
  const int width = window.is_channels_last() ? widest_store(node) : 1;
  ElementKernel kernel(target, node, "pool", width);
  Fields fields = walking_fields(kernel.writer(), window, width);
  if (core_of(node)->name == "MaxPool") {
    fields["lowest"] = width == 4 ? "splat(-infinity())" : "-infinity()";
    fields["larger"] = width == 4 ? "larger4" : "larger";
    fields["before"] = "element = $lowest;\n";
    fields["accumulate"] = "element = $larger(element, pick($lowest, $own, inside));\n";
  } else {
    fields["counts"] =
        node.attributes.integer("count_include_pad", 0) != 0 ? "in_padded" : "inside";
    fields["before"] = "float count = 0.0f;\n";
    fields["accumulate"] =
        "element = element + pick($zero, $own, inside);\ncount += truth($counts);\n";
    fields["after"] = "element = element * (1.0f / max(count, 1.0f));\n";
  }
  return plan_of(kernel.finish(kWalk, fields, window.taps()));
}

}  // namespace linnet::gpu
