#include "tasks/packing/image_samples.h"

#include <algorithm>
#include <cctype>

#include "ir/builder.h"
#include "ir/call.h"
#include "ops/registry.h"

namespace linnet::packing {
namespace {

// The formats that only the operator ImageDecoder reads.
image::Image decode_other(std::string_view bytes) {
  const TensorView encoded = {DType::kU8, {std::ssize(bytes)}, const_cast<char*>(bytes.data())};
  const OpDef& decoder = standard_ops().get("ImageDecoder");
  const Attributes attributes = {{"pixel_format", "RGB"}};
  const std::array inputs = {&encoded};
  Arena scratch;
  std::array<int64_t, 2> sizes{};
  decoder.measure({attributes, inputs, {}, {}, scratch}, sizes);
  if (sizes[0] == 0 || sizes[1] == 0) {
    fail(ErrorCode::kInvalidArgument, "it is damaged, or is not a picture");
  }
  Tensor pixels(DType::kU8, {sizes[0], sizes[1], 3});
  const std::array<const TensorView*, 1> outputs = {&pixels};
  decoder.run({attributes, inputs, outputs, {}, scratch});

  image::check_size(sizes[1], sizes[0]);
  image::Image result({static_cast<int>(sizes[1]), static_cast<int>(sizes[0])});
  const auto* colours = pixels.as<const image::Colour>();
  for (int y = 0; y < result.size().height; ++y, colours += sizes[1]) {
    std::transform(colours, colours + sizes[1], result.row(y), image::pixel_of);
  }
  return result;
}

image::Picture open_any(const std::filesystem::path& file) {
  const MappedFile content(file);
  if (image::is_picture(content.text())) return image::Picture::open(file);
  try {
    return {decode_other(content.text()), file.string()};
  } catch (const Error& error) {
    throw error.within(file.string());
  }
}

vision::ImageInput input_for(const ModelBundle& files, const Port& port) {
  vision::InputForm form;
  try {
    form = vision::InputForm::of(port, files);
  } catch (const Error& error) {
    fail(error.code(), "{}; give it .npy files", error.what());
  }
  // PyTorch's layout mostly comes with its normalisation, whose range also covers the other two.
  const bool is_like_pytorch = form.layout == image::Layout::kChannelsFirst && form.channels == 3;
  const image::Preprocessing usual = {
      .size = image::Size{224, 224},
      .normalization = is_like_pytorch ? image::kImageNet : image::kZeroToOne};
  return {form, &files, usual, {}};
}

}  // namespace

bool is_image_file(const std::filesystem::path& file) {
  constexpr auto kExtensions = std::to_array<std::string_view>(
      {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"});
  std::string extension = file.extension().string();
  for (char& letter : extension) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return std::ranges::count(kExtensions, extension) > 0;
}

ImageReader::ImageReader(const Package& package, const Port& port)
    : ImageReader(
          ModelBundle{
              .name = package.name, .folder = package.folder(), .manifest = package.manifest()},
          port) {}

ImageReader::ImageReader(const ModelBundle& model, const Port& port)
    : input_(input_for(model, port)) {}

Tensor ImageReader::read(const std::filesystem::path& file) const {
  return input_.prepare(open_any(file), nullptr).tensor;
}

std::string ImageReader::normalization() const {
  const std::string_view name = input_.steps().normalization.name();
  return std::string(name.empty() ? "the model's config says" : name);
}

}  // namespace linnet::packing
