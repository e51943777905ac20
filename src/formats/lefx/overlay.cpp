#include "formats/lefx/overlay.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/convert.h"
#include "base/log.h"
#include "formats/lefx/delta.h"

namespace linnet::lefx {
namespace {

// One extension's version of a tensor, and how far the result moves from the base towards it.
struct Term {
  const Extension* extension = nullptr;
  Delta delta;
  double weight = 1;
};

class ChangedElements : public DeferredElements {
 public:
  ChangedElements(std::vector<Term> terms, DType dtype) : terms_(std::move(terms)), dtype_(dtype) {}

 private:
  Tensor make() const override {
    const Term& first = terms_.front();
    Tensor result = terms_.size() == 1 && first.weight == 1 ? first.delta.make() : blended();
    if (first.delta.source()) first.delta.source()->release_pages();
    return result;
  }

  Tensor blended() const {
    constexpr int64_t kBlock = 4096;
    const Tensor base = terms_.front().delta.source().value().load();
    std::vector<Tensor> targets;
    targets.reserve(terms_.size());
    for (const Term& term : terms_) targets.push_back(term.delta.make());
    Tensor result(dtype_, base.shape);
    std::vector<double> from(kBlock);
    std::vector<double> to(kBlock);
    for (int64_t start = 0; start < result.elements(); start += kBlock) {
      const int64_t count = std::min(kBlock, result.elements() - start);
      const auto at = [&](const Tensor& tensor) {
        return tensor.bytes() + start * size_of(tensor.dtype);
      };
      convert(base.dtype, at(base), 1, DType::kF64, from.data(), count);
      std::vector<double> sums = from;
      for (size_t term = 0; term < terms_.size(); ++term) {
        convert(targets[term].dtype, at(targets[term]), 1, DType::kF64, to.data(), count);
        for (int64_t index = 0; index < count; ++index) {
          // The test keeps an infinity that both have.
          if (to[index] != from[index])
            sums[index] += terms_[term].weight * (to[index] - from[index]);
        }
      }
      convert(DType::kF64, sums.data(), 1, dtype_, at(result), count);
    }
    return result;
  }

  std::vector<Term> terms_;
  DType dtype_;
};

void check_can_blend(const std::string& name, const Term& term) {
  const std::optional<Constant>& source = term.delta.source();
  if (source && source->shape() == term.delta.shape() && is_float(source->dtype()) &&
      is_float(term.delta.dtype())) {
    return;
  }
  fail(ErrorCode::kInvalidArgument,
       "{} cannot be blended, or mixed with another that changes the tensor '{:.200}', as that is "
       "not floats of the base's shape; use it alone, with a blend of 1",
       term.extension->file(), name);
}

Constant constant_of(const std::string& name, std::vector<Term> terms) {
  std::erase_if(terms, [](const Term& term) { return term.weight == 0; });
  // An added tensor has nothing to be blended with.
  if (!terms.back().delta.source()) {
    terms.erase(terms.begin(), terms.end() - 1);
    terms.back().weight = 1;
  }
  // Nor does one that is only the base's under another name.
  if (terms.size() == 1 && terms.front().delta.is_same()) terms.front().weight = 1;
  DType dtype = terms.back().delta.dtype();
  const Shape shape = terms.back().delta.shape();
  if (terms.size() == 1 && terms.front().weight == 1) {
    if (std::optional<Constant> stored = terms.front().delta.stored()) return *stored;
  } else {
    for (const Term& term : terms) {
      check_can_blend(name, term);
      if (term.delta.shape() != shape) {
        fail(ErrorCode::kInvalidArgument, "{} and {} give the tensor '{:.200}' different shapes",
             term.extension->file(), terms.back().extension->file(), name);
      }
      if (term.delta.dtype() != dtype) dtype = DType::kF32;
    }
  }
  return {dtype, shape, std::make_shared<ChangedElements>(std::move(terms), dtype)};
}

template <typename T>
using Replacements = std::map<std::string, std::optional<T>, std::less<>>;  // nothing if removed

template <typename T>
std::vector<std::string> names_with(const std::vector<std::string>& base,
                                    const Replacements<T>& replacements) {
  std::set<std::string> names(base.begin(), base.end());
  for (const auto& [name, replacement] : replacements) {
    if (replacement) {
      names.insert(name);
    } else {
      names.erase(name);
    }
  }
  return {names.begin(), names.end()};
}

class Overlay : public lef::Provider {
 public:
  Overlay(std::shared_ptr<const lef::Reader> base, std::span<const Attached> active)
      : base_(std::move(base)), layers_(changing_model(active)) {
    std::map<std::string, Names> needs;
    std::map<std::string, std::vector<Term>> terms;
    for (const Attached& attached : active) {
      Names& below = needs[attached.extension->name()];
      for (const Dependency& dependency : attached.extension->manifest().dependencies) {
        below.insert(dependency.name);
        below.insert(needs[dependency.name].begin(), needs[dependency.name].end());
      }
      add_terms(attached, below, terms);
      add_files_and_graphs(*attached.extension, below);
    }
    for (auto& [name, list] : terms) {
      tensors_[name] = list.empty() ? std::nullopt : std::optional(constant_of(name, list));
    }
  }

  std::string name() const override {
    std::string text = base_->name();
    for (const Attached& layer : layers_) text += " + " + layer.extension->file();
    return text;
  }

  std::string identity() const override {
    std::string text = base_->identity();
    if (text.empty()) return {};
    for (const Attached& layer : layers_) {
      const std::string own = layer.extension->reader().identity();
      if (own.empty()) return {};
      text += fmt::format("\nextension {} blend {}", own, layer.blend);
    }
    return text + needs_;
  }

