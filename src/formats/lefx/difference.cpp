#include "formats/lefx/difference.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <set>

#include "formats/lef/compression.h"
#include "formats/lefx/delta.h"
#include "formats/lefx/low_rank.h"
#include "formats/lefx/overlay.h"

namespace linnet::lefx {
namespace {

using Form = Change::Form;
using EntryKind = lef::Entry::Kind;

// About what an entry takes in the index, and in padding.
constexpr size_t kEntryBytes = 128;
// Rounding a smaller tensor saves nothing worth having.
constexpr int64_t kLeastLossyElements = 1024;

size_t stored_size(const StoredChange& change) {
  size_t bytes = 0;
  for (const auto& [role, part] : change.parts) {
    const lef::Compressed compressed = lef::compress_numbers(part.bytes.view, lef::word_size(part));
    bytes += kEntryBytes + std::min(part.bytes.size(), compressed.frame.size());
  }
  return bytes;
}

StoredChange smallest(std::vector<StoredChange> changes) {
  if (changes.size() == 1) return std::move(changes.front());
  std::vector<size_t> sizes(changes.size());
  std::ranges::transform(changes, sizes.begin(), stored_size);
  return std::move(changes[std::ranges::min_element(sizes) - sizes.begin()]);
}

bool are_alike(const Tensor& a, const Tensor& b) {
  return a.dtype == b.dtype && a.shape == b.shape;
}

bool are_equal(const Tensor& a, const Tensor& b) {
  return are_alike(a, b) && lef::encode(a).bytes.view == lef::encode(b).bytes.view;
}

// Nothing if too many elements differ for it to be the smallest.
std::optional<StoredChange> sparse_change(const Tensor& base, const Tensor& variant) {
  const size_t width = size_of(base.dtype);
  const int64_t count = base.elements();
  if (count > UINT32_MAX) return std::nullopt;
  std::vector<uint32_t> gaps;
  std::vector<std::byte> values;
  for (int64_t index = 0, next = 0; index < count; ++index) {
    const std::byte* element = variant.bytes() + index * width;
    if (std::memcmp(base.bytes() + index * width, element, width) == 0) continue;
    if (std::ssize(gaps) > count / 2) return std::nullopt;
    gaps.push_back(static_cast<uint32_t>(index - std::exchange(next, index + 1)));
    values.insert(values.end(), element, element + width);
  }
  const Shape shape = {std::ssize(gaps)};
  return StoredChange{
      Form::kSparse,
      {{"gaps", lef::encode(Tensor::copy_of({DType::kU32, shape, gaps.data()}))},
       {"values", lef::encode(Tensor::copy_of({base.dtype, shape, values.data()}))}}};
}

Tensor minus(const Tensor& a, const Tensor& b) {
  Tensor result = Tensor::copy_of(converted(a, DType::kF32));
  const Tensor other = converted(b, DType::kF32);
  const std::span<float> elements = result.span<float>();
  for (size_t index = 0; index < elements.size(); ++index)
    elements[index] -= other.as<float>()[index];
  return result;
}

std::string_view without_prefix(std::string_view name) { return name.substr(name.find('.') + 1); }

double sum_of_squares(const Tensor& floats) {
  double sum = 0;
  for (const double element : floats.span<const float>()) sum += element * element;
  return sum;
}

class Differ {
 public:
  Differ(Draft& draft, const std::shared_ptr<const lef::Reader>& base,
         std::span<const Attached> dependencies, const lef::Reader& variant,
         const LossyForms& lossy)
      : draft_(draft),
        base_(*base),
        below_(overlay(base, dependencies)),
        variant_(variant),
        lossy_(lossy) {
    for (const Attached& attached : dependencies) {
      for (const Change& change : attached.extension->manifest().changes) {
        changed_below_.insert(change.name);
      }
    }
    for (const lef::Entry& entry : base_.entries()) {
      if (entry.kind != EntryKind::kTensor) continue;
      by_origin_[entry.origin] = &entry;
      if (variant_.find(EntryKind::kTensor, entry.name) == nullptr) left_over_.push_back(&entry);
    }
  }

  Loss run() {
    for (const lef::Entry& entry : variant_.entries()) {
      if (entry.kind == EntryKind::kTensor) add_tensor(entry);
      if (entry.kind == EntryKind::kFile) add_file(entry);
      if (entry.kind == EntryKind::kGraph || entry.kind == EntryKind::kOnnxGraph) add_graph(entry);
    }
    for (const std::string& name : below_->tensor_names()) {
      if (!variant_.tensor(name)) draft_.add({name, Form::kRemoved});
    }
    for (const std::string& name : below_->file_names()) {
      if (variant_.find(EntryKind::kFile, name) == nullptr) {
        draft_.manifest().removed_files.push_back(name);
      }
    }
    return loss_;
  }

 private:
  void add_file(const lef::Entry& entry) {
    const lef::Bytes content = variant_.content(entry);
    const std::optional<lef::Bytes> old = below_->file(entry.name);
    if (old && old->view == content.view) return;
    draft_.writer().add_file(std::string(kModelFolder) + entry.name, content.view);
  }

  void add_graph(const lef::Entry& entry) {
    const lef::StoredGraph graph = variant_.graph(entry.name).value();
    const std::optional<lef::StoredGraph> old = below_->graph(entry.name);
    if (old && old->form == graph.form && old->bytes.view == graph.bytes.view) return;
    draft_.writer().add_graph(graph, entry.name);
  }

  // Whether both were coded from the same elements.
  static bool have_one_origin(const lef::Entry* old, const lef::Entry& entry) {
    return old != nullptr && old->origin != 0 && old->origin == entry.origin &&
           old->dtype == entry.dtype && old->shape == entry.shape;
  }

