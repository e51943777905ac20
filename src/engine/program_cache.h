// Compiles a model's graphs, through the cache where it can. docs/loading.md has the user's side.
//
// An entry holds the graph as the passes left it, and the weights as the kernels packed them. A
// later start maps it, checks it, and builds the kernels again, so it never reads the model's own
// file.
#pragma once

#include <optional>

#include "engine/cache/entry.h"
#include "engine/cache/folder.h"
#include "engine/compile.h"
#include "engine/model.h"
#include "formats/model_source.h"

namespace linnet {

struct CompiledModel {
  ImportedModel declared;                  // without a graph or a question
  std::shared_ptr<const Program> program;  // null if it has neither
  bool is_question = false;
};

// Immutable.
class ProgramCache {
 public:
  // `base` are the weights of ModelOptions::shares_with. The first two must outlive this.
  ProgramCache(const ModelSource& source, const Backend& backend, const ModelOptions& options,
               Tiling tiling, std::shared_ptr<const PackedWeights> base, int threads);

  // Only the import that knows no inputs is cached. Errors begin with the source's name.
  CompiledModel compile(const ImportRequest& request) const;

 private:
  std::string key() const;
  std::optional<CompiledModel> find(const std::string& key, const OpSet& ops) const;
  CompiledModel import_and_compile(const ImportRequest& request, std::string key) const;
  std::shared_ptr<const Program> compile_to_file(ImportedModel& model,
                                                 cache::Description description) const;
  CompiledModel replay(const std::shared_ptr<const cache::Entry>& entry,
                       std::span<const Attribute> foreign, const OpSet& ops, bool is_new) const;

  const ModelSource& source_;
  const Backend& backend_;
  Tiling tiling_;
  Sums sums_;
  std::function<void(const Graph&)> on_optimized_;
  size_t max_bytes_;
  std::shared_ptr<const PackedWeights> base_;
  int threads_;
  cache::Folder folder_ = cache::Folder::from_environment();
  bool may_keep_;
};

}  // namespace linnet
