#include "audio/pitch_plot.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>
#include <utility>

#include "audio/plot_style.h"
#include "image/canvas.h"
#include "image/png.h"

namespace linnet {
namespace {

using image::Canvas;
using image::Colour;
using image::Rect;
using Align = Canvas::Align;
using Bar = PitchPlot::Bar;
using plot_style::draw_frame;
using plot_style::kInk;
using plot_style::kLabelGap;
using plot_style::kPaper;
using plot_style::kRule;
using plot_style::kTickLength;
using plot_style::kWave;
using plot_style::Tick;
using plot_style::ticks_between;

constexpr int kSpareLanes = 2;
constexpr int kSearchedBeyond = 5;  // semitones past the lanes, so that a wrong pitch shows

constexpr int kWidth = 1400;
constexpr int kLeft = 70;
constexpr int kRollWidth = 1290;
constexpr int kTop = 44;
constexpr int kLineHeight = 20;  // of text
constexpr int kBelowRoll = 4 * kLineHeight + 10;
constexpr int kTallestLane = 16;
constexpr int kTallestRoll = 400;
constexpr double kRowSeconds = 12;
constexpr int kMostRows = 8;

constexpr Colour kBlackKey = {241, 242, 246};
constexpr Colour kNote = {176, 206, 238};
constexpr Colour kSung = {206, 44, 52};

constexpr auto kNames = std::to_array<std::string_view>(
    {"C", "C#", "D", "D#", "E", "F", "F#", "G", "G#", "A", "A#", "B"});

double hertz_of(double pitch) { return 440 * std::exp2((pitch - 69) / 12); }
double pitch_of(double hertz) { return 69 + 12 * std::log2(hertz / 440); }

int lane_of(const Bar& bar) { return static_cast<int>(std::lround(bar.pitch)); }

// One row of the picture.
struct Roll {
  Rect box;
  double from = 0;  // seconds
  double to = 0;
  int highest = 0;
  int lane = 0;  // pixels for a semitone

  int x(double seconds) const {
    const double share = std::clamp((seconds - from) / (to - from), 0.0, 1.0);
    return box.left + static_cast<int>(std::lround(share * (box.width - 1)));
  }

