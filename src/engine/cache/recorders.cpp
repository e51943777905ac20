#include "engine/cache/recorders.h"

#include <algorithm>
#include <cstring>

#include "base/allocator.h"
#include "engine/cache/unusable.h"

namespace linnet::cache {
namespace {

using Kind = BlockRecord::Kind;

// Keeps an entry mapped, and has its weights count in the statistics as a Buffer would.
class CountedEntry {
 public:
  CountedEntry(std::shared_ptr<const Entry> entry, size_t bytes)
      : entry_(std::move(entry)), bytes_(bytes) {
    update(&MemoryCounter::count_allocation);
  }
  ~CountedEntry() { update(&MemoryCounter::count_free); }
  CountedEntry(const CountedEntry&) = delete;
  CountedEntry& operator=(const CountedEntry&) = delete;

 private:
  void update(void (MemoryCounter::*count)(size_t)) const {
    (process_memory().*count)(bytes_);
    for (Allocator* next = allocator_.get(); next != nullptr; next = next->source())
      (next->counter().*count)(bytes_);
  }

  std::shared_ptr<const Entry> entry_;
  size_t bytes_;
  std::shared_ptr<Allocator> allocator_ = AllocatorScope::current();
};

class PlainBlock : public ElementsInFile {
 public:
  // `entry` is null if the elements are the base's.
  PlainBlock(Tensor elements, std::shared_ptr<const Entry> entry, bool is_capped)
      : elements_(std::move(elements)), entry_(std::move(entry)), is_capped_(is_capped) {}

  void read(size_t offset, std::span<std::byte> target) const override {
    const std::byte* start = elements_.bytes() + offset;
    if (entry_ != nullptr) return entry_->read(start - entry_->data(), target);
    std::copy_n(start, target.size(), target.data());
  }

  bool is_capped() const override { return is_capped_; }

 private:
  Tensor make() const override { return elements_; }

  Tensor elements_;
  std::shared_ptr<const Entry> entry_;
  bool is_capped_;
};

}  // namespace

bool EntryRecorder::refer_to_base(Block block) {
  const std::optional<size_t> number = find_in_base(block);
  if (number) records_.push_back({Kind::kInBase, *number, block.size()});
  return number.has_value();
}

WeightRecorder::Block EntryRecorder::obtain(size_t bytes, const Fill& fill) {
  const std::span<std::byte> block = step_memory_.make<std::byte>(bytes);
  if (!fill(block.data())) {
    records_.push_back({Kind::kAbsent, 0, bytes});
    return {};
  }
  if (!refer_to_base(block)) {
    records_.push_back({Kind::kPacked, writer_.start_block(), bytes});
    writer_.append(block);
  }
  return block;
}

Constant EntryRecorder::hold(const Constant& constant) {
  constexpr size_t kBetweenReleases = 2 << 20;
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): it frees decoded elements
  const Constant source = constant;
  const Block elements = {source.bytes(), source.byte_size()};
  if (!refer_to_base(elements)) {
    records_.push_back({Kind::kPlain, writer_.start_block(), elements.size()});
    for (size_t at = 0; at < elements.size(); at += kBetweenReleases) {
      writer_.append(elements.subspan(at, std::min(kBetweenReleases, elements.size() - at)));
      source.release_pages();
    }
  }
  return Constant(Tensor({source.dtype(), source.shape()}, nullptr));
}

Range EntryRecorder::end_step() {
  step_memory_.reset();
  return WeightRecorder::end_step();
}

EntryReplayer::EntryReplayer(std::shared_ptr<const Entry> entry,
                             std::shared_ptr<const PackedWeights> base, size_t max_bytes)
    : WeightRecorder(std::move(base)), entry_(std::move(entry)) {
  size_t packed_bytes = 0;
  for (const BlockRecord& record : entry_->description().blocks) {
    if (record.kind == Kind::kPacked) packed_bytes += record.size;
    if (record.kind == Kind::kAbsent) {
      blocks_.emplace_back();
    } else if (record.kind == Kind::kInBase) {
      blocks_.push_back(weights()->base->blocks[record.offset]);
    } else {
      blocks_.emplace_back(entry_->data() + record.offset, record.size);
    }
  }
  if (max_bytes != 0) {
    weights()->residency = std::make_unique<Residency>(blocks_, max_bytes);
    packed_bytes = std::min(packed_bytes, max_bytes);
  }
  weights()->file = std::make_shared<const CountedEntry>(entry_, packed_bytes);
}

WeightRecorder::Block EntryReplayer::next_block(size_t bytes) const {
  const size_t number = weights()->blocks.size();
  if (number >= blocks_.size() || entry_->description().blocks[number].size != bytes) {
    throw Unusable("its weights are not those that the kernels ask for");
  }
  return blocks_[number];
}

WeightRecorder::Block EntryReplayer::obtain(size_t bytes, const Fill& /*fill*/) {
  return next_block(bytes);
}

Constant EntryReplayer::hold(const Constant& constant) {
  const Block block = next_block(constant.byte_size());
  const bool is_own = entry_->description().blocks[weights()->blocks.size()].kind != Kind::kInBase;
  weights()->blocks.push_back(block);
  const TensorView view = {constant.dtype(), constant.shape(),
                           const_cast<std::byte*>(block.data())};
  return {view.dtype, view.shape,
          std::make_shared<const PlainBlock>(Tensor(view, weights()), is_own ? entry_ : nullptr,
                                             weights()->residency != nullptr)};
}

}  // namespace linnet::cache