  const lef::Metadata& metadata() const override { return base_->metadata(); }

  std::vector<std::string> tensor_names() const override {
    return names_with(base_->tensor_names(), tensors_);
  }

  std::vector<std::string> file_names() const override {
    return names_with(base_->file_names(), files_);
  }

  std::optional<Constant> tensor(std::string_view name) const override {
    const auto found = tensors_.find(name);
    return found != tensors_.end() ? found->second : base_->tensor(name);
  }

  std::optional<lef::Bytes> file(std::string_view name) const override {
    const auto found = files_.find(name);
    if (found == files_.end()) return base_->file(name);
    if (!found->second) return std::nullopt;
    return (*found->second)->reader().file(fmt::format("{}{}", kModelFolder, name));
  }

  std::optional<lef::StoredGraph> graph(std::string_view name) const override {
    if (has_outdated_graph()) return std::nullopt;
    const auto found = graphs_.find(name);
    return found != graphs_.end() ? found->second->reader().graph(name) : base_->graph(name);
  }

  bool has_outdated_graph() const {
    return std::ranges::any_of(
        layers_, [](const Attached& layer) { return layer.extension->manifest().outdates_graph; });
  }

  void check() const override { base_->check(); }  // an Extension is checked as it opens

 private:
  using Names = std::set<std::string>;

  // `below` has all that the extension depends on.
  void add_terms(const Attached& attached, const Names& below,
                 std::map<std::string, std::vector<Term>>& terms) {
    const Extension& extension = *attached.extension;
    for (const std::string& name : below)
      needs_ += fmt::format("\n{} on {}", extension.name(), name);
    for (const Change& change : extension.manifest().changes) {
      std::vector<Term>& list = terms[change.name];
      if (change.form == Change::Form::kRemoved) {
        list.clear();
        continue;
      }
      for (Term& earlier : list) {
        if (change.stacks || !below.contains(earlier.extension->name())) continue;
        earlier.weight *= 1 - attached.blend;
      }
      Delta delta(extension.file(), change, base_->tensor(change.from),
                  Delta::parts_of(change, extension.reader()));
      list.push_back({&extension, std::move(delta), attached.blend});
    }
  }

  void add_files_and_graphs(const Extension& extension, const Names& below) {
    using Kind = lef::Entry::Kind;
    for (const std::string& name : extension.manifest().removed_files) files_[name] = std::nullopt;
    for (const lef::Entry& entry : extension.reader().entries()) {
      if (entry.kind == Kind::kFile && entry.name.starts_with(kModelFolder)) {
        files_[entry.name.substr(kModelFolder.size())] = &extension;
      }
      if (entry.kind != Kind::kGraph && entry.kind != Kind::kOnnxGraph) continue;
      const Extension* earlier = std::exchange(graphs_[entry.name], &extension);
      if (earlier == nullptr || below.contains(earlier->name())) continue;
      const std::optional<lef::StoredGraph> other = earlier->reader().graph(entry.name);
      if (other && other->bytes.view == extension.reader().content(entry).view) continue;
      fail(ErrorCode::kInvalidArgument,
           "{} and {} cannot apply together, as each has a graph of its own", earlier->file(),
           extension.file());
    }
  }

  std::shared_ptr<const lef::Reader> base_;
  std::vector<Attached> layers_;
  std::string needs_;  // which depend on which, since that decides whose changes count
  Replacements<Constant> tensors_;
  Replacements<const Extension*> files_;
  std::map<std::string, const Extension*, std::less<>> graphs_;
};

}  // namespace

std::vector<Attached> changing_model(std::span<const Attached> active) {
  std::vector<Attached> changing;
  for (const Attached& attached : active) {
    if (attached.extension->changes_model()) changing.push_back(attached);
  }
  return changing;
}

std::shared_ptr<const lef::Provider> overlay(std::shared_ptr<const lef::Reader> base,
                                             std::span<const Attached> active) {
  return std::make_shared<Overlay>(std::move(base), active);
}

void warn_of_unblended(const lef::Reader& base, std::span<const Attached> active) {
  const auto is_added = [&](const Change& change) {
    return change.form == Change::Form::kValues &&
           base.find(lef::Entry::Kind::kTensor, change.from) == nullptr;
  };
  for (const Attached& attached : active) {
    const std::vector<Change>& changes = attached.extension->manifest().changes;
    const auto added = std::ranges::find_if(changes, is_added);
    if (attached.blend == 1 || added == changes.end()) continue;
    warn(fmt::format("the tensors that {} adds, such as '{:.200}', apply in full despite its blend",
                     attached.extension->file(), added->name));
  }
}

bool has_outdated_graph(const lef::Provider& parts) {
  const auto* extended = dynamic_cast<const Overlay*>(&parts);
  return extended != nullptr && extended->has_outdated_graph();
}

std::shared_ptr<const lef::Provider> overlay_without_speech(const Attachments& attachments) {
  for (const Attached& attached : attachments.all()) {
    const Extension& extension = *attached.extension;
    if (!attached.is_given || !extension.shapes_speech()) continue;
    if (!extension.changes_model() && extension.manifest().dependencies.empty()) {
      fail(ErrorCode::kInvalidArgument, "{} changes only speech; use it with a voice that speaks",
           extension.file());
    }
    warn(fmt::format("only the weights of {} are used, as the rest is for speech",
                     extension.file()));
  }
  const std::vector<Attached> active = attachments.active([](const Extension&) { return true; });
  if (changing_model(active).empty()) return nullptr;
  std::shared_ptr<const lef::Provider> parts = overlay(attachments.base(), active);
  warn_of_unblended(*attachments.base(), active);
  return parts;
}

}  // namespace linnet::lefx
