#include "kernels/integer/avx2-inl.h"
#include "kernels/integer/targets.h"

#if defined(__x86_64__)

namespace linnet::kernels::integer {
namespace {

struct Local;

}  // namespace

Routines avx2_routines() { return routines_of<Avx2<Local>>("avx2"); }

}  // namespace linnet::kernels::integer

#endif
