#include "audio/effect.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <string>
#include <vector>

#include "base/json_field.h"

namespace linnet {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;
constexpr double kInaudible = 1e-4;  // a tail ends 80 dB down
constexpr double kMaxDb = 60;
constexpr double kMaxFrequency = 100'000;

double from_db(double db) { return std::pow(10, db / 20); }

// Feedback would otherwise decay into denormal numbers, which are slow.
double flushed(double value) { return std::abs(value) < 1e-30 ? 0 : value; }

// How often a sound must be multiplied by `factor` to be inaudible.
double steps_to_fade(double factor) {
  return factor > 0 ? std::ceil(std::log(kInaudible) / std::log(factor)) : 0;
}

// A step's settings. It notes those that are asked for, so that any other can be refused.
class Settings {
 public:
  Settings(JsonField step, int sample_rate) : step_(std::move(step)), rate_(sample_rate) {}

  double rate() const { return rate_; }

  JsonField operator[](const std::string& name) {
    known_.push_back(name);
    return step_[name];
  }

  double number(const std::string& name, double low, double high,
                std::optional<double> fallback = {}) {
    return (*this)[name].number(low, high, fallback);
  }

  void refuse_others() const {
    for (const std::string& name : step_.keys()) {
      if (std::ranges::count(known_, name) > 0) continue;
      std::string list;
      for (const std::string& known : known_) list += (list.empty() ? "" : ", ") + known;
      fail(ErrorCode::kModel, "there is no setting '{:.40}'; the settings are {}", name, list);
    }
  }

 private:
  JsonField step_;
  double rate_;
  std::vector<std::string> known_;
};

class DelayLine {
 public:
  explicit DelayLine(double samples) : past_(std::max<int64_t>(std::llround(samples), 1)) {}

  double length() const { return static_cast<double>(past_.size()); }
  double oldest() const { return past_[at_]; }

  void push(double value) {
    past_[at_] = flushed(value);
    if (++at_ == past_.size()) at_ = 0;
  }

 private:
  std::vector<double> past_;
  size_t at_ = 0;
};

// Each effect below maps one sample at a time, so none can depend on where chunks are cut.

class Gain {
 public:
  explicit Gain(Settings& settings) : factor_(from_db(settings.number("db", -kMaxDb, kMaxDb))) {}

  double operator()(double x) const { return x * factor_; }

 private:
  double factor_;
};

// A filter of the second order, by the bilinear transform of its analogue form.
class Biquad {
 public:
  Biquad(Settings& settings, std::string_view type) {
    const double frequency = settings.number("frequency", 10, kMaxFrequency);
    const bool is_band = type == "peaking" || type == "bandpass" || type == "notch";
    const double q = settings.number("q", 0.1, 30, is_band ? 1 : std::numbers::sqrt2 / 2);
    const bool has_gain = type == "peaking" || type.ends_with("shelf");
    const double gain = has_gain ? from_db(settings.number("db", -30, 30)) : 1;
    const auto [top, bottom] = analogue(type, q, std::sqrt(gain));
    if (2 * frequency >= settings.rate()) {
      b_ = {top[0] / bottom[0], 0, 0};  // all that the audio holds lies below the frequency
      return;
    }
    const double warp = std::tan(std::numbers::pi * frequency / settings.rate());
    b_ = digital(top, warp);
    a_ = digital(bottom, warp);
    for (double& coefficient : b_) coefficient /= a_[0];
    a_ = {1, a_[1] / a_[0], a_[2] / a_[0]};
  }

  double operator()(double x) {
    const double y = b_[0] * x + state_[0];
    state_ = {flushed(b_[1] * x - a_[1] * y + state_[1]), flushed(b_[2] * x - a_[2] * y)};
    return y;
  }

  double tail() const {
    const double discriminant = a_[1] * a_[1] - 4 * a_[2];
    const double largest_pole =
        discriminant < 0 ? std::sqrt(a_[2]) : (std::abs(a_[1]) + std::sqrt(discriminant)) / 2;
    return 2 + steps_to_fade(std::min(largest_pole, 1 - 1e-9));
  }

 private:
  using Polynomial = std::array<double, 3>;  // from the constant term up

