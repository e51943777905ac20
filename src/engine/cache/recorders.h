// The two halves of a compilation through the cache. The first writes each block to an entry as it
// is packed, and its kernels are thrown away. The second builds them again around the mapped entry.
#pragma once

#include "engine/cache/entry.h"
#include "runtime/weight_recorder.h"

namespace linnet::cache {

class EntryRecorder final : public WeightRecorder {
 public:
  EntryRecorder(EntryWriter& writer, std::shared_ptr<const PackedWeights> base)
      : WeightRecorder(std::move(base)), writer_(writer) {}

  std::vector<BlockRecord> take_records() { return std::move(records_); }

  Range end_step() override;

 private:
  Block obtain(size_t bytes, const Fill& fill) override;
  Constant hold(const Constant& constant) override;
  bool refer_to_base(Block block);

  EntryWriter& writer_;
  std::vector<BlockRecord> records_;
  Arena step_memory_;  // a kernel may read back what it has packed
};

class EntryReplayer final : public WeightRecorder {
 public:
  // `max_bytes` is 0 for no cap.
  EntryReplayer(std::shared_ptr<const Entry> entry, std::shared_ptr<const PackedWeights> base,
                size_t max_bytes);

  bool packs() const override { return false; }

 private:
  Block obtain(size_t bytes, const Fill& fill) override;
  Constant hold(const Constant& constant) override;
  Block next_block(size_t bytes) const;

  std::shared_ptr<const Entry> entry_;
  std::vector<Block> blocks_;
};

}  // namespace linnet::cache
