#include "tasks/speech/kokoro_styles.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <map>
#include <string_view>

#include "base/convert.h"
#include "base/error.h"
#include "base/suggest.h"
#include "formats/npy.h"
#include "formats/zip.h"

namespace linnet {
namespace {

constexpr size_t kRowBytes = Styles::kWidth * sizeof(float);
// Published voices have 510 to 512. With one row, a voice has one style for all lengths.
constexpr size_t kFewestRows = 510;
constexpr size_t kMostRows = 512;
constexpr float kLargestValue = 1000;  // theirs stay below 10

constexpr std::string_view kArrayExtension = ".npy";

using Members = std::map<std::string, std::string_view>;

[[noreturn]] void refuse(std::string_view reason) {
  fail(ErrorCode::kModel, "this is not a Kokoro voice: {}", reason);
}

// NumPy and PyTorch store their members without compression.
Members members_of(std::string_view zip) {
  std::vector<ZipMember> listed;
  try {
    listed = zip_members(zip);
  } catch (const Error& error) {
    refuse(error.what());
  }
  Members members;
  for (const ZipMember& member : listed) {
    if (member.method != ZipMember::kStored) {
      refuse("it is a compressed archive; unpack it, or save it with numpy.savez");
    }
    members.emplace(member.name, member.stored);
  }
  return members;
}

std::vector<std::string> array_names(const Members& members) {
  std::vector<std::string> names;
  for (const auto& [name, bytes] : members) {
    if (name.ends_with(kArrayExtension)) names.push_back(name.substr(0, name.rfind('.')));
  }
  return names;
}

bool is_whole(size_t rows) { return rows == 1 || (rows >= kFewestRows && rows <= kMostRows); }

std::vector<float> from_bare(std::string_view bytes) {
  if (bytes.size() % kRowBytes == 0 && is_whole(bytes.size() / kRowBytes)) {
    std::vector<float> values(bytes.size() / sizeof(float));
    std::memcpy(values.data(), bytes.data(), bytes.size());
    return values;
  }
  if (bytes.starts_with("version https://git-lfs")) {
    refuse("it is a Git LFS pointer; fetch the voice itself with `git lfs pull`");
  }
  const size_t start = std::min(bytes.find_first_not_of(" \t\r\n\xEF\xBB\xBF"), bytes.size());
  if (bytes.substr(start).starts_with("<!") || bytes.substr(start).starts_with("<html")) {
    refuse("it is a web page; download the file itself, not the page that shows it");
  }
  refuse(fmt::format("it has {} bytes, where a voice has {}; download it again", bytes.size(),
                     kFewestRows * kRowBytes));
}

std::vector<float> from_array(std::string_view bytes) {
  const Tensor array = parse_npy(bytes);
  const Shape& shape = array.shape;
  const auto count = static_cast<size_t>(array.elements());
  if (!is_float(array.dtype) || shape.rank() == 0 || shape[shape.rank() - 1] != Styles::kWidth ||
      !is_whole(count / Styles::kWidth)) {
    refuse(fmt::format("it is {}, where a voice is float32[510, 1, 256]", array.describe()));
  }
  std::vector<float> values(count);
  convert(array.dtype, array.data, 1, DType::kF32, values.data(), array.elements());
  return values;
}

// The pickle is never run: one float32 tensor is the whole of its only storage.
std::vector<float> from_checkpoint(const Members& members) {
  std::vector<std::string_view> storages;
  bool has_floats = false;
  for (const auto& [name, bytes] : members) {
    if (name.find("/data/") != std::string::npos) storages.push_back(bytes);
    if (name.ends_with("/data.pkl")) has_floats = bytes.find("FloatStorage") != std::string::npos;
  }
  if (!has_floats || storages.size() != 1) {
    refuse("it is an archive, such as a model's checkpoint, that is not one float32 tensor");
  }
  return from_bare(storages.front());
}

std::vector<float> from_archive(const Members& members, const std::string& name) {
  const std::vector<std::string> names = array_names(members);
  if (names.empty()) return from_checkpoint(members);
  const std::string& wanted = name.empty() && names.size() == 1 ? names.front() : name;
  const auto found = members.find(wanted + std::string(kArrayExtension));
  if (found != members.end()) return from_array(found->second);
  const std::string suggestion = name.empty() ? "" : did_you_mean(name, names);
  fail(ErrorCode::kInvalidArgument, "it holds {} voices{}; {}", names.size(),
       name.empty() ? "" : ", but not '" + name + "'",
       suggestion.empty() ? "choose one, as in --speaker " + names.front() : suggestion);
}

std::vector<float> values_in(std::string_view bytes, const std::string& name) {
  if (bytes.starts_with(kZipMagic)) return from_archive(members_of(bytes), name);
  return bytes.starts_with("\x93NUMPY") ? from_array(bytes) : from_bare(bytes);
}

}  // namespace

Styles Styles::read(const ModelPath& file, const std::string& name) {
  const FileContent content = file.read();
  try {
    Styles styles;
    styles.values_ = values_in(content.text(), name);
    const auto is_sane = [](float value) { return std::abs(value) <= kLargestValue; };
    if (!std::ranges::all_of(styles.values_, is_sane)) {
      refuse("it holds NaN or huge numbers; download it again");
    }
    return styles;
  } catch (const Error& error) {
    throw error.within(file.string());
  }
}

std::vector<std::string> Styles::names_in(const ModelPath& file) {
  const FileContent content = file.read();
  if (!content.text().starts_with(kZipMagic)) return {};
  try {
    return array_names(members_of(content.text()));
  } catch (const Error& error) {
    throw error.within(file.string());
  }
}

// The first row is for one symbol, as in the PyTorch original.
void Styles::add_to(std::span<float> style, size_t symbols, double weight) const {
  const size_t row = std::clamp<size_t>(symbols, 1, rows()) - 1;
  for (size_t column = 0; column < kWidth; ++column) {
    style[column] += static_cast<float>(weight * values_[row * kWidth + column]);
  }
}

}  // namespace linnet
