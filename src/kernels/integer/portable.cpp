#include "kernels/integer/portable-inl.h"
#include "kernels/integer/targets.h"

namespace linnet::kernels::integer {
namespace {

struct Local;

}  // namespace

Routines portable_routines() { return routines_of<Portable<Local>>("portable"); }

}  // namespace linnet::kernels::integer