  int y(double pitch) const {
    const auto down = static_cast<int>(std::lround((highest + 0.5 - pitch) * lane));
    return box.top + std::clamp(down, 1, box.height - 1);
  }
};

void draw_lanes(Canvas& canvas, const Roll& roll) {
  draw_frame(canvas, roll.box);
  for (int lane = 0; lane * roll.lane < roll.box.height; ++lane) {
    const int pitch = roll.highest - lane;
    const std::string_view name = kNames[(pitch % 12 + 12) % 12];
    if (name.size() > 1) {
      canvas.fill({roll.box.left, roll.box.top + lane * roll.lane, roll.box.width, roll.lane},
                  kBlackKey);
    }
    if (roll.lane < kTallestLane && name != "C" && name != "E" && name != "G") continue;
    canvas.fill({roll.box.left - kTickLength, roll.y(pitch), kTickLength, 1}, kInk);
    canvas.write(fmt::format("{}{}", name, pitch / 12 - 1), roll.box.left - kLabelGap,
                 roll.y(pitch), Align::kRight, kInk);
  }
}

void draw_time(Canvas& canvas, const Roll& roll) {
  for (const Tick& tick : ticks_between(roll.from, roll.to, 13)) {
    const int x = roll.x(std::lerp(roll.from, roll.to, tick.share));
    canvas.fill({x, roll.box.top, 1, roll.box.height}, kRule);
    canvas.fill({x, roll.box.bottom(), 1, kTickLength}, kInk);
    canvas.write(tick.label, x, roll.box.bottom() + kLineHeight - 2, Align::kCentre, kInk);
  }
}

// A label takes the first of two lines that has room for it, if either has.
void draw_bars(Canvas& canvas, const Roll& roll, std::span<const Bar> bars) {
  std::array<int, 2> free_from = {};
  for (const Bar& bar : bars) {
    if (bar.end <= roll.from || bar.start >= roll.to) continue;
    const int left = roll.x(bar.start);
    const int top = roll.y(bar.pitch + 0.5);
    canvas.fill({left, top, std::max(roll.x(bar.end) - left, 1), roll.lane}, kNote);
    if (bar.start < roll.from) continue;
    canvas.fill({left, top, 1, roll.lane}, kWave);
    const size_t line = left >= free_from[0] ? 0 : 1;
    if (bar.label.empty() || left < free_from[line]) continue;
    const int width = canvas.width_of(bar.label);
    const int x = std::max(std::min(left, kWidth - width), free_from[line]);
    const int y = roll.box.bottom() + (2 + static_cast<int>(line)) * kLineHeight;
    canvas.write(bar.label, x, y, Align::kLeft, kWave);
    free_from[line] = x + width + kLabelGap;
  }
}

void draw_track(Canvas& canvas, const Roll& roll, std::span<const float> hertz,
                double first_seconds, double frame_seconds) {
  constexpr int kUnvoiced = -1;
  int last_y = kUnvoiced;
  for (size_t frame = 0; frame < hertz.size(); ++frame) {
    const double seconds = first_seconds + static_cast<double>(frame) * frame_seconds;
    if (seconds < roll.from || seconds > roll.to || hertz[frame] <= 0) {
      last_y = kUnvoiced;
      continue;
    }
    const int y = roll.y(pitch_of(hertz[frame]));
    if (last_y == kUnvoiced) last_y = y;
    const int left = roll.x(seconds - frame_seconds);
    canvas.fill({left, std::min(y, last_y) - 1, std::max(roll.x(seconds) - left, 2),
                 std::abs(y - last_y) + 2},
                kSung);
    last_y = y;
  }
}

void draw_key(Canvas& canvas) {
  constexpr int kMiddle = kTop / 2;
  canvas.fill({kLeft, kMiddle - 7, 30, 14}, kNote);
  canvas.write("notes", kLeft + 40, kMiddle, Align::kLeft, kInk);
  canvas.fill({kLeft + 140, kMiddle - 1, 30, 2}, kSung);
  canvas.write("sung pitch", kLeft + 180, kMiddle, Align::kLeft, kInk);
  canvas.write("time in seconds", kLeft + kRollWidth, kMiddle, Align::kRight, kInk);
}

}  // namespace

PitchPlot::PitchPlot(int sample_rate, std::vector<Bar> bars, double lead_in)
    : sample_rate_(sample_rate),
      bars_(std::move(bars)),
      lead_in_(lead_in),
      lowest_(lane_of(std::ranges::min(bars_, {}, &Bar::pitch)) - kSpareLanes),
      highest_(lane_of(std::ranges::max(bars_, {}, &Bar::pitch)) + kSpareLanes),
      tracker_(sample_rate, hertz_of(lowest_ - kSearchedBeyond),
               hertz_of(highest_ + kSearchedBeyond)) {
  image::require_png();
}

void PitchPlot::add(std::span<const float> samples) {
  samples_ += std::ssize(samples);
  tracker_.add(samples, hertz_);
}

std::vector<std::byte> PitchPlot::png() const {
  std::vector<float> hertz = hertz_;
  PitchTracker(tracker_).finish(hertz);

  const double seconds =
      std::max(static_cast<double>(samples_) / sample_rate_, lead_in_ + bars_.back().end);
  const int rows = std::clamp(static_cast<int>(std::ceil(seconds / kRowSeconds)), 1, kMostRows);
  const int lanes = highest_ - lowest_ + 1;
  const int lane = std::clamp(kTallestRoll / lanes, 1, kTallestLane);
  const int row_height = lanes * lane + kBelowRoll;
  const int height = kTop + rows * row_height;
  Canvas canvas(image::Image({kWidth, height}));
  canvas.fill({0, 0, kWidth, height}, kPaper);
  draw_key(canvas);
  for (int row = 0; row < rows; ++row) {
    const Roll roll = {.box = {kLeft, kTop + row * row_height, kRollWidth, lanes * lane},
                       .from = seconds * row / rows - lead_in_,
                       .to = seconds * (row + 1) / rows - lead_in_,
                       .highest = highest_,
                       .lane = lane};
    draw_lanes(canvas, roll);
    draw_time(canvas, roll);
    draw_bars(canvas, roll, bars_);
    draw_track(canvas, roll, hertz, -lead_in_, pitch_frame_seconds(sample_rate_));
  }
  const std::string file = image::encode_png(canvas.image());
  const std::span<const std::byte> bytes = std::as_bytes(std::span(file));
  return {bytes.begin(), bytes.end()};
}

}  // namespace linnet