  // The numerator and the denominator in s, for a frequency of 1. `a` is the root of the gain.
  static std::array<Polynomial, 2> analogue(std::string_view type, double q, double a) {
    const Polynomial poles = {1, 1 / q, 1};
    const double slope = std::sqrt(a) / q;
    if (type == "lowpass") return {{{1, 0, 0}, poles}};
    if (type == "highpass") return {{{0, 0, 1}, poles}};
    if (type == "bandpass") return {{{0, 1 / q, 0}, poles}};
    if (type == "notch") return {{{1, 0, 1}, poles}};
    if (type == "allpass") return {{{1, -1 / q, 1}, poles}};
    if (type == "lowshelf") return {{{a * a, a * slope, a}, {1, slope, a}}};
    if (type == "highshelf") return {{{a, a * slope, a * a}, {a, slope, 1}}};
    return {{{1, a / q, 1}, {1, 1 / (a * q), 1}}};
  }

  static Polynomial digital(const Polynomial& p, double warp) {
    const double constant = p[0] * warp * warp;
    return {constant + p[1] * warp + p[2], 2 * (constant - p[2]), constant - p[1] * warp + p[2]};
  }

  Polynomial b_ = {};
  Polynomial a_ = {1, 0, 0};
  std::array<double, 2> state_ = {};
};

class Equalizer {
 public:
  static constexpr size_t kMaxBands = 32;

  explicit Equalizer(Settings& settings) {
    const JsonField list = settings["bands"];
    const std::vector<JsonField> bands = list.elements();
    if (bands.empty() || bands.size() > kMaxBands) list.reject("a list of 1 to 32 bands");
    for (const JsonField& band : bands) {
      Settings own(band, static_cast<int>(settings.rate()));
      bands_.emplace_back(own, "peaking");
      own.refuse_others();
    }
  }

  double operator()(double x) {
    for (Biquad& band : bands_) x = band(x);
    return x;
  }

  double tail() const {
    double longest = 0;
    for (const Biquad& band : bands_) longest = std::max(longest, band.tail());
    return longest;
  }

 private:
  std::vector<Biquad> bands_;
};

// It holds the peaks of the reduction that the level calls for, and then smooths their onsets.
class Compressor {
 public:
  explicit Compressor(Settings& settings)
      : threshold_(settings.number("threshold_db", -100, 0, -20)),
        slope_(1 - 1 / settings.number("ratio", 1, 1000, 4)),
        attack_(retention(settings.number("attack", 0, 1, 0.005) * settings.rate())),
        release_(retention(settings.number("release", 0, 10, 0.1) * settings.rate())),
        makeup_(settings.number("makeup_db", -kMaxDb, kMaxDb, 0)) {}

  double operator()(double x) {
    const double level = 20 * std::log10(std::max(std::abs(x), 1e-10));
    const double wanted = slope_ * std::max(level - threshold_, 0.0);
    peak_ = flushed(std::max(wanted, release_ * peak_ + (1 - release_) * wanted));
    reduction_ = flushed(attack_ * reduction_ + (1 - attack_) * peak_);
    return x * from_db(makeup_ - reduction_);
  }

 private:
  static double retention(double samples) { return samples > 0 ? std::exp(-1 / samples) : 0; }

  double threshold_;
  double slope_;
  double attack_;
  double release_;
  double makeup_;
  double peak_ = 0;  // these two in dB
  double reduction_ = 0;
};

class Echo {
 public:
  explicit Echo(Settings& settings)
      : line_(settings.number("delay", 0.001, 5, 0.25) * settings.rate()),
        feedback_(settings.number("feedback", 0, 0.95, 0.3)),
        level_(settings.number("level", 0, 1, 0.5)) {}

  double operator()(double x) {
    const double delayed = line_.oldest();
    line_.push(x + feedback_ * delayed);
    return x + level_ * delayed;
  }

  double tail() const { return line_.length() * std::max(steps_to_fade(feedback_), 1.0); }

 private:
  DelayLine line_;
  double feedback_;
  double level_;
};

// Schroeder's: damped combs side by side, and then all-pass filters that thicken their echoes.
class Reverb {
 public:
  explicit Reverb(Settings& settings)
      : decay_(settings.number("decay", 0.1, 20, 1) * settings.rate()),
        damping_(settings.number("damping", 0, 0.9, 0.3)),
        mix_(settings.number("mix", 0, 1, 0.25)) {
    const double samples_per_ms = settings.rate() / 1000;
    double sign = 1;
    for (const double delay : kCombMs) {
      const DelayLine line(delay * samples_per_ms);
      const double feedback = from_db(-60 * line.length() / decay_);
      // So that, undamped, the reverberation has as much energy as its input.
      const double weight = sign * std::sqrt((1 - feedback * feedback) / kCombMs.size());
      combs_.push_back({line, feedback, weight});
      sign = -sign;
    }
    for (const double delay : kAllPassMs) all_passes_.emplace_back(delay * samples_per_ms);
  }

