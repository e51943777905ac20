// A compute kernel in a small common subset of CUDA C, OpenCL C and WGSL.
//
// It is written as C, with these limits:
//   - The types are int, uint, float, bool, float4, uint2 and uint4. A declaration names one
//     variable, and branches and loops have braces.
//   - to_int, to_uint and to_float convert; bits_of and from_bits reinterpret; make4 and splat make
//     a float4. A shift by a variable takes a uint.
//   - pick(no, yes, condition) stands for `?:`. It may evaluate both sides, but a read past a
//     buffer on the side that is not picked is harmless.
//   - `thread` and `group` count from 0, and the parameters are p0, p1 and so on.
//   - await_inputs() comes before the first use of any buffer but a constant one.
//   - With subgroups, there are `subgroup_size` and shuffle_xor(value, distance).
//   - Functions see no buffers. Those of library.h need no declaration.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace linnet::gpu {

enum class Dialect : uint8_t { kWgsl, kCuda, kOpenCl };

enum class Use : uint8_t { kRead, kWritten, kConstant };

// With the number of groups, they fill the 256 bytes to which uniform buffers are aligned.
inline constexpr size_t kMaxParameters = 63;

struct Shader {
  struct Buffer {
    std::string name;
    std::string type;  // of an element
    Use use = Use::kRead;
  };

  // An array that the threads of a group share.
  struct Shared {
    std::string name;
    std::string type;
    int64_t count = 0;
  };

  std::string name;
  int threads = 1;  // of a group; a power of two
  std::vector<Buffer> buffers;
  std::vector<Shared> shared;
  size_t parameter_count = 0;
  std::string functions;
  std::string body;

  std::string entry() const { return "linnet_" + name; }
  size_t shared_bytes() const;
};

// CUDA and OpenCL take the buffers and then the parameters as arguments. In WGSL, binding 0 holds
// the number of groups and the parameters, and the buffers follow.
std::string print(const Shader& shader, Dialect dialect);

}  // namespace linnet::gpu