  // The base's tensor that the variant's stands for, if any. A checkpoint that has been saved again
  // may have gained or lost a prefix, such as "transformer.".
  const lef::Entry* counterpart(const lef::Entry& entry) const {
    if (const lef::Entry* namesake = base_.find(EntryKind::kTensor, entry.name)) return namesake;
    for (const lef::Entry* old : left_over_) {
      const bool is_renamed =
          old->name == without_prefix(entry.name) || entry.name == without_prefix(old->name);
      if (is_renamed && old->shape == entry.shape) return old;
    }
    const auto twin = by_origin_.find(entry.origin);
    return twin != by_origin_.end() && have_one_origin(twin->second, entry) ? twin->second
                                                                            : nullptr;
  }

  // Whether it is the base's, in a type that holds it exactly.
  static bool is_widened(const lef::Entry& old, const Tensor& tensor) {
    if (old.dtype == tensor.dtype || old.shape != tensor.shape || !is_float(old.dtype) ||
        !is_float(tensor.dtype)) {
      return false;
    }
    const Tensor narrow = converted(tensor, old.dtype);
    return lef::fingerprint(narrow) == old.origin &&
           are_equal(converted(narrow, tensor.dtype), tensor);
  }

  void add_tensor(const lef::Entry& entry) {
    const std::string& name = entry.name;
    const lef::Entry* old = counterpart(entry);
    if (have_one_origin(old, entry)) {
      if (old->name == name && !changed_below_.contains(name)) return;
      return draft_.add({name, Form::kSame, old->name});
    }
    const lef::CodedTensor coded = variant_.coded(entry);
    const Tensor tensor = lef::decode(coded);
    const std::optional<Constant> below = below_->tensor(name);
    if (below && are_equal(below->load(), tensor)) return;
    if (old == nullptr) return draft_.add({name, Form::kValues}, {{"values", coded}});
    if (is_widened(*old, tensor)) return draft_.add({name, Form::kSame, old->name, tensor.dtype});
    const StoredChange change = choose(name, base_.tensor(old->name).value(), tensor, coded);
    const bool sums = change.form == Form::kDense || change.form == Form::kLowRank;
    const auto type =
        sums && tensor.dtype != old->dtype ? std::optional(tensor.dtype) : std::nullopt;
    draft_.add({name, change.form, old->name, type}, change.parts);
  }

  StoredChange choose(const std::string& name, const Constant& source, const Tensor& tensor,
                      const lef::CodedTensor& coded) {
    const Tensor base = source.load();
    StoredChange exact = exact_change(base, tensor, coded);
    const bool is_asked = lossy_.rank > 0 || lossy_.quantize;
    if (!is_asked || base.shape != tensor.shape || !is_float(base.dtype) ||
        !is_float(tensor.dtype)) {
      return exact;
    }
    const Tensor delta = minus(tensor, base);
    const double change = sum_of_squares(delta);
    if (!std::isfinite(change)) return exact;
    loss_.change += change;
    if (tensor.dtype == DType::kF64 || base.elements() < kLeastLossyElements) return exact;
    const std::optional<StoredChange> lossy = lossy_change(delta);
    if (!lossy || stored_size(*lossy) >= stored_size(exact)) return exact;
    Delta::Parts parts;
    for (const auto& [role, part] : lossy->parts) parts.emplace(role, lef::decode(part));
    const Delta made(variant_.name(), {name, lossy->form, name, tensor.dtype}, source,
                     std::move(parts));
    loss_.error += sum_of_squares(minus(made.make(), tensor));
    return *lossy;
  }

  std::optional<StoredChange> lossy_change(const Tensor& delta) const {
    const auto coded = [&](const Tensor& part) {
      return lossy_.quantize ? lossy_.quantize(part) : lef::encode(part);
    };
    const Shape sides = as_matrix(delta).shape;
    if (lossy_.rank > 0 && lossy_.rank * (sides[0] + sides[1]) < delta.elements()) {
      const Factors factors = factorize(delta, lossy_.rank);
      return StoredChange{Form::kLowRank,
                          {{"left", coded(factors.left)}, {"right", coded(factors.right)}}};
    }
    if (!lossy_.quantize) return std::nullopt;
    return StoredChange{Form::kDense, {{"delta", coded(delta)}}};
  }

  Draft& draft_;
  const lef::Reader& base_;
  std::shared_ptr<const lef::Provider> below_;
  const lef::Reader& variant_;
  const LossyForms& lossy_;
  std::set<std::string> changed_below_;
  std::map<uint64_t, const lef::Entry*> by_origin_;
  std::vector<const lef::Entry*> left_over_;  // the base's tensors whose names the variant lacks
  Loss loss_;
};

}  // namespace

StoredChange exact_change(const Tensor& base, const Tensor& variant,
                          const lef::CodedTensor& coded) {
  std::vector<StoredChange> changes = {{Form::kValues, {{"values", coded}}}};
  // A coded tensor stays so, since its codes choose the kernel that reads it.
  if (are_alike(base, variant) && has_plain_words(variant.dtype) && coded.coding == lef::Coding()) {
    if (auto sparse = sparse_change(base, variant)) changes.push_back(std::move(*sparse));
    changes.push_back({Form::kBits, {{"bits", lef::encode(bit_difference(base, variant))}}});
  }
  return smallest(std::move(changes));
}

Loss add_difference(Draft& draft, const std::shared_ptr<const lef::Reader>& base,
                    std::span<const Attached> dependencies, const lef::Reader& variant,
                    const LossyForms& lossy) {
  return Differ(draft, base, dependencies, variant, lossy).run();
}

}  // namespace linnet::lefx
