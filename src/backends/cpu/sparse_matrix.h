// Weights of which most blocks are zero: finding that out, packing them, and applying them.
#pragma once

#include <functional>
#include <optional>

#include "backends/cpu/filter.h"
#include "kernels/sparse.h"

namespace linnet::cpu {

// A matrix [tap][channel][column], packed as kernels/sparse.h says.
class SparseMatrix {
 public:
  struct Sizes {
    int64_t taps = 1;
    int64_t channels = 0;
    int64_t columns = 0;

    int64_t depth() const { return taps * channels; }
  };

  // One tap's weights from the column `columns.begin` on, valid until the next call. Null data
  // says that the matrix is known to be dense.
  using Reader = std::function<TapWeights(int64_t tap, Range columns)>;

  // Nothing unless it would beat a dense kernel that takes `dense_cost` times as long as a direct
  // float32 product. Of dense weights it reads only a few columns.
  static std::optional<SparseMatrix> pack(const Sizes& sizes, const Reader& read, double dense_cost,
                                          const kernels::KernelTable& table, Packer& packer);

  const Sizes& sizes() const { return sizes_; }
  int64_t tile_rows() const { return routines_.tile_rows; }
  int64_t panels() const { return ceil_div(sizes_.columns, kernels::sparse::kPanel); }
  int64_t kept_weights() const { return blocks_ * kernels::sparse::kPanel; }
  double cycles(int64_t rows) const;  // roughly
  std::string name() const;           // for traces

  // Sets pointers[i] to the channels that a tap reads for the row rows.begin + i, or to null.
  using Locator = std::function<void(int64_t tap, Range rows, const float** pointers)>;

  struct Job {
    const Locator& locate;
    kernels::Activation load;
    int64_t first_column = 0;  // of the Sink; a panel's first
    bool splits_sums = false;  // as in kernels::sparse::Product
  };

  // The Sink's rows count from 0. There should be at most kBlockRows, so that they stay cached.
  static constexpr int64_t kBlockRows = 96;
  void apply(const Job& job, const kernels::Sink& sink) const;

 private:
  SparseMatrix(const Sizes& sizes, const kernels::KernelTable& table);

  int64_t chunks() const { return ceil_div(sizes_.depth(), kernels::sparse::kChunk); }
  void stage(const Job& job, Range rows, Range steps, float* staged) const;

  Sizes sizes_;
  kernels::sparse::Routines routines_;
  int64_t panel_width_;  // of the dense kernels, which tells how fast the machine is
  int64_t blocks_ = 0;
  const int32_t* starts_ = nullptr;
  const uint8_t* steps_ = nullptr;
  const float* weights_ = nullptr;
};

}  // namespace linnet::cpu
