#include "kernels/integer/avx512-inl.h"
#include "kernels/integer/targets.h"

#if defined(__x86_64__)

namespace linnet::kernels::integer {
namespace {

struct Local;

}  // namespace

Routines avx512_routines() { return routines_of<Avx512<Local>>("avx512"); }

}  // namespace linnet::kernels::integer

#endif
