#pragma once

#include <string>

#include "backends/gpu/drivers/library.h"

namespace linnet::gpu {

// NVIDIA's compiler of CUDA C, which needs no GPU. Thread-safe.
class Nvrtc {
 public:
  // A driver loads nothing from a compiler of a later major version. `capability` is 90 for 9.0.
  Nvrtc(int driver_major_version, int capability);

  int target() const { return target_; }  // the capability, or the nearest below that it knows

  // What the binaries depend on, besides their source.
  const std::string& identity() const { return identity_; }

  // Machine code, or PTX for a GPU that is newer than the compiler.
  std::string compile(const std::string& source) const;

 private:
  struct Functions {
    SharedLibrary library;
    LINNET_DRIVER_FUNCTION(version, "nvrtcVersion", int(int*, int*));
    LINNET_DRIVER_FUNCTION(target_count, "nvrtcGetNumSupportedArchs", int(int*));
    LINNET_DRIVER_FUNCTION(targets, "nvrtcGetSupportedArchs", int(int*));
    LINNET_DRIVER_FUNCTION(error_text, "nvrtcGetErrorString", const char*(int));
    LINNET_DRIVER_FUNCTION(create, "nvrtcCreateProgram",
                           int(void**, const char*, const char*, int, const char* const*,
                               const char* const*));
    LINNET_DRIVER_FUNCTION(destroy, "nvrtcDestroyProgram", int(void**));
    LINNET_DRIVER_FUNCTION(compile, "nvrtcCompileProgram", int(void*, int, const char* const*));
    LINNET_DRIVER_FUNCTION(log_size, "nvrtcGetProgramLogSize", int(void*, size_t*));
    LINNET_DRIVER_FUNCTION(log, "nvrtcGetProgramLog", int(void*, char*));
    LINNET_DRIVER_FUNCTION(binary_size, "nvrtcGetCUBINSize", int(void*, size_t*));
    LINNET_DRIVER_FUNCTION(binary, "nvrtcGetCUBIN", int(void*, char*));
    LINNET_DRIVER_FUNCTION(ptx_size, "nvrtcGetPTXSize", int(void*, size_t*));
    LINNET_DRIVER_FUNCTION(ptx, "nvrtcGetPTX", int(void*, char*));
  };

  void check(int status) const;

  Functions functions_;
  int target_ = 0;
  bool knows_target_ = false;
  std::string target_option_;
  std::string identity_;
};

}  // namespace linnet::gpu
