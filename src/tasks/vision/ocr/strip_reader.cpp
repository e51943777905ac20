#include "tasks/vision/ocr/strip_reader.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/unicode.h"

namespace linnet::vision {
namespace {

using image::Levels;
using image::Point;

struct Straightened {
  Tensor pixels;
  int width = 0;  // of the strip in it
  int padded_width = 0;
};

// A strip that shrinks is sampled several times in each pixel.
void draw_strip(const image::Image& picture, const Strip& strip, image::Size size,
                const image::TensorWriter& writer) {
  constexpr int kMostSamples = 8;
  const int samples =
      std::clamp(static_cast<int>(std::lround(strip.thickness / static_cast<float>(size.height))),
                 1, kMostSamples);
  const auto share = [&](int index, int count) {
    return (static_cast<float>(index) + 0.5F) / static_cast<float>(count * samples);
  };
  std::vector<Point> tops;
  for (int column = 0; column < size.width * samples; ++column) {
    tops.push_back(
        strip.at((share(column, size.width) - 0.5F) * strip.length, -strip.thickness / 2));
  }
  const Point across = on_turned_axes({0, strip.thickness}, -strip.angle);
  const auto sample_at = [&](int column, int row) {
    const float down = share(row, size.height);
    return image::sample(picture,
                         {tops[column].x + down * across.x, tops[column].y + down * across.y});
  };
  for (int y = 0; y < size.height; ++y) {
    for (int x = 0; x < size.width; ++x) {
      Levels sum = {};
      for (int row = y * samples; row < (y + 1) * samples; ++row) {
        for (int column = x * samples; column < (x + 1) * samples; ++column)
          sum += sample_at(column, row);
      }
      writer.set(x, y, sum / static_cast<float>(samples * samples));
    }
  }
}

Straightened straighten(const ImageInput& input, const image::Image& picture, const Strip& strip) {
  constexpr int kFrameWidth = 8;
  constexpr float kFineness = 16;  // keeps the proportions of a small strip
  const auto side = [](float length) { return std::max(static_cast<int>(length * kFineness), 1); };
  image::Placement placement = input.steps().place({side(strip.length), side(strip.thickness)});
  // Padding to the width that it was trained with reads no better.
  if (!input.form().width)
    placement.tensor.width = (placement.scaled.width / kFrameWidth + 3) * kFrameWidth;
  const image::Rect covered = {0, 0, placement.covered().width, placement.covered().height};
  const Tensor pixels = input.tensor_of(placement.tensor, [&](const image::TensorWriter& writer) {
    writer.pad_around(covered);
    draw_strip(picture, strip, covered.size(), writer);
  });
  return {pixels, covered.width, placement.tensor.width};
}

bool is_digit(char32_t c) { return c >= U'0' && c <= U'9'; }

bool may_have_space_between(char32_t a, char32_t b) {
  const auto is_mark = [](char32_t c) {
    return std::u32string_view(U".,:/-").find(c) != std::u32string_view::npos;
  };
  const bool is_in_number = (is_digit(a) && is_mark(b)) || (is_mark(a) && is_digit(b));
  return !is_space(a) && !is_space(b) && !is_caseless_letter(a) && !is_caseless_letter(b) &&
         !is_in_number;
}

// Recognisers that learnt mostly from Chinese leave out many spaces, but they still rate those far
// above the places that have none.
std::vector<CtcToken> with_faint_spaces(std::vector<CtcToken> tokens, const CtcFrames& frames,
                                        const Alphabet& alphabet) {
  constexpr float kLeastProbability = 0.003F;
  const std::optional<int32_t> space = alphabet.id_of(" ", frames.classes());
  if (!space) return tokens;
  std::vector<CtcToken> all;
  char32_t before = U' ';
  for (const CtcToken& token : tokens) {
    const char32_t next = from_utf8(alphabet.symbol(token.id, frames.classes()) + ' ').front();
    if (may_have_space_between(std::exchange(before, next), next)) {
      CtcToken best;
      for (int64_t frame = all.back().frame + 1; frame < token.frame; ++frame) {
        if (frames[frame][*space] > best.probability) best = {*space, frame, frames[frame][*space]};
      }
      if (best.probability > kLeastProbability) all.push_back(best);
    }
    all.push_back(token);
  }
  return all;
}

// They also write the full-width signs that belong among Chinese characters.
void narrow_signs(std::vector<Letter>& letters) {
  if (std::ranges::any_of(letters, is_caseless_letter, &Letter::character)) return;
  for (Letter& letter : letters) {
    const bool is_wide = letter.character >= U'\uFF01' && letter.character <= U'\uFFE6';
    if (is_wide) letter.character = compatible({&letter.character, 1}).front();
  }
}

}  // namespace

Cell read_strip(const LineReader& reader, Runner& runner, const image::Image& picture,
                const Strip& strip) {
  const Straightened line = straighten(reader.network().input(), picture, strip);
  const CtcFrames frames = reader.frames_of(runner, line.pixels);
  const Alphabet& alphabet = reader.alphabet();
  const std::vector<CtcToken> tokens =
      with_faint_spaces(decode_ctc(frames, alphabet.blank(), 1), frames, alphabet);

  // A letter reaches halfway to its neighbours. All these are shares of the strip's length.
  const auto centre_of = [&](size_t index) {
    return (static_cast<float>(tokens[index].frame) + 0.5F) / static_cast<float>(frames.size()) *
           static_cast<float>(line.padded_width) / static_cast<float>(line.width);
  };
  const auto edge_before = [&](size_t index) {
    if (index == 0 || index == tokens.size()) return index == 0 ? 0.0F : 1.0F;
    return std::min((centre_of(index - 1) + centre_of(index)) / 2, 1.0F);
  };
  Cell cell = {strip};
  for (size_t index = 0; index < tokens.size(); ++index) {
    const image::Box box = strip.bounds(edge_before(index), edge_before(index + 1))
                               .clipped(image::whole_box(picture.size()));
    for (const char32_t c : from_utf8(alphabet.symbol(tokens[index].id, frames.classes()))) {
      const bool follows_space = cell.letters.empty() || cell.letters.back().character == U' ';
      if (is_space(c) && follows_space) continue;
      cell.letters.push_back({is_space(c) ? U' ' : c, tokens[index].probability, box});
    }
  }
  if (!cell.letters.empty() && cell.letters.back().character == U' ') cell.letters.pop_back();
  narrow_signs(cell.letters);
  return cell;
}

}  // namespace linnet::vision
