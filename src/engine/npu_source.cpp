#include "engine/npu_source.h"

#include "backends/npu/bundle_node.h"
#include "base/error.h"
#include "base/mapped_file.h"
#include "base/os/system.h"
#include "formats/model_source.h"

namespace linnet {
namespace {

namespace fs = std::filesystem;

DeclaredPort declared(const NpuPort& port) {
  DeclaredShape shape = {true, {DeclaredSize::open("batch")}};
  for (const uint32_t size : std::span(port.shape, port.rank)) shape.sizes.push_back({size});
  return {port.name, DType::kF32, shape};
}

class NpuSource : public ModelSource {
 public:
  explicit NpuSource(const fs::path& file) : name_(file.string()) {
    const MappedFile content(file);
    try {
      bundle_ = std::make_shared<npu::Bundle>(content.bytes());
    } catch (const Error& error) {
      throw error.within(name_);
    }
  }

  std::string name() const override { return name_; }

  ImportedModel import(const ImportRequest& request) const override {
    ImportedModel model = {{declared(bundle_->get().input)}, {declared(bundle_->get().output)}};
    try {
      build_graph(model, request, [&](Builder& builder, const Values& inputs) {
        builder.set_name(model.outputs[0].name);
        return Values{npu::add_bundle(builder, inputs[0], bundle_)};
      });
    } catch (const Error& error) {
      throw error.within(name_);
    }
    return model;
  }

 private:
  std::string name_;
  std::shared_ptr<npu::Bundle> bundle_;
};

// A folder with any other model in it means that one.
bool has_only_bundle(const fs::path& folder) {
  std::error_code error;
  if (!fs::exists(folder / NPU_BUNDLE_FILE, error)) return false;
  for (const fs::path& entry : fs::directory_iterator(folder, error)) {
    if (entry.extension() == ".onnx" || entry.extension() == ".safetensors" ||
        entry.extension() == ".lef")
      return false;
  }
  return true;
}

bool is_bundle(const fs::path& file) {
  std::error_code absent;
  return file.extension() == ".bin" && fs::is_regular_file(file, absent) &&
         (file.filename() == NPU_BUNDLE_FILE ||
          MappedFile(file).text().starts_with(NPU_BUNDLE_MAGIC));
}

}  // namespace

std::shared_ptr<const ModelSource> open_if_npu_bundle(const fs::path& path) {
  if (os::kSystem == os::System::kWeb) return nullptr;  // a web page is spared the driver
  if (has_only_bundle(path)) return std::make_shared<NpuSource>(path / NPU_BUNDLE_FILE);
  return is_bundle(path) ? std::make_shared<NpuSource>(path) : nullptr;
}

}  // namespace linnet
