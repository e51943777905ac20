#include "backends/gpu/emit/shader.h"

#include <fmt/format.h>

#include "backends/gpu/emit/library.h"
#include "backends/gpu/emit/wgsl.h"

namespace linnet::gpu {
namespace {

constexpr std::string_view kCudaPrelude = R"(typedef unsigned int uint;
#define FUNCTION __device__ __forceinline__
#define barrier() __syncthreads()
#define bits_of __float_as_uint
#define from_bits __uint_as_float
#define make4 make_float4
#define rsqrt rsqrtf
#define subgroup_size 32
#define shuffle_xor(value, distance) __shfl_xor_sync(0xffffffffu, value, distance)
FUNCTION float4 splat(float x) { return make4(x, x, x, x); }
FUNCTION float4 operator+(float4 a, float4 b) {
  return make4(a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w);
}
FUNCTION float4 operator*(float4 a, float4 b) {
  return make4(a.x * b.x, a.y * b.y, a.z * b.z, a.w * b.w);
}
FUNCTION float4 operator*(float4 a, float b) { return a * splat(b); }
FUNCTION float from_half(uint bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"((unsigned short)bits));
  return value;
}
// The next kernel may start as soon as this one has its inputs, and so at most one waits.
FUNCTION void await_inputs() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}
)";

constexpr std::string_view kOpenClPrelude = R"(#define FUNCTION static inline
#define await_inputs()
#define bits_of as_uint
#define from_bits as_float
#define make4(x, y, z, w) ((float4)(x, y, z, w))
#define splat(x) ((float4)(x))
FUNCTION float from_half(uint bits) {
  ushort narrow = (ushort)bits;
  return vload_half(0, (const __private half*)&narrow);
}
)";

constexpr std::string_view kCommonPrelude = R"(#define to_int(x) ((int)(x))
#define to_uint(x) ((uint)(x))
#define to_float(x) ((float)(x))
#define pick(no, yes, condition) ((condition) ? (yes) : (no))
)";

std::string arguments_of(const Shader& shader, Dialect dialect) {
  std::vector<std::string> arguments;
  for (const auto& [name, type, use] : shader.buffers) {
    // A restricted pointer lets CUDA load ahead of await_inputs().
    const bool is_restricted = dialect == Dialect::kOpenCl || use == Use::kConstant;
    arguments.push_back(fmt::format("{}{}{}* {}{}", dialect == Dialect::kOpenCl ? "__global " : "",
                                    use == Use::kWritten ? "" : "const ", type,
                                    is_restricted ? "__restrict__ " : "", name));
  }
  for (size_t index = 0; index < shader.parameter_count; ++index)
    arguments.push_back(fmt::format("int p{}", index));
  return fmt::format("{}", fmt::join(arguments, ", "));
}

std::string with_local_barriers(std::string body) {
  constexpr std::string_view kCall = "barrier()";
  for (size_t at = body.find(kCall); at != std::string::npos; at = body.find(kCall, at + 1))
    body.insert(at + kCall.size() - 1, "CLK_LOCAL_MEM_FENCE");
  return body;
}

std::string print_c(const Shader& shader, Dialect dialect) {
  const bool is_cuda = dialect == Dialect::kCuda;
  std::string text = fmt::format("{}{}{}{}\n", is_cuda ? kCudaPrelude : kOpenClPrelude,
                                 kCommonPrelude, library_for(shader, dialect), shader.functions);
  text += is_cuda ? fmt::format("extern \"C\" __global__ __launch_bounds__({})", shader.threads)
                  : fmt::format("__kernel __attribute__((reqd_work_group_size({}, 1, 1)))",
                                shader.threads);
  text += fmt::format("\nvoid {}({}) {{\n", shader.entry(), arguments_of(shader, dialect));
  for (const auto& [name, type, count] : shader.shared)
    text += fmt::format("{} {} {}[{}];\n", is_cuda ? "__shared__" : "__local", type, name, count);
  text += is_cuda ? "int thread = threadIdx.x;\nint group = blockIdx.x;\n"
                  : "int thread = get_local_id(0);\nint group = get_group_id(0);\n";
  return text + (is_cuda ? shader.body : with_local_barriers(shader.body)) + "}\n";
}

}  // namespace

size_t Shader::shared_bytes() const {
  size_t bytes = 0;
  for (const Shared& array : shared) bytes += array.count * (array.type.ends_with('4') ? 16 : 4);
  return bytes;
}

std::string print(const Shader& shader, Dialect dialect) {
  return dialect == Dialect::kWgsl ? print_wgsl(shader) : print_c(shader, dialect);
}

}  // namespace linnet::gpu
