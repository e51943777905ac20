#include "tasks/packing/package.h"

#include <ranges>
#include <set>

#include "engine/open_source.h"
#include "formats/lef/source.h"
#include "ir/folding_limit.h"
#include "ops/registry.h"
#include "passes/passes.h"
#include "tasks/language/model_kinds.h"
#include "tasks/speech/voice_config.h"

namespace linnet::packing {
namespace {

template <typename Map>
std::vector<std::string> keys_of(const Map& map) {
  const auto keys = std::views::keys(map);
  return {keys.begin(), keys.end()};
}

template <typename Map>
std::optional<typename Map::mapped_type> find_in(const Map& map, std::string_view key) {
  const auto found = map.find(key);
  return found != map.end() ? std::optional(found->second) : std::nullopt;
}

class Snapshot : public lef::Provider {
 public:
  explicit Snapshot(Package package) : parts_(std::move(package)) {}

  std::string name() const override { return parts_.name; }
  std::string identity() const override { return {}; }
  const lef::Metadata& metadata() const override { return parts_.metadata; }
  std::vector<std::string> tensor_names() const override { return keys_of(parts_.tensors); }
  std::vector<std::string> file_names() const override { return keys_of(parts_.files); }

  std::optional<Constant> tensor(std::string_view name) const override {
    return find_in(parts_.tensors, name);
  }
  std::optional<lef::Bytes> file(std::string_view name) const override {
    return find_in(parts_.files, name);
  }
  std::optional<lef::StoredGraph> graph(std::string_view name) const override {
    return find_in(parts_.graphs, name);
  }

  void check() const override {}

 private:
  Package parts_;
};

// The tensors that a command rebuilds a model from must not be stored a second time, transposed.
FoldingLimit::Keeps folding_for(const Manifest& manifest) {
  return manifest.is_rebuilt() ? FoldingLimit::Keeps::kTensors : FoldingLimit::Keeps::kSizes;
}

}  // namespace

std::shared_ptr<const lef::Provider> Package::provider() const {
  return std::make_shared<const Snapshot>(*this);
}

std::shared_ptr<const ModelSource> Package::source() const { return subject_in(folder()); }

ImportedModel Package::import(const ModelSource& model) const {
  const FoldingLimit limit(folding_for(manifest()));
  return model.import({standard_ops()});
}

std::optional<std::vector<lef::GraphTensor>> Package::set_graph(ImportedModel& model,
                                                                std::string* obstacle) {
  // These are constants in the graph already.
  std::erase_if(model.inputs, [](const DeclaredPort& port) { return port.has_default; });
  if (model.graph) {
    const FoldingLimit limit(folding_for(manifest()));
    passes::simplify(*model.graph);
  }
  std::optional<lef::GraphParts> parts = lef::store_graph(model, tensors, obstacle);
  if (!parts) return std::nullopt;
  set_graph(*parts);
  return std::move(parts->tensors);
}

void Package::set_graph(const lef::GraphParts& parts) {
  graphs.insert_or_assign(std::string(lef::kMainGraph), parts.graph);
  if (!manifest().is_rebuilt()) tensors.clear();
  order.clear();
  for (const lef::GraphTensor& tensor : parts.tensors) {
    tensors.insert_or_assign(tensor.name, tensor.constant);
    order.push_back(tensor.name);
  }
  std::erase_if(coded, [&](const auto& entry) { return !tensors.contains(entry.first); });
}

void Package::write(lef::Writer& writer) const {
  writer.metadata() = metadata;
  for (const auto& [file, content] : files) writer.add_file(file, content.view);
  for (const auto& [key, graph] : graphs) writer.add_graph(graph, key);
  for (const std::vector<std::string>& names : {order, keys_of(tensors)}) {
    for (const std::string& key : names) {
      if (writer.has_tensor(key)) continue;
      const Constant& tensor = tensors.at(key);
      if (std::optional<lef::CodedTensor> stand_in = find_in(coded, key)) {
        if (stand_in->origin == 0) stand_in->origin = lef::fingerprint(tensor.load());
        writer.add_tensor(key, *stand_in);
      } else {
        writer.add_tensor(key, tensor);
      }
      tensor.release_pages();
    }
  }
}

std::shared_ptr<const ModelSource> subject_in(const ModelPath& folder) {
  const Manifest manifest = Manifest::of(folder);
  if (manifest.is_rebuilt() && manifest.origin == Manifest::Origin::kOnnx) {
    if (const auto decoder = lef::onnx_source_of(provider_of(folder))) {
      return onnx_decoder_step(decoder, folder, {.all_logits = true});
    }
  }
  return manifest.keeps_stages ? Voice::of(folder).source : source_in(folder);
}

}  // namespace linnet::packing
