#include "backends/cpu/region_kernel.h"

#include "base/strided.h"

namespace linnet::cpu {

Frame RegionKernel::frame_for(const KernelCall& call) const {
  const Shape& output = call.outputs[0]->shape;
  Frame frame = {Shape::filled(2 - std::min<size_t>(output.rank(), 2), 1)};
  for (const int64_t size : output) frame.shape.push_back(size);
  frame.strides = frame.shape.strides();
  frame.output = Operand::whole(call.outputs[0]);
  frame.inputs = call.scratch.make<Operand>(call.inputs.size());
  std::ranges::transform(call.inputs, frame.inputs.begin(), Operand::whole);
  frame.layouts = call.scratch.make<AxisMap::Layout>(store_.input_count());
  store_.bind(frame, call.symbols);
  return frame;
}

Shape RegionKernel::corner_of(const Frame& frame, int64_t matrix, int64_t row) {
  return unravel((matrix * frame.rows() + row) * frame.columns(), frame.shape);
}

}  // namespace linnet::cpu
