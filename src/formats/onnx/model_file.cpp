#include "formats/onnx/model_file.h"

#include "formats/identify.h"
#include "formats/onnx/wire.h"

namespace linnet::onnx {
namespace {

// Earlier files need not list their operator sets.
constexpr int64_t kFirstIrWithOpsets = 3;

[[noreturn]] void refuse(std::string_view bytes, bool ends_early) {
  // Writers begin with field 1, the IR version.
  const bool begins_well = bytes.starts_with('\x08');
  if (begins_well && ends_early) {
    fail(ErrorCode::kModel, "the file is cut off after {} bytes; download or copy it again",
         bytes.size());
  }
  fail(ErrorCode::kModel, "{}",
       identify_wrong_model(bytes).value_or(
           "it is not an ONNX model, or is damaged; download or export it again"));
}

ModelProto parse_whole_model(std::string_view bytes) {
  ModelProto model;
  try {
    model = ModelProto::parse(bytes);
  } catch (const WireError& error) {
    refuse(bytes, error.ends_early());
  }
  // The operator sets follow the graph, so this finds a cut that falls between two fields.
  if (!model.graph || (model.opsets.empty() && model.ir_version >= kFirstIrWithOpsets)) {
    refuse(bytes, true);
  }
  return model;
}

}  // namespace

ModelFile ModelFile::parse(std::string_view bytes) {
  ModelFile file{.model = parse_whole_model(bytes)};
  file.graph = GraphProto::parse(file.model.graph.value_or(""));
  return file;
}

const OpDef* find_operator(const OpSet& ops, std::string_view qualified_type) {
  const OpDef* op = ops.find(qualified_type);
  return op != nullptr && !op->internal ? op : nullptr;
}

}  // namespace linnet::onnx
