#include "image_flags.h"

#include <charconv>
#include <cmath>

#include "command.h"

namespace linnet::cli {
namespace {

// Empty unless all of the text is numbers with `mark` between them.
template <typename Number>
std::vector<Number> numbers_in(std::string_view text, char mark) {
  std::vector<Number> numbers;
  for (const char* at = text.begin();; ++at) {
    const auto [end, error] = std::from_chars(at, text.end(), numbers.emplace_back());
    if (error != std::errc() || (end != text.end() && *end != mark)) return {};
    if (end == text.end()) return numbers;
    at = end;
  }
}

image::Size parse_size(const std::string& text) {
  constexpr int kMostSide = 16384;
  const std::vector<int> sides = numbers_in<int>(text, 'x');
  if (sides.empty() || sides.size() > 2 || std::ranges::min(sides) < 1 ||
      std::ranges::max(sides) > kMostSide) {
    throw UsageError(fmt::format(
        "--image-size: '{}' is not a size such as 224 or 640x480, up to {}", text, kMostSide));
  }
  return {sides.front(), sides.back()};
}

image::Triple parse_triple(const std::string& text, std::string_view option, double lowest) {
  const std::vector<double> numbers = numbers_in<double>(text, ',');
  const auto is_sound = [&](double number) { return number >= lowest && number <= 1e6; };
  if ((numbers.size() != 1 && numbers.size() != 3) || !std::ranges::all_of(numbers, is_sound)) {
    throw UsageError(fmt::format("{}: '{}' is not one {}number or three, such as 0.5,0.4,0.3",
                                 option, text, lowest > 0 ? "positive " : ""));
  }
  return {numbers.front(), numbers[numbers.size() / 2], numbers.back()};
}

}  // namespace

void ImageFlags::declare(Options& options) {
  options.add("--image-size", size, "The size that the model sees, if it takes any")
      .value_name("WIDTHxHEIGHT");
  options.add("--image-fit", fit, "How a picture is brought to that size")
      .choices(choices_of(image::kFitNames));
  options.add("--image-crop", crop_fraction, "Keep this share of each side, such as 0.875")
      .range(0.1, 1);
  options.add("--image-filter", filter, "How it is resampled")
      .choices(choices_of(image::kFilterNames));
  options.add("--image-padding", padding, "The level around a letterboxed picture").range(0, 255);
  options.add("--image-normalize", normalization, "What its levels become")
      .choices(choices_of(image::kNormalizationNames));
  options.add("--image-mean", mean, "Subtract these from levels that go from 0 to 1")
      .value_name("R,G,B");
  options.add("--image-std", deviation, "And then divide by these").value_name("R,G,B");
  options.add("--image-layout", layout, "Where the channels are, if the input does not show it")
      .choices(choices_of(image::kLayoutNames));
  options.add("--image-colours,--image-colors", colours, "The order of the channels")
      .choices({"rgb", "bgr"});
}

vision::ImageSettings ImageFlags::settings() const {
  vision::ImageSettings settings = {.fit = chosen<image::Fit>(fit, image::kFitNames),
                                    .crop_fraction = crop_fraction,
                                    .filter = chosen<image::Filter>(filter, image::kFilterNames),
                                    .padding = padding,
                                    .layout = chosen<image::Layout>(layout, image::kLayoutNames)};
  if (size) settings.size = parse_size(*size);
  if (normalization) settings.normalization = image::Normalization::named(*normalization);
  if (mean) settings.mean = parse_triple(*mean, "--image-mean", -1e6);
  if (deviation) settings.deviation = parse_triple(*deviation, "--image-std", 1e-6);
  if (colours) settings.is_bgr = colours == "bgr";
  return settings;
}

void VisionFlags::declare(Options& options) {
  options
      .add("MODEL", model,
           "A checkpoint's or a blueprint's folder, an ONNX or LEF file, or a name on the hub")
      .required();
  image.declare(options);
  extensions.declare(options);
  engine.declare(options);
}

vision::VisionOptions VisionFlags::options() const {
  return {engine.model_options(), image.settings()};
}

ModelBundle VisionFlags::open() const {
  const std::optional<ModelPath> extended = extensions.extended(model);
  return extended ? ModelBundle::of_packed(model, *extended) : ModelBundle::open(model);
}

}  // namespace linnet::cli
