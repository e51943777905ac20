#pragma once

#include "kernels/kernels.h"

namespace linnet::cpu {

// A rectangle of output pixels that follow each other in memory: whole rows, or part of one.
struct Block {
  Range rows;
  Range pixels;

  int64_t size() const { return rows.size() * pixels.size(); }
};

// What a block's windows read, without edges: in the image itself, or in a padded copy.
struct Patch {
  struct Steps {
    int64_t y = 0;
    int64_t x = 0;
  };

  const float* corner = nullptr;  // the first tap of the first output
  Steps output;                   // from one output's window to the next
  Steps tap;
};

class Patches {
 public:
  Patches(const kernels::Window& window, int64_t channels) : window_(window), channels_(channels) {}

  // The floats that a copy may take, and whether a block of this size has enough with that.
  int64_t room() const;
  bool fits(int64_t rows, int64_t pixels) const { return size(rows, pixels) <= room(); }

  Patch locate(const kernels::KernelTable& table, const kernels::Image& image, const Block& block,
               float* copy) const;

 private:
  int64_t size(int64_t rows, int64_t pixels) const;

  kernels::Window window_;
  int64_t channels_;
};

}  // namespace linnet::cpu
