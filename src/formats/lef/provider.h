#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/lef/bytes.h"
#include "ir/constant.h"

namespace linnet::lef {

// The name of the graph that is the model. A file may hold others beside it.
inline constexpr std::string_view kMainGraph = "main";

// Texts by key. docs/lef.md lists a model's usual keys: name, version, author, description,
// license, architecture, sample_rate, mel_channels, hop_length, window_length and quantization.
using Metadata = std::map<std::string, std::string, std::less<>>;

// A graph that refers to its tensors by name.
struct StoredGraph {
  enum class Form : uint8_t {
    kCanonical,  // the simplified graph, as JSON
    kOnnx,       // an ONNX model
  };

  Form form = Form::kCanonical;
  Bytes bytes;
};

// The named parts of a model: those of a file, or of a file with changes laid over it.
// Immutable, so threads may share one. Errors begin with name().
class Provider {
 public:
  virtual ~Provider() = default;

  // As ModelSource's.
  virtual std::string name() const = 0;
  virtual std::string identity() const = 0;

  virtual const Metadata& metadata() const = 0;

  // Sorted.
  virtual std::vector<std::string> tensor_names() const = 0;
  virtual std::vector<std::string> file_names() const = 0;

  // Each gives nothing if it has none of that name. A tensor costs nothing until it is read.
  virtual std::optional<Constant> tensor(std::string_view name) const = 0;
  virtual std::optional<Bytes> file(std::string_view name) const = 0;
  virtual std::optional<StoredGraph> graph(std::string_view name) const = 0;

  // Throws if any byte is damaged. It reads the whole file, but only the first time, so every
  // ModelSource::import() over these parts ends by calling it. Opening does not.
  virtual void check() const = 0;
};

}  // namespace linnet::lef