  double operator()(double x) {
    double wet = 0;
    for (Comb& comb : combs_) {
      const double delayed = comb.line.oldest();
      comb.smoothed = flushed((1 - damping_) * delayed + damping_ * comb.smoothed);
      comb.line.push(x + comb.feedback * comb.smoothed);
      wet += comb.weight * delayed;
    }
    for (DelayLine& line : all_passes_) {
      const double inner = wet + kDiffusion * line.oldest();
      wet = line.oldest() - kDiffusion * inner;
      line.push(inner);
    }
    return (1 - mix_) * x + mix_ * wet;
  }

  double tail() const {
    return decay_ * 4 / 3 + all_passes_.front().length() * steps_to_fade(kDiffusion);
  }

 private:
  static constexpr std::array kCombMs = {23.3, 26.9, 29.3, 31.7, 34.7, 37.3, 40.9, 43.9};
  static constexpr std::array kAllPassMs = {8.9, 5.3, 3.1, 1.3};
  static constexpr double kDiffusion = 0.6;

  struct Comb {
    DelayLine line;
    double feedback = 0;
    double weight = 0;
    double smoothed = 0;
  };

  double decay_;  // samples in which it falls by 60 dB
  double damping_;
  double mix_;
  std::vector<Comb> combs_;
  std::vector<DelayLine> all_passes_;
};

class Distortion {
 public:
  explicit Distortion(Settings& settings) : drive_(from_db(settings.number("db", 0, kMaxDb, 12))) {}

  double operator()(double x) const { return std::tanh(drive_ * x) / std::sqrt(drive_); }

 private:
  double drive_;
};

// At a depth of 2 this is a ring modulator.
class Tremolo {
 public:
  explicit Tremolo(Settings& settings)
      : step_(kTurn * settings.number("frequency", 0.1, 2000, 5) / settings.rate()),
        depth_(settings.number("depth", 0, 2, 0.5)) {}

  double operator()(double x) {
    return x * (1 - depth_ * (1 - std::cos(step_ * static_cast<double>(position_++))) / 2);
  }

 private:
  double step_;
  double depth_;
  int64_t position_ = 0;
};

template <typename Map>
class SampleEffect : public Effect {
 public:
  template <typename... More>
  explicit SampleEffect(Settings& settings, const More&... more)
      : map_(settings, more...), longest_tail_(kMaxTailSeconds * settings.rate()) {
    settings.refuse_others();
  }

  void process(std::span<float> samples) override {
    for (float& sample : samples) sample = static_cast<float>(map_(sample));
  }

  int64_t tail() const override {
    if constexpr (requires { map_.tail(); }) {
      return std::llround(std::min(map_.tail(), longest_tail_));
    }
    return 0;
  }

 private:
  Map map_;
  double longest_tail_;
};

std::unique_ptr<Effect> effect_of_type(const std::string& type, Settings& settings) {
  constexpr auto kFilters = std::to_array<std::string_view>(
      {"lowpass", "highpass", "bandpass", "notch", "allpass", "peaking", "lowshelf", "highshelf"});
  if (std::ranges::count(kFilters, type) > 0) {
    return std::make_unique<SampleEffect<Biquad>>(settings, type);
  }
  if (type == "gain") return std::make_unique<SampleEffect<Gain>>(settings);
  if (type == "equalizer") return std::make_unique<SampleEffect<Equalizer>>(settings);
  if (type == "compressor") return std::make_unique<SampleEffect<Compressor>>(settings);
  if (type == "echo") return std::make_unique<SampleEffect<Echo>>(settings);
  if (type == "reverb") return std::make_unique<SampleEffect<Reverb>>(settings);
  if (type == "distortion") return std::make_unique<SampleEffect<Distortion>>(settings);
  if (type == "tremolo") return std::make_unique<SampleEffect<Tremolo>>(settings);
  fail(ErrorCode::kModel,
       "there is no such type; the types are gain, lowpass, highpass, bandpass, notch, allpass, "
       "peaking, lowshelf, highshelf, equalizer, compressor, echo, reverb, distortion and tremolo");
}

}  // namespace

std::unique_ptr<Effect> make_effect(const JsonField& step, int sample_rate) {
  Settings settings(step.called(""), sample_rate);
  const std::string type = settings["type"].called("an effect's type").text();
  try {
    return effect_of_type(type, settings);
  } catch (const Error& error) {
    throw error.within(fmt::format("the effect '{:.40}'", type));
  }
}

}  // namespace linnet
