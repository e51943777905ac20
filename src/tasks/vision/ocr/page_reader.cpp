#include "tasks/vision/ocr/page_reader.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "engine/shared_threads.h"
#include "tasks/vision/ocr/strip_reader.h"

namespace linnet::vision {
namespace {

constexpr float kHalfTurn = std::numbers::pi_v<float>;
constexpr float kLeastConfidence = 0.5F;  // of text that is kept, as in PP-OCR
constexpr float kSure = 0.9F;

image::Preprocessing detector_steps(const Model& /*model*/, const InputForm& /*form*/) {
  return {.fit = image::Fit::kLetterboxCorner,
          .padding = {255, 255, 255},
          .is_bgr = true,
          .normalization = image::kImageNet};
}

// Small pictures are enlarged, since the detector misses small print. Only the area is limited, so
// that a long receipt stays legible.
image::Placement place_for_detector(const ImageInput& input, image::Size picture, double zoom) {
  constexpr double kLeastSide = 736;
  constexpr double kMostGrowth = 3;
  constexpr double kMostArea = 3e6;
  constexpr int kStep = 32;
  if (input.form().width || input.form().height) return input.steps().place(picture);
  const double scale =
      zoom *
      std::min(std::clamp(kLeastSide / std::min(picture.width, picture.height), 1.0, kMostGrowth),
               std::sqrt(kMostArea / static_cast<double>(picture.area())));
  const auto side = [&](int length) {
    return kStep * std::clamp(static_cast<int>(std::lround(length * scale / kStep)), 1,
                              image::kMaxSide / kStep);
  };
  const image::Size size = {side(picture.width), side(picture.height)};
  return {picture, size, size};
}

float confidence_of(const Cell& cell) { return Excerpt::of(cell.letters).confidence; }

// A row of dashes or stars is a line that the printer drew.
bool is_rule(const Cell& cell) {
  const auto is_stroke = [](const Letter& letter) {
    return std::u32string_view(U" *★-—_=~#.").find(letter.character) != std::u32string_view::npos;
  };
  return cell.strip.length > 4 * cell.strip.thickness &&
         5 * std::ranges::count_if(cell.letters, is_stroke) >= 4 * std::ssize(cell.letters);
}

// Upside down, a recogniser finds fewer letters, and doubts them.
float evidence_in(const Cell& cell) {
  float sum = 0;
  for (const Letter& letter : cell.letters) sum += std::pow(letter.confidence, 4.0F);
  return sum;
}

float evidence_on(const Page& page) {
  float sum = 0;
  for (const Line& line : page.lines) {
    for (const Cell& cell : line.cells) sum += evidence_in(cell);
  }
  return sum;
}

}  // namespace

std::shared_ptr<const OcrModels> OcrModels::load(const OcrFiles& files, ModelOptions options) {
  options.scheduler = scheduler_for(options);
  const ModelBundle finder = ModelBundle::open(files.detector.value());
  finder.require_task(std::nullopt);
  ImageNetwork detector(finder, {options}, detector_steps);
  detector.model()->pass_on_fallback(options);
  const ModelBundle reader = ModelBundle::open(files.recognizer.value());
  const bool needs_spare =
      !files.alphabet && files.spare_alphabet && Alphabet::of(reader).is_empty();
  LineReader recognizer(reader, {options}, needs_spare ? files.spare_alphabet : files.alphabet);
  if (recognizer.alphabet().is_empty()) {
    fail(ErrorCode::kInvalidArgument,
         "{} has no list of its characters, in it or beside it; name one with --alphabet",
         files.recognizer.value());
  }
  return std::make_shared<const OcrModels>(OcrModels{std::move(detector), std::move(recognizer)});
}

PageReader::PageReader(std::shared_ptr<const OcrModels> models)
    : models_(std::move(models)),
      job_(models_->detector.scheduler()),
      detector_(models_->detector.model()),
      recognizer_(models_->recognizer.network().model()) {}

void PageReader::set_trace(Trace* trace) {
  detector_.set_trace(trace);
  recognizer_.set_trace(trace);
}

Regions PageReader::find_text(const image::Picture& picture, double zoom) {
  const ImageNetwork& network = models_->detector;
  const image::Placement placement = place_for_detector(network.input(), picture.size(), zoom);
  const Tensor pixels =
      network.input().tensor_of(placement.tensor, [&](const image::TensorWriter& writer) {
        writer.write(picture, placement, &network.pool());
      });
  const Tensor map = network.run(detector_, pixels).at(0);
  if (map.elements() != placement.tensor.area()) {
    fail(ErrorCode::kInvalidArgument, "{} gives {}, and not a text detector's map of the picture",
         network.model()->name(), map.describe());
  }
  const image::Box pixel = placement.to_picture({0, 0, 1, 1});
  try {
    return find_regions(map.span<const float>(), placement.tensor, {pixel.right, pixel.bottom});
  } catch (const Error& error) {
    throw error.within(picture.name());
  }
}

// It reads the first few strips, and leaves their cells for the caller.
bool PageReader::is_upside_down(const image::Image& picture, const std::vector<Strip>& strips,
                                std::vector<Cell>& cells) {
  constexpr size_t kSamples = 5;
  const auto samples = std::span(strips).first(std::min(strips.size(), kSamples));
  float upright = 0;
  size_t sure = 0;
  for (const Strip& strip : samples) {
    cells.push_back(read_strip(models_->recognizer, recognizer_, picture, strip));
    upright += evidence_in(cells.back());
    sure += confidence_of(cells.back()) > kSure ? 1 : 0;
  }
  if (2 * sure > samples.size()) return false;
  std::vector<Cell> others;
  float turned = 0;
  for (const Strip& strip : samples) {
    others.push_back(read_strip(models_->recognizer, recognizer_, picture, strip.turned_over()));
    turned += evidence_in(others.back());
  }
  if (turned <= 1.2F * upright) return false;
  cells = std::move(others);
  return true;
}

// Text that crosses the rest, as on a spine or an axis, may run either way.
Cell PageReader::read_either_way(const image::Image& picture, const Strip& strip,
                                 float page_angle) {
  Cell cell = read_strip(models_->recognizer, recognizer_, picture, strip);
  if (std::abs(strip.angle - page_angle) < kHalfTurn / 4) return cell;
  Cell other = read_strip(models_->recognizer, recognizer_, picture, strip.turned_over());
  return evidence_in(other) > evidence_in(cell) ? other : cell;
}

Page PageReader::read_at(const image::Image& pixels, const std::string& name, double zoom) {
  auto [strips, angle] = find_text({pixels, name}, zoom);
  // The longest that run with the page tell best which way is up.
  std::ranges::sort(strips, std::greater(), [page = angle](const Strip& strip) {
    return std::cos(strip.angle - page) * strip.length / strip.thickness;
  });
  std::vector<Cell> cells;
  if (is_upside_down(pixels, strips, cells)) {
    angle += kHalfTurn;
    std::ranges::transform(strips, strips.begin(), &Strip::turned_over);
  }
  for (const Strip& strip : std::span(strips).subspan(cells.size())) {
    cells.push_back(read_either_way(pixels, strip, angle));
  }
  std::erase_if(cells, [](const Cell& cell) {
    return confidence_of(cell) < kLeastConfidence || is_rule(cell);
  });
  return Page::arrange(std::move(cells), angle, pixels.size());
}

Page PageReader::read(const image::Picture& picture) {
  constexpr float kFewLetters = 8;
  constexpr double kFromAfar = 0.2;
  const Job::Turn turn(job_);
  const image::Image pixels = picture.pixels(&models_->detector.pool());
  Page page = read_at(pixels, picture.name(), 1);
  if (evidence_on(page) >= kFewLetters) return page;
  // The detector does not see letters that fill the picture, as on a sign.
  Page from_afar = read_at(pixels, picture.name(), kFromAfar);
  return std::move(evidence_on(from_afar) > evidence_on(page) + 1 ? from_afar : page);
}

}  // namespace linnet::vision
