#pragma once

#include <string>

namespace linnet::gpu {

// Keeps compiled kernels between processes. Thread-safe, and neither function throws.
class KernelCache {
 public:
  virtual ~KernelCache() = default;

  virtual std::string find(const std::string& key) const = 0;  // empty if absent or damaged
  virtual void keep(const std::string& key, const std::string& binary) const = 0;
};

}  // namespace linnet::gpu
