#include "formats/safetensors.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <set>

#include "base/json_field.h"
#include "formats/identify.h"

namespace linnet {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLengthBytes = 8;
constexpr uint64_t kMaxHeaderBytes = uint64_t{16} << 20;

constexpr std::array<std::pair<std::string_view, DType>, 15> kTypes = {{
    {"F32", DType::kF32},
    {"F16", DType::kF16},
    {"BF16", DType::kBF16},
    {"F64", DType::kF64},
    {"I8", DType::kI8},
    {"I16", DType::kI16},
    {"I32", DType::kI32},
    {"I64", DType::kI64},
    {"U8", DType::kU8},
    {"U16", DType::kU16},
    {"U32", DType::kU32},
    {"U64", DType::kU64},
    {"BOOL", DType::kBool},
    {"F8_E4M3", DType::kF8E4M3FN},
    {"F8_E5M2", DType::kF8E5M2},
}};

[[noreturn]] void fail_cut_off() {
  fail(ErrorCode::kModel, "the file is cut off; download it again");
}

std::string_view header_of(std::string_view bytes) {
  if (bytes.size() <= kLengthBytes || bytes[kLengthBytes] != '{') {
    // The rest of a verdict is advice about ONNX files.
    const std::string_view verdict = identify_wrong_model(bytes).value_or("it is damaged");
    fail(ErrorCode::kModel, "this is no safetensors file, since {}; download it again",
         verdict.substr(0, verdict.find_first_of(",;")));
  }
  uint64_t length = 0;
  std::memcpy(&length, bytes.data(), kLengthBytes);
  if (length > bytes.size() - kLengthBytes) fail_cut_off();
  if (length > kMaxHeaderBytes) fail(ErrorCode::kModel, "its header is over 16 MiB, the limit");
  return bytes.substr(kLengthBytes, length);
}

TensorView view_of(const JsonField& entry, std::string_view data) {
  const std::string type = entry["dtype"].text();
  const auto* known = std::ranges::find(kTypes, type, &decltype(kTypes)::value_type::first);
  if (known == kTypes.end())
    fail(ErrorCode::kNotImplemented, "the type {:.20} is not supported", type);
  TensorView view = {known->second};
  if (!entry["shape"].is_list()) entry["shape"].reject("a list");
  for (const JsonField& size : entry["shape"].elements())
    view.shape.push_back(size.integer(0, kMaxElements));
  view.shape.checked_elements();

  const std::vector<JsonField> offsets = entry["data_offsets"].elements();
  if (offsets.size() != 2) entry["data_offsets"].reject("two numbers");
  const int64_t begin = offsets[0].integer(0, INT64_MAX);
  const int64_t end = offsets[1].integer(begin, INT64_MAX);
  if (static_cast<size_t>(end - begin) != view.byte_size()) {
    fail(ErrorCode::kModel, "{} takes {} bytes, but it has {}", view.describe(), view.byte_size(),
         end - begin);
  }
  if (end > std::ssize(data)) fail_cut_off();
  view.data = const_cast<char*>(data.data()) + begin;
  return view;
}

NamedConstants read_tensors(const std::shared_ptr<const MappedFile>& file) {
  const std::string_view header = header_of(file->text());
  const std::string_view data = file->text().substr(kLengthBytes + header.size());
  const JsonField entries = JsonField::parse_strict(header);
  NamedConstants tensors;
  for (const std::string& name : entries.keys()) {
    if (name == "__metadata__") continue;
    try {
      tensors.emplace(name, Constant(view_of(entries[name].called(""), data), file));
    } catch (const Error& error) {
      throw error.within(fmt::format("the tensor '{:.200}'", name));
    }
  }
  return tensors;
}

std::set<std::string> shards_in(const JsonField& index) {
  const JsonField map = index["weight_map"];
  if (!map.is_object()) map.reject("an object");
  std::set<std::string> shards;
  for (const std::string& tensor : map.keys()) {
    const fs::path shard = map[tensor].text();
    if (shard != shard.filename()) map[tensor].reject("the name of a file beside the index");
    shards.insert(shard);
  }
  return shards;
}

}  // namespace

NamedConstants read_safetensors(const fs::path& file) {
  const auto mapped = std::make_shared<const MappedFile>(file);
  try {
    return read_tensors(mapped);
  } catch (const Error& error) {
    throw Error(ErrorCode::kModel, error.what()).within(file.string());
  }
}

NamedConstants read_safetensors_folder(const fs::path& folder) {
  const fs::path whole = folder / "model.safetensors";
  const fs::path index = folder / "model.safetensors.index.json";
  std::error_code absent;
  if (fs::exists(whole, absent) || !fs::exists(index, absent)) return read_safetensors(whole);
  NamedConstants tensors;
  for (const std::string& shard : read_json_file(index, shards_in)) {
    tensors.merge(read_safetensors(folder / shard));
  }
  return tensors;
}

}  // namespace linnet
