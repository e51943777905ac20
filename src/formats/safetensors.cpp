#include "formats/safetensors.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <set>

#include "base/json_field.h"
#include "formats/identify.h"
#include "formats/identity.h"
#include "formats/lef/provider.h"
#include "formats/packed_folder.h"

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

Constant in_place(const TensorView& view, const FileContent& file) {
  if (file.mapping() != nullptr) return {view, file.mapping()};
  return Constant(Tensor(view, std::make_shared<const FileContent>(file)));
}

NamedConstants read_tensors(const FileContent& file) {
  const std::string_view header = header_of(file.text());
  const std::string_view data = file.text().substr(kLengthBytes + header.size());
  const JsonField entries = JsonField::parse_strict(header);
  NamedConstants tensors;
  for (const std::string& name : entries.keys()) {
    if (name == "__metadata__") continue;
    try {
      tensors.emplace(name, in_place(view_of(entries[name].called(""), data), file));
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
    shards.insert(shard.string());
  }
  return shards;
}

WeightFiles read_weights(const ModelPath& path, NamedConstants (*read)(const ModelPath&)) {
  WeightFiles weights;
  if (const auto provider = provider_of(path)) {
    for (const std::string& name : provider->tensor_names()) {
      weights.tensors.emplace(name, provider->tensor(name).value());
    }
    weights.identity = provider->identity();
    return weights;
  }
  const MappedFileLog log;
  weights.tensors = read(path);
  weights.identity = identity_of(log);
  return weights;
}

}  // namespace

NamedConstants read_safetensors(const ModelPath& file) {
  const FileContent content = file.read();
  try {
    return read_tensors(content);
  } catch (const Error& error) {
    throw Error(ErrorCode::kModel, error.what()).within(file.string());
  }
}

NamedConstants read_safetensors_folder(const ModelPath& folder) {
  const ModelPath whole = folder / "model.safetensors";
  const ModelPath index = folder / "model.safetensors.index.json";
  if (whole.exists() || !index.exists()) return read_safetensors(whole);
  NamedConstants tensors;
  for (const std::string& shard : read_json_file(index, shards_in)) {
    tensors.merge(read_safetensors(folder / shard));
  }
  return tensors;
}

WeightFiles WeightFiles::of_file(const ModelPath& file) {
  return read_weights(file, read_safetensors);
}

WeightFiles WeightFiles::of_folder(const ModelPath& folder) {
  return read_weights(folder, read_safetensors_folder);
}

}  // namespace linnet
