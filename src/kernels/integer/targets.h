// Each of these is defined in a file that is compiled for its instructions, and may be called only
// on a machine that has them.
#pragma once

#include "kernels/integer/integer.h"

namespace linnet::kernels::integer {

Routines portable_routines();
Routines sse2_routines();
Routines avx2_routines();
Routines avx_vnni_routines();
Routines avx512_routines();
Routines vnni_routines();
Routines neon_routines();
Routines neon_dot_routines();
Routines wasm_routines();

}  // namespace linnet::kernels::integer
