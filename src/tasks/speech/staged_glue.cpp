#include "tasks/speech/staged_glue.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <variant>

#include "audio/mel.h"
#include "ops/common/expr.h"

namespace linnet {
namespace {

using ops::Expr;

// About two minutes at the usual frame rate. More means a fault, such as a logarithm undone twice.
constexpr int64_t kMaxDuration = 10'000;

// The inverse transform's weights grow with the square of this.
constexpr int kMaxFftSize = 4096;

// JSON does not tell 1 from 1.0.
double number_attribute(const Attributes& attributes, std::string_view name, float fallback) {
  const Attribute* attribute = attributes.find(name);
  const auto* whole = attribute != nullptr ? std::get_if<int64_t>(attribute) : nullptr;
  return whole != nullptr ? static_cast<double>(*whole) : attributes.real(name, fallback);
}

// The first choice is the default.
template <typename T>
T choice_attribute(const Attributes& attributes, std::string_view name,
                   std::initializer_list<std::pair<std::string_view, T>> choices) {
  const std::string_view given = attributes.text(name, choices.begin()->first);
  std::vector<std::string_view> names;
  for (const auto& [text, value] : choices) {
    if (text == given) return value;
    names.push_back(text);
  }
  fail(ErrorCode::kModel, "'{}' must be one of {}, not '{}'", name,
       fmt::to_string(fmt::join(names, ", ")), given);
}

Values expand_durations(Builder& builder, const SourceNode& source) {
  const ops::Inputs inputs(builder, source);
  const Attributes& attributes = source.attributes;
  Expr frames = inputs[0].cast(DType::kF32);
  if (ops::flag_attribute(attributes, "log")) frames = frames.apply("Exp");
  frames = frames + -number_attribute(attributes, "offset", 0);
  if (const Expr scale = inputs.optional(1); scale != nullptr) {
    frames = frames * scale.cast(DType::kF32);
  }
  frames = frames.apply(choice_attribute<std::string_view>(
      attributes, "rounding", {{"nearest", "Round"}, {"up", "Ceil"}, {"down", "Floor"}}));

  const int64_t least = attributes.integer("min", 0);
  const int64_t most = attributes.integer("max", kMaxDuration);
  if (least < 0 || most < least || most > kMaxDuration) {
    fail(ErrorCode::kModel, "'min' and 'max' must be in order, from 0 to {}", kMaxDuration);
  }
  frames = frames.apply("Max", frames.scalar(static_cast<double>(least)));
  if (attributes.has("max")) frames = frames.apply("Min", frames.scalar(static_cast<double>(most)));
  return {frames.cast(DType::kI64)};
}

Expr running_sum(const Expr& list) {
  return ops::add_from_source(list.builder(), "CumSum", {list}, {{"axis", Dims{0}}});
}

// For each frame, the position that it repeats: the number of positions that end at or before it.
Expr positions_of_frames(const Expr& durations) {
  Builder& builder = durations.builder();
  const Dim& count = durations.size(0);
  const Expr ends = running_sum(durations);
  // With no frame at all, the stages after this would have nothing to work on.
  const Expr total = ends.slice(0, count - 1, 1).apply("Max", ends.scalar(1));
  const Dim frames = ops::tensor_as_size(total, "the number of frames");
  builder.require_at_least(frames, 1, "there are no frames");
  const Expr marks = ops::add_from_source(
      builder, "ScatterElements",
      {ends.scalar(0).expand({frames + 1}), ends, ends.scalar(1).expand({count})},
      {{"reduction", "add"}});
  return running_sum(marks.slice(0, 0, frames))
      .apply("Min", ops::size_as_tensor(builder, count - 1));
}

Values expand_length_regulator(Builder& builder, const SourceNode& source) {
  const ops::Inputs inputs(builder, source);
  const size_t axis = normalize_axis(source.attributes.integer("axis"), inputs[0]->rank());
  const Dim& count = inputs[0].size(axis);
  if (!is_integer(inputs[1]->dtype)) {
    fail(ErrorCode::kModel, "the durations must be integers; pass them through linnet.Durations");
  }
  const Dim given = product(inputs[1]->shape);
  const std::string mismatch =
      fmt::format("axis {} does not have a position for each duration", axis);
  if (count.is_constant() && !given.is_constant()) {
    fail(ErrorCode::kModel, "{}; give the axis of time", mismatch);
  }
  builder.require_equal(count, given, mismatch);
  builder.require_at_least(count, 1, "there is nothing to repeat");
  const Expr durations =
      inputs[1].reshape({count}).require_below(kMaxDuration + 1, "a duration in frames");
  return {inputs[0].gather(positions_of_frames(durations), axis)};
}

int int_attribute(const Attributes& attributes, std::string_view name, int low, int high,
                  int fallback) {
  const int64_t value = attributes.integer(name, fallback);
  if (value < low || value > high) {
    fail(ErrorCode::kModel, "'{}' must be from {} to {}, not {}", name, low, high, value);
  }
  return static_cast<int>(value);
}

// With no field left to its default.
StftOptions stft_attributes(const Attributes& attributes) {
  const int size = int_attribute(attributes, "fft_size", 4, kMaxFftSize, 1024);
  const int window_size = int_attribute(attributes, "window_length", 4, size, size);
  return {.size = size,
          .hop = int_attribute(attributes, "hop_length", 1, window_size, window_size / 4),
          .window_size = window_size,
          .padding = int_attribute(attributes, "padding", 0, size / 2, size / 2)};
}

// [1, rows, frames], with a fixed number of rows.
Expr spectrogram(const Expr& input, std::string_view what) {
  input.require_float(what).require_rank(3, what);
  if (!input.size(1).is_constant()) {
    fail(ErrorCode::kModel, "{} must have its frames on the last axis; put a Transpose before it",
         what);
  }
  return input.require_shape({1, input.size(1), input.size(2)}, what).cast(DType::kF32);
}

std::vector<float> frame_window(const StftOptions& stft) {
  std::vector<float> window(stft.size);
  std::ranges::copy(make_window(Window::kHann, stft.window_size),
                    window.begin() + (stft.size - stft.window_size) / 2);
  return window;
}

// [2 * bins, 1, size]: the windowed wave of each real part, and then of each imaginary one.
Tensor inverse_basis(const std::vector<float>& window) {
  const int64_t size = std::ssize(window);
  const int64_t bins = size / 2 + 1;
  std::vector<std::complex<double>> roots;
  for (int64_t step = 0; step < size; ++step) {
    roots.push_back(std::polar(1.0, 2 * std::numbers::pi * static_cast<double>(step) / size));
  }
  Tensor basis(DType::kF32, {2 * bins, 1, size});
  for (int64_t bin = 0; bin < bins; ++bin) {
    const bool has_mirror_image = bin != 0 && 2 * bin != size;
    const double weight = (has_mirror_image ? 2.0 : 1.0) / static_cast<double>(size);
    for (int64_t time = 0; time < size; ++time) {
      const std::complex<double> wave = roots[bin * time % size] * (weight * window[time]);
      basis.as<float>()[bin * size + time] = static_cast<float>(wave.real());
      basis.as<float>()[(bins + bin) * size + time] = static_cast<float>(-wave.imag());
    }
  }
  return basis;
}

// As transposed convolutions, which stream.
Values expand_inverse_stft(Builder& builder, const SourceNode& source) {
  constexpr double kSmallestEnvelope = 1e-11;
  const ops::Inputs inputs(builder, source);
  const StftOptions stft = stft_attributes(source.attributes);
  const Expr real = spectrogram(inputs[0], "the real part");
  const Expr imaginary = spectrogram(inputs[1], "the imaginary part");
  imaginary.require_shape(real->shape, "the imaginary part");
  builder.require_equal(real.size(1), stft.size / 2 + 1, "the bins do not match 'fft_size'");

  const auto overlap_and_add = [&](Value* frames, const Tensor& waves) {
    return ops::add_from_source(
        builder, "ConvTranspose", {frames, builder.constant(waves)},
        {{"strides", Dims{stft.hop}}, {"pads", Dims{*stft.padding, *stft.padding}}});
  };
  std::vector<float> window = frame_window(stft);
  const Expr sum = overlap_and_add(real.concat(imaginary, 1), inverse_basis(window));
  for (float& weight : window) weight *= weight;
  const Expr envelope = overlap_and_add(real.scalar(1).expand({1, 1, real.size(2)}),
                                        Tensor::floats({1, 1, stft.size}, window));
  return {sum / envelope.apply("Max", envelope.scalar(kSmallestEnvelope))};
}

// The defaults are those of HiFi-GAN's spectrograms, on which most acoustic models are trained.
MelOptions mel_attributes(const Attributes& attributes, int64_t bands) {
  return {
      .sample_rate = static_cast<int>(attributes.integer(kSampleRateAttribute)),
      .bands = static_cast<int>(std::min<int64_t>(bands, MelOptions::kMaxBands + 1)),
      .low_hz = number_attribute(attributes, "low_hz", 0),
      .high_hz = number_attribute(attributes, "high_hz", 0),
      .scale = choice_attribute<MelScale>(attributes, "scale",
                                          {{"slaney", MelScale::kSlaney}, {"htk", MelScale::kHtk}}),
      .norm = choice_attribute<MelNorm>(attributes, "norm",
                                        {{"slaney", MelNorm::kSlaney}, {"none", MelNorm::kNone}}),
      .power = number_attribute(attributes, "power", 1),
      .log = choice_attribute<MelLog>(attributes, "log",
                                      {{"natural", MelLog::kNatural},
                                       {"base10", MelLog::kBase10},
                                       {"decibels", MelLog::kDecibels},
                                       {"none", MelLog::kNone}}),
  };
}

MelSpectrogram mel_spectrogram(const Attributes& attributes, int64_t bands) {
  return {stft_attributes(attributes), mel_attributes(attributes, bands)};
}

int iterations_attribute(const Attributes& attributes) {
  return int_attribute(attributes, "iterations", 0, GriffinLimOptions::kMaxIterations,
                       GriffinLimOptions().iterations);
}

Values expand_griffin_lim(Builder& builder, const SourceNode& source) {
  const Expr mel = spectrogram(ops::Inputs(builder, source)[0], "the spectrogram");
  builder.require_at_least(mel.size(2), 1, "there are no frames");
  return builder.add(glue_operators().get(kGriffinLim), {mel}, source.attributes, 1);
}

void infer_griffin_lim(ShapeRule& rule) {
  const Value& mel = rule.input(0);
  const bool suits = mel.dtype == DType::kF32 && mel.rank() == 3 && mel.shape[0] == 1;
  if (!suits || !mel.shape[1].is_constant()) {
    fail(ErrorCode::kModel, "the spectrogram must be float32 [1, bands, frames]");
  }
  // These throw at a wrong setting.
  mel_spectrogram(rule.attributes(), *mel.shape[1].constant());
  iterations_attribute(rule.attributes());
  const StftOptions stft = stft_attributes(rule.attributes());
  rule.set_output(0, DType::kF32,
                  {1, (mel.shape[2] - 1) * stft.hop + (stft.size - 2 * *stft.padding)});
}

void run_griffin_lim(const Call& call) {
  const MelSpectrogram mel = mel_spectrogram(call.attributes, call.input(0).shape[1]);
  const std::vector<float> samples = mel.stft().griffin_lim(
      mel.to_magnitudes(call.input(0).span<const float>()),
      {.iterations = iterations_attribute(call.attributes), .seed = call.seed});
  if (std::ssize(samples) != call.output().elements()) {
    fail(ErrorCode::kRuntime, "Griffin-Lim gave {} samples, not {}", samples.size(),
         call.output().elements());
  }
  std::ranges::copy(samples, call.output().as<float>());
}

void define_transforms(OpSet& glue) {
  std::vector<AttributeDef> attributes = {
      {"fft_size"}, {"hop_length"}, {"window_length"}, {"padding"}};
  glue.add({
      .name = "linnet.InverseSTFT",
      .inputs = {2, 2},
      .attributes = attributes,
      .expand = expand_inverse_stft,
  });
  for (const char* name : {"low_hz", "high_hz", "scale", "norm", "power", "log", "iterations"}) {
    attributes.push_back({name});
  }
  attributes.push_back({.name = kSampleRateAttribute, .internal = true});
  glue.add({
      .name = kGriffinLim,
      .attributes = std::move(attributes),
      .profile = {.computation_structures = {Structure::kRandom},
                  .summary = "Finds a signal with a given mel spectrogram."},
      .expand = expand_griffin_lim,
      .infer = infer_griffin_lim,
      .run = run_griffin_lim,
  });
}

OpSet define_glue() {
  OpSet glue;
  glue.add({
      .name = "linnet.Durations",
      .inputs = {1, 2},
      .attributes = {{"log"}, {"offset"}, {"rounding"}, {"min"}, {"max"}},
      .expand = expand_durations,
  });
  glue.add({
      .name = "linnet.LengthRegulator",
      .inputs = {2, 2},
      .attributes = {{"axis"}},
      .expand = expand_length_regulator,
  });
  define_transforms(glue);
  return glue;
}

}  // namespace

const OpSet& glue_operators() {
  static const OpSet glue = define_glue();
  return glue;
}

}  // namespace linnet
