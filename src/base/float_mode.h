#pragma once

#include <cstdint>

namespace linnet {

// While one lives, this thread treats denormal floats as zero: on many CPUs they are a hundred
// times slower. The thread's earlier mode comes back afterwards.
class FlushDenormals {
 public:
  FlushDenormals();
  ~FlushDenormals();
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
  uint64_t saved_;
};

}  // namespace linnet
