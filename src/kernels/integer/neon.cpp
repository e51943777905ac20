#include "kernels/integer/neon-inl.h"
#include "kernels/integer/targets.h"

#if defined(__ARM_NEON)

namespace linnet::kernels::integer {
namespace {

struct Local;

}  // namespace

Routines neon_routines() { return routines_of<Neon<Local>>("neon"); }

}  // namespace linnet::kernels::integer

#endif
