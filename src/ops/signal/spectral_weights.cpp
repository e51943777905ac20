// The tables that go with a Fourier transform: windows, and the mel filter bank.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "ops/common/elements.h"
#include "ops/common/expr.h"

namespace linnet::ops {
namespace {

DType output_type(const Attributes& attributes) {
  return attributes.has("output_datatype") ? type_attribute(attributes, "output_datatype")
                                           : DType::kF32;
}

// a - b cos(angle) + c cos(2 angle), over one turn.
Values cosine_window(Builder& builder, const SourceNode& source, double a, double b, double c) {
  const Dim size = only_entry(source.attributes, "size");
  builder.require_at_least(size, 0, "the size is negative");
  const Dim period = flag_attribute(source.attributes, "periodic", true) ? size : size - 1;
  const Expr angle = positions(builder, size).cast(DType::kF64) * (2 * std::numbers::pi) /
                     size_as_tensor(builder, period).cast(DType::kF64);
  Expr window = angle.apply("Cos") * -b + a;
  if (c != 0) window = window + (angle * 2.0).apply("Cos") * c;
  return {window.cast(output_type(source.attributes))};
}

Values expand_hann(Builder& builder, const SourceNode& source) {
  return cosine_window(builder, source, 0.5, 0.5, 0);
}

Values expand_hamming(Builder& builder, const SourceNode& source) {
  const bool rounded = source.opset >= 29;
  return cosine_window(builder, source,
                       source.attributes.real("alpha", rounded ? 0.54F : 25.0F / 46),
                       source.attributes.real("beta", rounded ? 0.46F : 21.0F / 46), 0);
}

Values expand_blackman(Builder& builder, const SourceNode& source) {
  return cosine_window(builder, source, 0.42, 0.5, 0.08);
}

// The inputs that stay are the sample rate, and the lowest and the highest frequency.
void infer_mel(ShapeRule& rule) {
  for (size_t input = 0; input < 3; ++input) {
    input_type(rule, input, Types::kNumbers);
    rule.require_equal(product(rule.input(input).shape), 1, "each input must have one element");
  }
  const Dim& length = only_entry(rule.attributes(), "dft_length");
  rule.require_at_least(length, 0, "the length of the transform is negative");
  rule.set_output(0, output_type(rule.attributes()),
                  {floor_div(length, 2) + 1, only_entry(rule.attributes(), "num_mel_bins")});
}

void run_mel(const Call& call) {
  constexpr double kCornerHertz = 700;  // the mel scale is linear below it, and logarithmic above
  const int64_t bins = call.output().shape[0];
  const int64_t bands = call.output().shape[1];
  const auto number = [&](size_t input) { return load<double>(call, call.input(input))[0]; };
  const double bins_per_hertz =
      static_cast<double>(only_entry(call.attributes, "dft_length").evaluate(call.symbols) + 1) /
      number(0);
  const double lowest = std::log1p(number(1) / kCornerHertz);
  const double step =
      (std::log1p(number(2) / kCornerHertz) - lowest) / static_cast<double>(bands + 2);
  const auto edge = [&](int64_t index) {
    const double hertz = kCornerHertz * std::expm1(lowest + step * static_cast<double>(index));
    const double bin = std::floor(hertz * bins_per_hertz);
    const bool fits =
        step >= 0 && bin >= 0 && bin <= static_cast<double>(bins - (index > bands ? 0 : 1));
    if (!fits) {
      fail(ErrorCode::kInvalidArgument,
           "the frequencies must rise, and lie from 0 to half the sample rate");
    }
    return static_cast<int64_t>(bin);
  };

  const std::span<double> weights = call.scratch.make<double>(bins * bands);
  for (int64_t band = 0; band < bands; ++band) {
    const int64_t peak = edge(band + 1);
    weights[peak * bands + band] = 1;
    for (const int64_t foot : {edge(band), edge(band + 2)}) {
      for (int64_t bin = std::min(foot, peak) + 1; bin < std::max(foot, peak); ++bin) {
        weights[bin * bands + band] =
            static_cast<double>(bin - foot) / static_cast<double>(peak - foot);
      }
    }
  }
  store(weights, call.output());
}

OpDef window(std::string_view name, std::string_view summary, decltype(OpDef::expand) expand) {
  return {.name = name,
          .attributes = {{.name = "size", .input = 0, .symbolic = true},
                         {"output_datatype"},
                         {"periodic"}},
          .profile = generator_profile(summary),
          .expand = expand};
}

}  // namespace

void define_spectral_weights(OpSet& ops) {
  ops.add(window("HannWindow", "Makes a Hann window.", expand_hann));
  ops.add(window("BlackmanWindow", "Makes a Blackman window.", expand_blackman));
  OpDef hamming = window("HammingWindow", "Makes a Hamming window.", expand_hamming);
  hamming.attributes.insert(hamming.attributes.end(), {{"alpha"}, {"beta"}});
  ops.add(std::move(hamming));
  ops.add({
      .name = "MelWeightMatrix",
      .inputs = {5, 5},
      .attributes = {{.name = "num_mel_bins", .input = 0, .symbolic = true},
                     {.name = "dft_length", .input = 1, .symbolic = true},
                     {"output_datatype"}},
      .profile =
          generator_profile("Makes the triangular filters that turn a spectrum into mel bands."),
      .infer = infer_mel,
      .run = run_mel,
  });
}

}  // namespace linnet::ops
