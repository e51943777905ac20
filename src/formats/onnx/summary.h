#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "ir/op_def.h"

namespace linnet {

// What an ONNX file states, whether or not Linnet can run it.
struct OnnxSummary {
  struct Port {
    std::string name;
    std::string type;   // "float32", "string", "sequence"
    std::string shape;  // as DeclaredShape writes it
  };
  struct Operator {
    std::string name;  // after its domain, if that is not the default
    int64_t count = 0;
    bool supported = false;
  };

  int64_t ir_version = 0;
  std::vector<std::pair<std::string, int64_t>> opsets;  // domain and version
  std::string producer;
  std::vector<Port> inputs;  // without those that have an initializer
  std::vector<Port> outputs;
  std::vector<Operator> operators;  // the most used first; subgraphs and called functions count
  int64_t parameters = 0;           // the elements of all initializers
  int64_t parameter_bytes = 0;
  std::vector<std::pair<std::string, std::string>> metadata;
};

// Reads no weights. Errors name the file.
OnnxSummary summarize_onnx(const std::filesystem::path& path, const OpSet& ops);

}  // namespace linnet
