#include "engine/program_cache.h"

#include <algorithm>

#include "base/allocator.h"
#include "base/file_stamp.h"
#include "base/log.h"
#include "base/muted_log.h"
#include "base/os/mapping.h"
#include "base/os/self.h"
#include "base/os/system.h"
#include "base/temporary_name.h"
#include "engine/cache/recorders.h"
#include "engine/cache/snapshot.h"
#include "engine/cache/unusable.h"
#include "ops/registry.h"
#include "passes/passes.h"

namespace linnet {
namespace {

namespace fs = std::filesystem;

// Smaller models load at once in any case.
constexpr double kSmallestCached = 1 << 20;

// An application that brings its own allocator wants the weights there.
bool allocates_from_system() {
  for (const Allocator* next = AllocatorScope::current().get(); next != nullptr;
       next = next->source()) {
    if (dynamic_cast<const CountingAllocator*>(next) == nullptr) return false;
  }
  return true;
}

bool has_standard_ops(const ModelOptions& options) {
  return options.ops == nullptr || options.ops.get() == &standard_ops();
}

bool is_unchanged(const cache::Dependency& file) {
  const std::optional<FileStamp> stamp = FileStamp::of(fs::path(file.path));
  return stamp && stamp->text() == file.stamp;
}

// Nothing if one of them could change unnoticed.
std::optional<std::vector<cache::Dependency>> dependencies_in(const MappedFileLog& log) {
  std::vector<cache::Dependency> files;
  for (const auto& [path, stamp] : log.entries()) {
    std::error_code error;
    files.push_back({fs::absolute(path, error).string(), stamp.text()});
    if (error || !stamp.settle()) return std::nullopt;
  }
  return files;
}

}  // namespace

ProgramCache::ProgramCache(const ModelSource& source, const Backend& backend,
                           const ModelOptions& options, Tiling tiling,
                           std::shared_ptr<const PackedWeights> base, int threads)
    : source_(source),
      backend_(backend),
      tiling_(tiling),
      sums_(options.plain_sums ? Sums::kPlain : Sums::kFast),
      on_optimized_(options.on_optimized),
      max_bytes_(static_cast<size_t>(options.max_weight_bytes)),
      // Under a cap, neither model holds its weights.
      base_(max_bytes_ == 0 && base && !base->residency ? std::move(base) : nullptr),
      threads_(threads),
      may_keep_(options.uses_cache && folder_.is_on() && has_standard_ops(options) &&
                backend.fusion_limits() != nullptr && !backend.has_device() &&
                allocates_from_system()) {}

// Empty if the model cannot be cached.
std::string ProgramCache::key() const {
  if (!may_keep_ || os::build_id().empty() || (base_ && base_->key.empty())) return {};
  const std::string identity = source_.identity();
  if (identity.empty()) return {};
  return fmt::format("{}\n{} {:d} {:d} {:d}\n{} {}\n{}", os::build_id(), backend_.variant(),
                     tiling_ == Tiling::kOn, sums_ == Sums::kFast, max_bytes_ != 0, identity.size(),
                     identity, base_ ? base_->key : "");
}

CompiledModel ProgramCache::compile(const ImportRequest& request) const {
  // A web page has no disk, and so no need of this code.
  const bool is_plain =
      request.known.empty() && request.answers.empty() && os::kSystem != os::System::kWeb;
  const std::string name = is_plain ? key() : "";
  if (!name.empty()) {
    if (std::optional<CompiledModel> found = find(name, request.ops)) return std::move(*found);
    try {
      return import_and_compile(request, name);
    } catch (const cache::Unusable& cause) {
      log_message(folder_.was_named() ? LogLevel::kWarning : LogLevel::kInfo,
                  fmt::format("{} is not cached: {}", source_.name(), cause.what()));
    }
  }
  try {
    return import_and_compile(request, "");
  } catch (const cache::Unusable& cause) {
    fail(ErrorCode::kIo, "{}: a cap on its weights needs a file to keep them in, but {}",
         source_.name(), cause.what());
  }
}

std::optional<CompiledModel> ProgramCache::find(const std::string& key, const OpSet& ops) const {
  const fs::path path = folder_.file_for(key);
  try {
    const std::shared_ptr<const cache::Entry> entry = cache::Entry::open(path);
    if (entry == nullptr || entry->description().key != key ||
        !std::ranges::all_of(entry->description().dependencies, is_unchanged)) {
      return std::nullopt;
    }
    return replay(entry, {}, ops, /*is_new=*/false);
  } catch (const cache::Unusable& cause) {
    warn(fmt::format("{}, the cached form of {}, is made anew: {}", path.string(), source_.name(),
                     cause.what()));
    return std::nullopt;
  }
}

CompiledModel ProgramCache::import_and_compile(const ImportRequest& request,
                                               std::string key) const {
  const MappedFileLog log;
  CompiledModel result = {source_.import(request)};
  ImportedModel& model = result.declared;
  result.is_question = !model.graph;
  if (result.is_question) model.graph = std::exchange(model.question, std::nullopt);
  if (!model.graph) return result;
  Graph& graph = *model.graph;
  try {
    const bool is_worth_it = !key.empty() && constant_bytes(graph) >= kSmallestCached;
    auto dependencies = is_worth_it && !result.is_question ? dependencies_in(log) : std::nullopt;
    if (result.is_question) passes::remove_dead_code(graph);
    optimize(graph, backend_, tiling_, sums_);
    if (on_optimized_) on_optimized_(graph);
    trim_heap();  // most of the imported graph is gone, and the weights are about to need the room
    if (dependencies) {
      result.program = compile_to_file(model, {std::move(key), std::move(*dependencies)});
    } else if (max_bytes_ != 0) {
      result.program = compile_to_file(model, {});
    } else {
      MemoryRecorder weights(graph, base_);
      result.program = compile_program(graph, backend_, weights);
    }
  } catch (const Error& error) {
    throw error.within(source_.name());
  }
  model.graph.reset();
  trim_heap();
  return result;
}

// The entry stays if `description` has a key.
std::shared_ptr<const Program> ProgramCache::compile_to_file(ImportedModel& model,
                                                             cache::Description description) const {
  Graph& graph = model.graph.value();
  const OpSet& ops = graph.ops();
  cache::Snapshot snapshot = cache::take_snapshot(model);
  if (!snapshot.suits_other_processes) description.key.clear();
  const bool stays = !description.key.empty();
  if (!stays && max_bytes_ == 0) {
    MemoryRecorder weights(graph, base_);
    return compile_program(graph, backend_, weights);
  }
  if (stays) folder_.make_room(static_cast<uint64_t>(constant_bytes(graph)));
  std::optional<TemporaryName> temporary;
  const fs::path path = stays ? folder_.file_for(description.key)
                              : temporary.emplace(folder_.for_temporary_files()).path();
  {
    cache::EntryWriter writer(path, max_bytes_ != 0 ? os::page_size() : kCacheLine);
    cache::EntryRecorder recorder(writer, base_);
    const MutedLog muted;  // the kernels are built again below, and would warn twice
    compile_program(graph, backend_, recorder);
    description.snapshot = std::move(snapshot.bytes);
    description.blocks = recorder.take_records();
    writer.finish(std::move(description));
  }
  model.graph.reset();
  trim_heap();
  const std::shared_ptr<const cache::Entry> entry = cache::Entry::open(path);
  temporary.reset();
  if (entry == nullptr) throw cache::Unusable("its file was removed as it was written");
  return replay(entry, snapshot.foreign, ops, /*is_new=*/true).program;
}

CompiledModel ProgramCache::replay(const std::shared_ptr<const cache::Entry>& entry,
                                   std::span<const Attribute> foreign, const OpSet& ops,
                                   bool is_new) const {
  entry->verify(threads_, /*keeps_packed=*/max_bytes_ == 0);
  CompiledModel result = {cache::restore_snapshot(entry->description().snapshot, foreign, ops)};
  Graph& graph = result.declared.graph.value();
  if (on_optimized_ && !is_new) on_optimized_(graph);
  cache::EntryReplayer replayer(entry, base_, max_bytes_);
  replayer.weights()->key = entry->description().key;
  result.program = compile_program(graph, backend_, replayer);
  result.declared.graph.reset();
  return result;
}

}  // namespace linnet
