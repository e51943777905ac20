#include "backends/cpu/region_kernel.h"

#include "base/strided.h"

namespace linnet::cpu {

bool allows_fast_algorithms(const Node& region) {
  return region.region->core->profile.preservation_classes.has(Preservation::kOrder) &&
         region.attributes.integer("whole_numbers", 0) == 0 && !region.attributes.has("plain_sums");
}

ViewedInput::ViewedInput(const TensorView& tensor, const std::optional<Region::View>& view,
                         std::span<const int64_t> symbols)
    : shape(tensor.shape) {
  AxisMap::Layout layout = {0, shape.strides()};
  if (view) {
    layout = view->map.evaluate(tensor.shape, symbols);
    shape = {};
    for (const Dim& size : view->shape) shape.push_back(size.evaluate(symbols));
  }
  strides = layout.strides;
  if (shape.elements() > 0) data = tensor.as<float>() + layout.offset;
}

Shape ViewedInput::broadcast_strides(size_t rank, size_t kept) const {
  Shape result = Shape::filled(rank - shape.rank(), 0);
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    result.push_back(shape[axis] == 1 && axis + kept < shape.rank() ? 0 : strides[axis]);
  }
  return result;
}

Frame RegionKernel::frame_for(const KernelCall& call) const {
  const Shape& output = call.outputs[0]->shape;
  Frame frame = {Shape::filled(2 - std::min<size_t>(output.rank(), 2), 1)};
  for (const int64_t size : output) frame.shape.push_back(size);
  frame.strides = frame.shape.strides();
  frame.output = Operand::whole(call.outputs[0]);
  frame.inputs = call.scratch.make<Operand>(call.inputs.size());
  std::ranges::transform(call.inputs, frame.inputs.begin(), Operand::whole);
  if (const Portion* portion = call.portion) {
    frame.shape[kChainAxis] = portion->output.length;
    frame.output = Operand::part(call.outputs[0], portion->output);
    std::ranges::transform(call.inputs, portion->inputs, frame.inputs.begin(), Operand::part);
  }
  frame.layouts = call.scratch.make<AxisMap::Layout>(store_.input_count());
  store_.bind(frame, call.symbols);
  return frame;
}

void RegionKernel::merge_axes_of(Frame& frame, size_t kept, Arena& scratch) {
  const size_t leading = frame.shape.rank() - kept;
  const auto head = [&](const Shape& all) { return Shape(std::span(all.begin(), leading)); };
  const auto with_tail = [&](Shape merged, const Shape& all) {
    for (const int64_t entry : std::span(all.end() - kept, kept)) merged.push_back(entry);
    return merged;
  };
  Shape shape = head(frame.shape);
  const std::span<Shape> strides = scratch.make<Shape>(frame.layouts.size());
  for (size_t i = 0; i < strides.size(); ++i) strides[i] = head(frame.layouts[i].strides);
  merge_axes(shape, strides, 2 - kept);
  for (size_t i = 0; i < strides.size(); ++i) {
    frame.layouts[i].strides = with_tail(strides[i], frame.layouts[i].strides);
  }
  frame.shape = with_tail(shape, frame.shape);
  frame.strides = frame.shape.strides();
}

void RegionKernel::finish_rows(const Frame& frame, int64_t batch, Range rows, Range columns) const {
  if (frame.shape.rank() == 3) {
    return store_.finish(table_, frame,
                         {{batch, rows.begin, columns.begin}, rows.size(), columns.size()});
  }
  for (int64_t y = rows.begin; y < rows.end && store_.has_rest(); ++y) {
    store_.finish(table_, frame, {{batch, y, 0, columns.begin}, frame.rows(), columns.size()});
  }
}

Shape RegionKernel::corner_of(const Frame& frame, int64_t matrix, int64_t row) {
  return unravel((matrix * frame.rows() + row) * frame.columns(), frame.shape);
}

}  // namespace linnet::cpu
