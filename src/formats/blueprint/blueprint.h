// VolvoxAI's blueprint: a graph of fixed shapes in JSON, and its constants in safetensors.
// docs/blueprints.md says how each part is read.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/model_path.h"
#include "ir/constant.h"

namespace linnet::blueprint {

struct Operator;

using TensorId = size_t;  // in Blueprint::tensors

// The real value of an 8-bit code is (code - zero_point) * scale.
struct Codes {
  double scale = 1;
  int64_t zero_point = 0;
};

// A name that is written again stands for a new one of these from then on.
struct TensorInfo {
  enum class Origin : uint8_t { kInput, kConstant, kResult };

  std::string name;
  Origin origin = Origin::kResult;
  Shape shape;
  DType dtype = DType::kF32;
  std::optional<Constant> constant;
  std::optional<Codes> codes;  // if it is held in 8 bits
  bool is_overwritten = false;
};

struct NodeInfo {
  size_t index = 0;  // in the file
  std::string type;
  const Operator* op = nullptr;
  std::map<std::string, TensorId, std::less<>> inputs;
  std::vector<TensorId> outputs;  // in the order of their ports' names
  JsonField params;

  // The port `input` may also be called `x` or `data`.
  std::optional<TensorId> find(std::string_view port) const;
};

// An input or an output of the graph.
struct Terminal {
  TensorId tensor = 0;
  std::string source_name;  // in the model that was exported; may be empty
};

struct Files {
  // The blueprint that a folder, or one of its files, stands for. Nothing if it is something else.
  static std::optional<Files> find(const std::filesystem::path& path);

  ModelPath folder() const;

  ModelPath config;
  ModelPath weights;  // in a packed folder, it stands for the tensors
};

struct Blueprint {
  // Checks the wiring. Shapes and parameters are checked when a graph is built. Errors name the
  // file.
  static std::shared_ptr<const Blueprint> read(const Files& files);

  std::string label(const NodeInfo& node) const;  // "node 3 (Conv2D 'features')"
  std::optional<TensorId> find_input(std::string_view tensor_name) const;

  std::string name;    // the config's path
  std::string format;  // the exporter's mark, if any
  ModelPath folder;
  std::string identity;  // as ModelSource's
  std::vector<TensorInfo> tensors;
  std::vector<NodeInfo> nodes;
  std::vector<Terminal> inputs;
  std::vector<Terminal> outputs;
  bool squares_are_depth_first = false;  // whether a square dense weight is [K, N]
};

// What an input called `positions` holds unless it is given: 0, 1, 2, ...
inline constexpr std::string_view kPositions = "positions";
Tensor counting(DType dtype, const Shape& shape);

}  // namespace linnet::blueprint
