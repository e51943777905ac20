#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace linnet::kernels {

enum class Isa : uint8_t { kScalar, kSse4, kNeon, kAvx2, kAvx512, kWasm };

std::string_view name_of(Isa isa);

// Those that both this build and this machine have, slowest first.
std::vector<Isa> supported_isas();

// The fastest one that the variable LINNET_ISA allows. Throws if that names none.
Isa default_isa();

}  // namespace linnet::kernels
