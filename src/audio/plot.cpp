#include "audio/plot.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "audio/pcm.h"
#include "audio/plot_style.h"
#include "base/error.h"
#include "image/canvas.h"
#include "image/png.h"

namespace linnet {
namespace {

using image::Canvas;
using image::Colour;
using image::Rect;
using Align = Canvas::Align;
using plot_style::draw_frame;
using plot_style::kInk;
using plot_style::kLabelGap;
using plot_style::kPaper;
using plot_style::kRule;
using plot_style::kTickLength;
using plot_style::kWave;
using plot_style::Tick;
using plot_style::ticks_between;

constexpr int kWidth = 1200;
constexpr int kHeight = 720;
constexpr Rect kWaveform = {80, 40, 1000, 181};
constexpr Rect kSpectrogram = {80, 270, 1000, 385};
constexpr Rect kLegend = {1104, 270, 20, 385};
constexpr int kTitleGap = 22;

constexpr double kQuietestDecibels = -100;  // 0 is a sine at full scale
constexpr size_t kMaxColumns = 2048;
constexpr size_t kBlockSamples = size_t{1} << 14;

// Frames of about 20 ms show both a voice's harmonics and its consonants.
StftOptions analysis_at(int sample_rate) {
  check_rate_and_channels(sample_rate, 1);
  const int size = std::clamp<int>(std::bit_ceil<unsigned>(sample_rate / 50), 64, 1024);
  return {.size = size, .hop = size / 4, .padding = 0};
}

// From dark to light as `share` goes from 0 to 1, so that it reads in grey too.
Colour heat(double share) {
  constexpr std::array<Colour, 6> kStops = {
      {{6, 6, 20}, {52, 20, 104}, {140, 36, 120}, {222, 76, 76}, {250, 164, 50}, {255, 250, 200}}};
  const double place = std::clamp(share, 0.0, 1.0) * (kStops.size() - 1);
  const size_t below = std::min(static_cast<size_t>(place), kStops.size() - 2);
  Colour colour;
  for (size_t i = 0; i < colour.size(); ++i) {
    colour[i] = static_cast<uint8_t>(std::lround(
        std::lerp(kStops[below][i], kStops[below + 1][i], place - static_cast<double>(below))));
  }
  return colour;
}

int row_at(const Rect& box, double share) {
  return box.bottom() - 1 - static_cast<int>(std::lround(share * (box.height - 1)));
}

// `side` is where the labels go.
void draw_scale(Canvas& canvas, const Rect& box, Align side, std::string_view title,
                const std::vector<Tick>& ticks) {
  const bool left = side == Align::kLeft;
  const int x = left ? box.left - kLabelGap : box.right() + kLabelGap;
  const Align align = left ? Align::kRight : Align::kLeft;
  canvas.write(title, x, box.top - kTitleGap, align, kInk);
  for (const Tick& tick : ticks) {
    const int y = row_at(box, tick.share);
    canvas.fill({left ? box.left - kTickLength : box.right(), y, kTickLength, 1}, kInk);
    canvas.write(tick.label, x, y, align, kInk);
  }
}

void draw_time(Canvas& canvas, double seconds) {
  for (const Tick& tick : ticks_between(0, seconds, 10)) {
    const int x =
        kWaveform.left + static_cast<int>(std::lround(tick.share * (kWaveform.width - 1)));
    canvas.fill({x, kWaveform.top, 1, kWaveform.height}, kRule);
    for (const Rect& box : {kWaveform, kSpectrogram}) {
      canvas.fill({x, box.bottom(), 1, kTickLength}, kInk);
    }
    canvas.write(tick.label, x, kSpectrogram.bottom() + 18, Align::kCentre, kInk);
  }
  canvas.write("seconds", kSpectrogram.left + kSpectrogram.width / 2, kSpectrogram.bottom() + 44,
               Align::kCentre, kInk);
}

void draw_waveform(Canvas& canvas, const AudioPlot::Columns& peaks) {
  draw_scale(canvas, kWaveform, Align::kLeft, "level", ticks_between(-1, 1, 4));
  const double width = kWaveform.width;
  for (int x = 0; x < kWaveform.width; ++x) {
    const std::vector<float> peak = peaks.between(x / width, (x + 1) / width);
    const int top = row_at(kWaveform, (1 + peak[0]) / 2);
    const int bottom = row_at(kWaveform, (1 - peak[1]) / 2);
    canvas.fill({kWaveform.left + x, top, 1, bottom - top + 1}, kWave);
  }
}

void draw_spectrogram(Canvas& canvas, const AudioPlot::Columns& powers, int size, int rate) {
  draw_scale(canvas, kSpectrogram, Align::kLeft, "kHz", ticks_between(0, rate / 2000.0, 8));
  const double full_scale = size * size / 16.0;  // a sine's power, under Hann's window
  const double width = kSpectrogram.width;
  for (int x = 0; x < kSpectrogram.width; ++x) {
    const std::vector<float> power = powers.between(x / width, (x + 1) / width);
    for (int y = 0; y < kSpectrogram.height; ++y) {
      const double bin = y * (size / 2.0) / (kSpectrogram.height - 1);
      const int below = std::min(static_cast<int>(bin), size / 2 - 1);
      const double mean = std::lerp(power[below], power[below + 1], bin - below);
      const double decibels = 10 * std::log10(std::max(mean / full_scale, 1e-20));
      canvas.fill({kSpectrogram.left + x, kSpectrogram.bottom() - 1 - y},
                  heat(1 - decibels / kQuietestDecibels));
    }
  }
}

void draw_legend(Canvas& canvas) {
  draw_scale(canvas, kLegend, Align::kRight, "dB", ticks_between(kQuietestDecibels, 0, 5));
  for (int y = 0; y < kLegend.height; ++y) {
    canvas.fill({kLegend.left, kLegend.bottom() - 1 - y, kLegend.width, 1},
                heat(y / (kLegend.height - 1.0)));
  }
}

}  // namespace

float AudioPlot::Columns::merged(float a, float b) const {
  return merge_ == Merge::kMax ? std::max(a, b) : a + b;
}

void AudioPlot::Columns::add(std::span<const float> step) {
  if (steps_++ % steps_per_column_ != 0) {
    float* last = &values_[values_.size() - rows_];
    for (size_t row = 0; row < rows_; ++row) last[row] = merged(last[row], step[row]);
    return;
  }
  if (values_.size() == kMaxColumns * rows_) {
    for (size_t column = 0; column < kMaxColumns / 2; ++column) {
      const float* pair = &values_[2 * column * rows_];
      for (size_t row = 0; row < rows_; ++row) {
        values_[column * rows_ + row] = merged(pair[row], pair[rows_ + row]);
      }
    }
    values_.resize(values_.size() / 2);
    steps_per_column_ *= 2;
  }
  values_.insert(values_.end(), step.begin(), step.end());
}

std::vector<float> AudioPlot::Columns::between(double from, double to) const {
  if (steps_ == 0) return std::vector<float>(rows_);
  const double columns = static_cast<double>(steps_) / static_cast<double>(steps_per_column_);
  const auto first = static_cast<int64_t>(from * columns);
  const int64_t end = std::clamp(static_cast<int64_t>(std::ceil(to * columns)), first + 1,
                                 static_cast<int64_t>(values_.size() / rows_));
  std::vector<float> result(&values_[first * rows_], &values_[first * rows_] + rows_);
  for (int64_t column = first + 1; column < end; ++column) {
    for (size_t row = 0; row < rows_; ++row) {
      result[row] = merged(result[row], values_[column * rows_ + row]);
    }
  }
  if (merge_ == Merge::kMean) {
    const int64_t steps = std::min(end * steps_per_column_, steps_) - first * steps_per_column_;
    for (float& value : result) value /= static_cast<float>(steps);
  }
  return result;
}

AudioPlot::AudioPlot(int sample_rate)
    : sample_rate_(sample_rate),
      stft_(analysis_at(sample_rate)),
      pending_((stft_.size() - stft_.hop()) / 2),  // centres each frame on its hop
      peaks_(2, Columns::Merge::kMax),
      powers_(stft_.bins(), Columns::Merge::kMean) {
  image::require_png();
}

void AudioPlot::add(std::span<const float> samples) {
  for (size_t at = 0; at < samples.size(); at += kBlockSamples) {
    const std::span part = samples.subspan(at, std::min(kBlockSamples, samples.size() - at));
    pending_.insert(pending_.end(), part.begin(), part.end());
    const std::span added = std::span(pending_).last(part.size());
    saturate(added);
    for (const float sample : added) peaks_.add(std::array{sample, -sample});
    if (pending_.size() >= kBlockSamples) {
      const size_t used = analyze(pending_, powers_);
      pending_.erase(pending_.begin(), pending_.begin() + static_cast<ptrdiff_t>(used));
    }
  }
  samples_ += std::ssize(samples);
}

void AudioPlot::add(std::span<const int16_t> samples) { add(from_pcm16(samples)); }

// Adds each whole frame, and returns where the next would start.
size_t AudioPlot::analyze(std::span<const float> samples, Columns& powers) const {
  const std::vector<float> spectrum = stft_.magnitudes(samples, 2);
  std::vector<float> column(stft_.bins());
  const size_t frames = spectrum.size() / column.size();
  for (size_t frame = 0; frame < frames; ++frame) {
    for (size_t bin = 0; bin < column.size(); ++bin) column[bin] = spectrum[bin * frames + frame];
    powers.add(column);
  }
  return frames * stft_.hop();
}

std::vector<std::byte> AudioPlot::png() const {
  Columns powers = powers_;
  std::vector<float> rest = pending_;
  rest.resize(rest.size() + stft_.size() / 2);
  analyze(rest, powers);

  Canvas canvas(image::Image({kWidth, kHeight}));
  canvas.fill({0, 0, kWidth, kHeight}, kPaper);
  for (const Rect& box : {kWaveform, kSpectrogram, kLegend}) draw_frame(canvas, box);
  draw_time(canvas, samples_ > 0 ? static_cast<double>(samples_) / sample_rate_ : 1);
  draw_waveform(canvas, peaks_);
  draw_spectrogram(canvas, powers, stft_.size(), sample_rate_);
  draw_legend(canvas);
  const std::string file = image::encode_png(canvas.image());
  const std::span<const std::byte> bytes = std::as_bytes(std::span(file));
  return {bytes.begin(), bytes.end()};
}

}  // namespace linnet
