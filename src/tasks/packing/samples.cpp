#include "tasks/packing/samples.h"

#include <algorithm>

#include "base/convert.h"
#include "base/text_decoder.h"
#include "base/unicode.h"
#include "engine/made_up_inputs.h"
#include "formats/tensor_file.h"
#include "tasks/packing/image_samples.h"
#include "tasks/packing/text_samples.h"

namespace linnet::packing {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kMadeUpSamples = 3;

bool has_extension(const fs::path& file, std::initializer_list<std::string_view> extensions) {
  return std::ranges::count(extensions, file.extension().string()) > 0;
}

bool is_tensor_file(const fs::path& file) {
  return has_extension(file, {".npy", ".pb", ".f32", ".i32"});
}

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code error;
  std::vector<fs::path> entries;
  for (const fs::path& entry : fs::directory_iterator(folder, error)) {
    if (!entry.filename().string().starts_with('.')) entries.push_back(entry);
  }
  if (error) fail(ErrorCode::kIo, "cannot read {}: {}", folder.string(), error.message());
  std::ranges::sort(entries);
  return entries;
}

// NumPy's default is float64, which few models take.
Tensor read_for(const fs::path& file, const Port& port) {
  Tensor given = read_tensor_file(file, DeclaredShape::parse(port.shape));
  const bool converts = (is_float(given.dtype) && is_float(port.dtype)) ||
                        (is_integer(given.dtype) && is_integer(port.dtype));
  if (given.dtype == port.dtype || !converts) return given;
  Tensor converted(port.dtype, given.shape);
  convert(given.dtype, given.data, 1, port.dtype, converted.data, given.elements());
  return converted;
}

// The tensor as it is, or with a batch axis, or as the runs that are stacked in it.
std::vector<Tensor> runs_in(const Tensor& tensor, const DeclaredShape& declared) {
  const auto owner = std::make_shared<const Tensor>(tensor);
  const auto rows_as = [&](const Shape& shape) {
    std::vector<Tensor> rows;
    const size_t bytes = shape.elements() * size_of(tensor.dtype);
    for (size_t offset = 0; offset < tensor.byte_size(); offset += bytes) {
      rows.emplace_back(TensorView{tensor.dtype, shape, tensor.bytes() + offset}, owner);
    }
    return rows;
  };
  if (declared.admits(tensor.shape)) return {tensor};
  const std::vector<int64_t> sizes(tensor.shape.begin(), tensor.shape.end());
  const auto reshaped = [&](bool adds_batch, size_t first) {
    Shape shape;
    if (adds_batch) shape.push_back(1);
    for (size_t axis = first; axis < sizes.size() && shape.rank() < kMaxRank; ++axis) {
      shape.push_back(sizes[axis]);
    }
    return shape;
  };
  for (const Shape& shape : {reshaped(true, 0), reshaped(true, 1), reshaped(false, 1)}) {
    if (declared.admits(shape)) return rows_as(shape);
  }
  return {};
}

Samples read_lone_input(const fs::path& file, const Port& port) {
  const Tensor tensor = read_for(file, port);
  Samples samples;
  for (const Tensor& run : runs_in(tensor, DeclaredShape::parse(port.shape))) {
    samples.emplace_back().add(port.name, run);
  }
  if (samples.empty()) {
    fail(ErrorCode::kInvalidArgument, "{} is {}, but the input '{}' is {}{}", file.string(),
         tensor.describe(), port.name, name_of(port.dtype), port.shape);
  }
  return samples;
}

// Each file is named for its input, or numbered as in ONNX's test data.
Sample read_inputs(const fs::path& folder, const std::vector<Port>& ports) {
  const std::vector<fs::path> files = entries_of(folder);
  Sample sample;
  for (const Port& port : ports) {
    const auto named = [&](const std::string& stem) {
      return std::ranges::find_if(
          files, [&](const fs::path& file) { return is_tensor_file(file) && file.stem() == stem; });
    };
    auto found = named(port.name);
    if (found == files.end()) found = named(fmt::format("input_{}", sample.inputs.size()));
    if (found == files.end()) {
      fail(ErrorCode::kInvalidArgument, "{0} has no file for the input '{1}'; add {1}.npy",
           folder.string(), port.name);
    }
    sample.add(port.name, read_for(*found, port));
  }
  return sample;
}

std::vector<std::string> read_lines(const fs::path& file) {
  const MappedFile content(file);
  TextDecoder decoder;
  std::string text;
  try {
    text = to_utf8(decoder.decode(content.text()));
    text += to_utf8(decoder.finish());
  } catch (const Error& error) {
    throw error.within(file.string());
  }
  std::vector<std::string> lines;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find_first_of("\r\n", start), text.size());
    if (text.find_first_not_of(" \t", start) < end)
      lines.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return lines;
}

}  // namespace

void Sample::add(std::string name, Tensor tensor) {
  inputs.push_back({std::move(name), tensor});
  tensors.push_back(std::move(tensor));
}

Samples usual_samples(const Package& package, const Model& model) {
  Samples samples = samples_of_texts(package, model, usual_texts());
  if (!samples.empty()) return samples;
  for (uint64_t seed = 0; seed < kMadeUpSamples; ++seed) {
    Sample& sample = samples.emplace_back();
    for (const auto& [name, tensor] : make_up_inputs(model.inputs(), {}, {}, seed)) {
      sample.add(name, tensor);
    }
  }
  return samples;
}

Samples read_samples(const fs::path& folder, const Package& package, const Model& model) {
  const std::vector<Port>& ports = model.inputs();
  const std::vector<fs::path> entries = entries_of(folder);
  Samples samples;
  const auto add = [&](const Samples& more) {
    samples.insert(samples.end(), more.begin(), more.end());
  };
  if (ports.size() > 1 && std::ranges::any_of(entries, is_tensor_file)) {
    samples.push_back(read_inputs(folder, ports));
  }
  std::vector<fs::path> recordings;
  for (const fs::path& entry : entries) {
    if (fs::is_directory(entry)) {
      samples.push_back(read_inputs(entry, ports));
    } else if (is_tensor_file(entry) && ports.size() == 1) {
      add(read_lone_input(entry, ports[0]));
    } else if (is_image_file(entry) && ports.size() == 1) {
      const ImageReader reader(package, ports[0]);
      samples.emplace_back().add(ports[0].name, reader.read(entry));
      samples.back().origin = "pictures normalised as " + reader.normalization();
    } else if (entry.extension() == ".txt") {
      add(samples_of_texts(package, model, read_lines(entry)));
    } else if (has_extension(entry, {".wav", ".flac", ".mp3", ".ogg", ".opus", ".aiff"})) {
      recordings.push_back(entry);
    }
  }
  if (!recordings.empty() && package.manifest().task == Manifest::Task::kTranscription) {
    return samples_of_recordings(package, recordings);  // any texts are their transcripts
  }
  if (samples.empty()) {
    fail(ErrorCode::kInvalidArgument,
         "{} holds no sample that suits {}; add its inputs as .npy files", folder.string(),
         package.name);
  }
  return samples;
}

}  // namespace linnet::packing
