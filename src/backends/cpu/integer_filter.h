// The weights of a linnet.IntegerConv or linnet.IntegerMatMul, packed for one set of routines.
#pragma once

#include <vector>

#include "base/range.h"
#include "kernels/images.h"
#include "kernels/integer/integer.h"
#include "runtime/backend.h"

namespace linnet::cpu {

namespace integer = kernels::integer;

// A signal counts as an image one pixel wide, and so do the rows of a matrix.
class IntegerFilter {
 public:
  enum class Method : uint8_t { kDirect, kDepthwise, kWinograd };

  // Some output channels of one group.
  struct Panel {
    Range columns;
    int64_t first_channel = 0;  // of the input
    const uint8_t* weights = nullptr;
    integer::Finish finish;
  };

  IntegerFilter(const Node& node, const integer::Routines& routines, Packer& packer);

  int64_t weight_bytes() const { return groups_ * group_bytes(); }

  // Where each run begins, in bytes from a window's corner.
  std::span<const int64_t> runs(int64_t row_bytes, int64_t pixel_bytes, Arena& scratch) const;

  Method method = Method::kDirect;
  integer::Operands operands = integer::Operands::kWords;
  kernels::Window window;  // without its padding
  int64_t channels = 0;
  int64_t columns = 0;
  int64_t depth = 0;   // the weights of a column
  int64_t points = 0;  // for Winograd's method
  std::vector<Panel> panels;

  // A depthwise filter is packed so many times over, if that fills its vectors: as many neighbours
  // in a row can then pass for one pixel.
  int64_t copies = 1;

  // A pixel reads `run_count` runs of `run_length` neighbouring codes, each in `steps` steps.
  // Winograd's runs are its points. A depthwise filter's are its taps, in `steps` steps in all.
  int64_t run_count = 0;
  int64_t run_length = 0;
  int64_t steps = 0;

 private:
  class Weights;

  int64_t step_length() const { return operands == integer::Operands::kBytes ? 4 : 2; }
  int64_t group_columns() const { return copies * columns / groups_; }
  int64_t column_bytes() const;
  int64_t group_bytes() const;
  int64_t place_of(int64_t column) const;
  void choose_method(const Node& node, const Weights& weights, Packer& packer);
  // Null if pairs of products are to be added in 16 bits, and might saturate.
  const uint8_t* pack_weights(const Weights& weights, integer::Operands kind, bool adds_pairs,
                              Packer& packer);
  void pack_direct(const Weights& weights, uint8_t* packed) const;
  void pack_depthwise(const Weights& weights, uint8_t* packed) const;
  template <int kPoints>
  void pack_winograd(const Weights& weights, const int (&transform)[kPoints][3],
                     uint8_t* packed) const;
  integer::Finish pack_finish(const Node& node, const Weights& weights, int shift,
                              Packer& packer) const;
  void list_panels(const uint8_t* weights, const integer::Finish& finish);

  int64_t lanes_;
  int64_t panel_width_;
  int64_t groups_ = 1;  // as packed: very small ones are joined, with zeros between them
  int64_t panels_in_group_ = 0;
  bool joins_taps_ = false;  // a row of taps is one run
};

}  // namespace linnet::cpu
