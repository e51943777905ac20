// DFT and STFT. The last axis of a signal holds a real part, and may hold an imaginary one.
#include <algorithm>
#include <array>
#include <bit>
#include <complex>
#include <numbers>

#include "ops/common/elements.h"
#include "ops/common/expr.h"

namespace linnet::ops {
namespace {

using Complex = std::complex<double>;

constexpr int64_t kMaxLength = int64_t{1} << 28;

// Beyond this prime, a direct butterfly costs more than a convolution.
constexpr int64_t kMaxRadix = 31;

// Without the built-in operator's slow care for infinities.
Complex multiplied(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

// e^(-2 pi i turns / length)
Complex root_of_unity(int64_t turns, int64_t length) {
  return std::polar(
      1.0, -2 * std::numbers::pi * static_cast<double>(turns) / static_cast<double>(length));
}

bool has_small_factors(int64_t length) {
  for (int64_t radix = 2; radix <= kMaxRadix; ++radix) {
    while (length % radix == 0) length /= radix;
  }
  return length == 1;
}

// Stockham's mixed-radix transform, for a length that has only small factors.
class SmoothTransform {
 public:
  SmoothTransform(Arena& scratch, int64_t length)
      : roots_(scratch.take<Complex>(length)), spare_(scratch.take<Complex>(length)) {
    for (int64_t i = 0; i < length; ++i) roots_[i] = root_of_unity(i, length);
  }

  int64_t length() const { return std::ssize(roots_); }

  void apply(Complex* data) const {
    Complex* from = data;
    Complex* to = spare_.data();
    int64_t radix = 2;
    for (int64_t stride = 1; stride < length(); stride *= radix) {
      while (length() / stride % radix != 0) ++radix;
      radix == 2 ? split_in_two(from, to, stride) : split(from, to, stride, radix);
      std::swap(from, to);
    }
    if (from != data) std::copy_n(from, length(), data);
  }

 private:
  // `from` interleaves `stride` signals, and `to` gets twice as many of half the length.
  void split_in_two(const Complex* from, Complex* to, int64_t stride) const {
    const int64_t half = length() / 2;
    for (int64_t first = 0; first < half; first += stride) {
      for (int64_t i = first; i < first + stride; ++i) {
        to[first + i] = from[i] + from[i + half];
        to[first + i + stride] = multiplied(from[i] - from[i + half], roots_[first]);
      }
    }
  }

  void split(const Complex* from, Complex* to, int64_t stride, int64_t radix) const {
    const int64_t part = length() / radix;
    for (int64_t branch = 0; branch < radix; ++branch) {
      std::array<Complex, kMaxRadix> factors;
      for (int64_t k = 0; k < radix; ++k) factors[k] = roots_[k * branch % radix * part];
      for (int64_t first = 0; first < part; first += stride) {
        for (int64_t i = 0; i < stride; ++i) {
          Complex sum = from[first + i];
          for (int64_t k = 1; k < radix; ++k)
            sum += multiplied(from[first + i + k * part], factors[k]);
          to[first * radix + branch * stride + i] = multiplied(sum, roots_[first * branch]);
        }
      }
    }
  }

  std::span<Complex> roots_;
  std::span<Complex> spare_;
};

// The forward transform of any length. With a large prime factor, it is Bluestein's convolution.
class Transform {
 public:
  Transform(Arena& scratch, int64_t length)
      : smooth_(scratch,
                has_small_factors(length) ? length : std::bit_ceil<uint64_t>(2 * length - 1)),
        signal_(scratch.take<Complex>(smooth_.length())),
        length_(length) {
    if (smooth_.length() == length) return;
    chirp_ = scratch.take<Complex>(length);
    filter_ = scratch.make<Complex>(signal_.size());
    for (int64_t i = 0; i < length; ++i) {
      chirp_[i] = root_of_unity(i * i % (2 * length), 2 * length);
      filter_[i] = std::conj(chirp_[i]) / static_cast<double>(filter_.size());
      filter_[(filter_.size() - i) % filter_.size()] = filter_[i];
    }
    smooth_.apply(filter_.data());
  }

  // What apply() transforms in place.
  std::span<Complex> signal() const { return signal_.first(length_); }

  void apply() const {
    if (chirp_.empty()) return smooth_.apply(signal_.data());
    for (int64_t i = 0; i < length_; ++i) signal_[i] = multiplied(signal_[i], chirp_[i]);
    std::ranges::fill(signal_.subspan(length_), Complex());
    smooth_.apply(signal_.data());
    for (size_t i = 0; i < signal_.size(); ++i)
      signal_[i] = std::conj(multiplied(signal_[i], filter_[i]));
    smooth_.apply(signal_.data());
    for (int64_t i = 0; i < length_; ++i) signal_[i] = multiplied(std::conj(signal_[i]), chirp_[i]);
  }

 private:
  SmoothTransform smooth_;
  std::span<Complex> signal_;
  int64_t length_;
  std::span<Complex> chirp_;
  std::span<Complex> filter_;  // the transform of the chirp's conjugate
};

Expr transformed(const Expr& signal, int64_t axis, const Dim& length, bool inverse,
                 bool one_sided) {
  return signal.apply("DFT", {{"axis", axis},
                              {"dft_length", Dims{length}},
                              {"inverse", int64_t{inverse ? 1 : 0}},
                              {"onesided", int64_t{one_sided ? 1 : 0}}});
}

Values expand_dft(Builder& builder, const SourceNode& source) {
  const Attributes& attributes = source.attributes;
  const Expr signal = Inputs(builder, source)[0];
  int64_t given = -2;
  if (source.opset < 20) {
    given = attributes.integer("axis", 1);
  } else if (attributes.has("axis")) {
    given = only_entry(attributes, "axis").evaluate({});
  }
  const auto axis = static_cast<int64_t>(normalize_axis(given, signal->rank()));
  const bool inverse = flag_attribute(attributes, "inverse");
  const bool one_sided = flag_attribute(attributes, "onesided");
  Dim length = inverse && one_sided ? (signal.size(axis) - 1) * 2 : signal.size(axis);
  if (attributes.has("dft_length")) length = only_entry(attributes, "dft_length");
  return {transformed(signal, axis, length, inverse, one_sided)};
}

Values expand_stft(Builder& builder, const SourceNode& source) {
  const Inputs inputs(builder, source);
  const Attributes& attributes = source.attributes;
  // PyTorch's exporter may leave out the last axis of a real signal.
  const Expr signal =
      inputs[0]->rank() == 2 ? inputs[0].unsqueeze(2) : inputs[0].require_rank(3, "the signal");
  const Expr window = inputs.optional(1);
  Dim length = window != nullptr ? window.require_rank(1, "the window").size(0) : signal.size(1);
  if (attributes.has("frame_length")) length = only_entry(attributes, "frame_length");
  const Dim& step = only_entry(attributes, "frame_step");
  builder.require_at_least(step, 1, "the step between frames must be positive");
  builder.require_at_least(length, 1, "the length of a frame must be positive");
  builder.require_at_least(signal.size(1), length, "the signal is shorter than one frame");

  const Dim count = floor_div(signal.size(1) - length, step) + 1;
  const Expr starts = positions(builder, count, 1) * size_as_tensor(builder, step);
  Expr frames = signal.widened().gather(starts + positions(builder, length), 1);
  if (window != nullptr) {
    frames = frames * window.require_shape({length}, "the window").widened().reshape({length, 1});
  }
  return {transformed(frames, 2, length, false, flag_attribute(attributes, "onesided", true))
              .cast(signal->dtype)};
}

void infer(ShapeRule& rule) {
  const Attributes& attributes = rule.attributes();
  Dims shape = rule.input(0).shape;
  const size_t axis = canonical_axis(attributes.integer("axis"), shape.size());
  if (axis + 1 == shape.size())
    fail(ErrorCode::kModel, "'axis' must not be the last, which holds the parts of a number");
  const Dim& length = only_entry(attributes, "dft_length");
  rule.require_at_least(length, 1, "the length of the transform must be positive");
  rule.require_at_least(kMaxLength, length, "the transform is longer than the limit");
  rule.require_one_or_equal(shape.back(), 2, "the last axis must have size 1 or 2");
  const bool one_sided = attributes.integer("onesided") != 0;
  const bool inverse = attributes.integer("inverse") != 0;
  if (one_sided) {
    rule.require_equal(shape.back(), inverse ? 2 : 1,
                       "a one-sided transform takes real numbers, and its inverse complex ones");
  }
  shape[axis] = one_sided && !inverse ? floor_div(length, 2) + 1 : length;
  shape.back() = one_sided && inverse ? 1 : 2;
  rule.set_output(0, input_type(rule, 0, Types::kFloats), std::move(shape));
}

// The inverse is the conjugate of the forward transform of the conjugate, over the length.
void run(const Call& call) {
  const size_t axis = call.attributes.integer("axis");
  const int64_t length = only_entry(call.attributes, "dft_length").evaluate(call.symbols);
  const bool inverse = call.attributes.integer("inverse") != 0;
  const bool mirrored = inverse && call.attributes.integer("onesided") != 0;
  const AroundAxis from(call.input(0).shape, axis);
  const AroundAxis to(call.output().shape, axis);
  const int64_t parts_in = call.input(0).shape.back();
  const int64_t parts_out = call.output().shape.back();
  const int64_t lanes = from.inner / parts_in;
  const int64_t used = std::min(from.length, mirrored ? length / 2 + 1 : length);
  const double sign = inverse ? -1 : 1;
  const double scale = inverse ? 1 / static_cast<double>(length) : 1;

  const std::span<const double> input = load<double>(call, call.input(0));
  const std::span<double> output = call.scratch.take<double>(call.output().elements());
  const Transform transform(call.scratch, length);
  const std::span<Complex> signal = transform.signal();
  for (int64_t line = 0; line < from.outer * lanes; ++line) {
    std::ranges::fill(signal.subspan(used), Complex());
    for (int64_t i = 0; i < used; ++i) {
      const double* number =
          &input[(line / lanes * from.length + i) * from.inner + line % lanes * parts_in];
      signal[i] = {number[0], parts_in == 2 ? sign * number[1] : 0};
      if (mirrored && i > 0) signal[length - i] = std::conj(signal[i]);
    }
    transform.apply();
    if (parts_in == 1) {
      // These bins of a real signal are real. Rounding would give their phase a random sign.
      signal[0].imag(0);
      if (length % 2 == 0) signal[length / 2].imag(0);
    }
    for (int64_t i = 0; i < to.length; ++i) {
      double* number =
          &output[(line / lanes * to.length + i) * to.inner + line % lanes * parts_out];
      number[0] = scale * signal[i].real();
      if (parts_out == 2) number[1] = sign * scale * signal[i].imag();
    }
  }
  store(output, call.output());
}

Profile profile(std::string_view summary, std::vector<std::string_view> pipeline) {
  return {.preservation_classes = {Preservation::kOrder, Preservation::kRepresentation},
          .possible_primitives = {"mixed_radix_fft", "chirp_convolution"},
          .pipeline = std::move(pipeline),
          .summary = summary};
}

}  // namespace

void define_fourier(OpSet& ops) {
  ops.add({
      .name = "DFT",
      .inputs = {1, 3},
      .attributes = {{.name = "dft_length", .input = 1, .symbolic = true},
                     {.name = "axis", .role = Role::kAxes, .input = 2},
                     {"inverse"},
                     {"onesided"}},
      .profile =
          profile("Takes the discrete Fourier transform along an axis.", {"pad", "transform"}),
      .expand = expand_dft,
      .infer = infer,
      .run = run,
  });
  ops.add({
      .name = "STFT",
      .inputs = {2, 4},
      .attributes = {{.name = "frame_step", .input = 1, .symbolic = true},
                     {.name = "frame_length", .input = 3, .symbolic = true},
                     {"onesided"}},
      .profile = profile("Takes the Fourier transform of each frame of a signal.",
                         {"frame", "window", "transform"}),
      .expand = expand_stft,
  });
}

}  // namespace linnet::ops
