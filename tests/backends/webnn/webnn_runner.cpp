// webnn_runner MODEL FOLDER...: runs a model on the WebNN backend, once for each folder, from
// NAME.npy for each input to output_INDEX.npy. Its Host is the parent process, which is
// tests/web/run_webnn.mjs.
//
// A message is a count of parts, and then each part's length and bytes. Numbers take 32 bits. The
// first part of a request says what is asked, and that of its answer is empty or an error's code.
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "backends/cpu/cpu_backend.h"
#include "backends/webnn/webnn_backend.h"
#include "base/error.h"
#include "engine/compile.h"
#include "engine/open_source.h"
#include "formats/model_source.h"
#include "formats/tensor_file.h"
#include "ops/registry.h"
#include "runtime/session.h"

namespace linnet {
namespace {

namespace fs = std::filesystem;

void write_number(size_t number) {
  const auto narrow = static_cast<uint32_t>(number);
  std::cout.write(reinterpret_cast<const char*>(&narrow), sizeof(narrow));
}

uint32_t read_number() {
  uint32_t number = 0;
  if (!std::cin.read(reinterpret_cast<char*>(&number), sizeof(number))) {
    fail(ErrorCode::kIo, "the parent process has gone");
  }
  return number;
}

void tell(std::vector<std::string_view> parts, std::span<const webnn::Host::Bytes> more = {}) {
  for (const webnn::Host::Bytes bytes : more) {
    parts.emplace_back(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }
  write_number(parts.size());
  for (const std::string_view part : parts) {
    write_number(part.size());
    std::cout << part;
  }
  std::cout.flush();
}

std::vector<std::string> read_answer() {
  std::vector<std::string> parts(read_number());
  for (std::string& part : parts) {
    part.resize(read_number());
    std::cin.read(part.data(), std::ssize(part));
  }
  if (parts.at(0).empty()) return {parts.begin() + 1, parts.end()};
  const ErrorCode code = parts[0] == "hardware"           ? ErrorCode::kHardware
                         : parts[0] == "invalid-argument" ? ErrorCode::kInvalidArgument
                                                          : ErrorCode::kRuntime;
  throw Error(code, parts.at(1));
}

class ParentHost : public webnn::Host {
 public:
  void check(std::string_view json) override {
    tell({"check", json});
    read_answer();
  }

  GraphId build(std::string_view json, std::span<const Bytes> constants) override {
    tell({"build", json}, constants);
    return std::stoi(read_answer().at(0));
  }

  void run(GraphId id, std::span<const Bytes> inputs, std::span<const Bytes> outputs) override {
    std::string lengths;
    for (const Bytes output : outputs) lengths += std::to_string(output.size()) + " ";
    tell({"run", std::to_string(id), lengths}, inputs);
    const std::vector<std::string> results = read_answer();
    for (size_t index = 0; index < outputs.size(); ++index) {
      results.at(index).copy(reinterpret_cast<char*>(outputs[index].data()), outputs[index].size());
    }
  }

  void release(GraphId id) noexcept override { tell({"release", std::to_string(id)}); }
};

void run_in(const fs::path& folder, Session& session) {
  std::vector<Tensor> tensors;
  for (const int input : session.program().inputs) {
    tensors.push_back(read_tensor_file(folder / (session.program().tensors[input].name + ".npy")));
  }
  const std::vector<TensorView> inputs(tensors.begin(), tensors.end());
  int index = 0;
  for (const TensorView& output : session.run(inputs)) {
    const fs::path path = folder / ("output_" + std::to_string(index++) + ".npy");
    std::ofstream(path, std::ios::binary)
        << tensor_file_header(path, {"", output})
        << std::string_view(output.as<const char>(), output.byte_size());
  }
}

void report(const Error& error) {
  const std::string_view code = error.code() == ErrorCode::kHardware          ? "hardware"
                                : error.code() == ErrorCode::kInvalidArgument ? "invalid-argument"
                                                                              : "other";
  tell({"failed", code, error.what()});
}

// With the optional inputs that the first folder has.
Graph import_for(const ModelSource& source, std::span<char*> folders) {
  ImportedModel imported = source.import({standard_ops()});
  if (!folders.empty()) {
    std::vector<Tensor> tensors;
    std::vector<NamedTensor> known;
    for (const DeclaredPort& port : imported.inputs) {
      const fs::path path = fs::path(folders[0]) / (port.name + ".npy");
      if (!fs::exists(path)) continue;
      known.push_back({port.name, tensors.emplace_back(read_tensor_file(path))});
    }
    imported = source.import({standard_ops(), known});
  }
  if (!imported.graph) fail(ErrorCode::kNotImplemented, "{} is undecided", imported.undecided);
  return std::move(*imported.graph);
}

void run_all(const fs::path& model, std::span<char*> folders) {
  const std::unique_ptr<Backend> backend =
      make_webnn_backend(std::make_shared<ParentHost>(), make_cpu_backend(kernels::default_isa()));
  ThreadPool pool(1);
  Session session(compile(import_for(*open_source(model), folders), *backend), pool);
  tell({"loaded"});
  for (const char* folder : folders) {
    try {
      run_in(folder, session);
    } catch (const Error& error) {
      report(error);
    }
  }
}

}  // namespace
}  // namespace linnet

int main(int count, char** arguments) {
  if (count < 2) return 2;
  try {
    linnet::run_all(arguments[1], std::span(arguments, count).subspan(2));
  } catch (const linnet::Error& error) {
    linnet::report(error);
  }
  return 0;
}
