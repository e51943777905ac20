#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "formats/model_source.h"
#include "formats/onnx/storage.h"

namespace linnet {

// An ONNX model, read in place: the graph's constants keep its bytes alive. Errors name it.
class OnnxSource : public ModelSource {
 public:
  // The file is mapped now, so it may be moved or deleted later.
  static std::shared_ptr<const OnnxSource> from_file(const std::filesystem::path& path);

  // A model in memory cannot have external data. The bytes need no alignment, are never written,
  // and must stay as they are until `owner` is released.
  static std::shared_ptr<const OnnxSource> borrowing(std::string name, std::string_view bytes,
                                                     std::shared_ptr<const void> owner);
  static std::shared_ptr<const OnnxSource> copying(std::string name, std::string_view bytes);

  OnnxSource(std::string name, onnx::Storage storage)
      : name_(std::move(name)), storage_(std::move(storage)) {}

  std::string name() const override { return name_; }
  std::string identity() const override;
  ImportedModel import(const ImportRequest& request) const override;

  const onnx::Storage& storage() const { return storage_; }

  // The ports as the model declares them, and the warnings, without a graph.
  ImportedModel declare(const OpSet& ops) const;

  // Adds the model as a part of a larger graph, and gives its outputs in declare()'s order.
  // `inputs` has a value for each input without a default, which the caller has checked against
  // its port. The nodes' names begin with `prefix`, and their numbers, which give random
  // operators their streams, with `first_index`.
  Values add_to(Builder& builder, const std::map<std::string, Value*>& inputs,
                std::string_view prefix, int64_t first_index) const;

 private:
  std::string name_;
  onnx::Storage storage_;
};

// OnnxSource::from_file(path)->import(...)
ImportedModel import_onnx(const std::filesystem::path& path, const OpSet& ops,
                          std::span<const NamedTensor> known = {},
                          std::span<const Tensor> answers = {});

}  // namespace linnet
