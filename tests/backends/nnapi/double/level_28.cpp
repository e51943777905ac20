// What Android 9 adds.
#include "double.h"

namespace nnapi_double {

[[maybe_unused]] const bool kHasLevel28 = raise_library_level(28);

extern "C" int ANeuralNetworksModel_relaxComputationFloat32toFloat16(Model* model, bool allow) {
  return guarded(__func__, [&](Lock&) {
    require_unfinished(model);
    model->is_relaxed = allow;
  });
}

}  // namespace nnapi_double
