// Runs a Filter over pieces of its input. The padding is written into each piece, so that those at
// the edges need no compilations of their own.
#include <algorithm>
#include <span>

#include "backends/nnapi/filter.h"
#include "backends/nnapi/pieces.h"
#include "base/strided.h"

namespace linnet::nnapi {
namespace {

constexpr size_t kAxes = 3;  // batch, height and width

constexpr PieceSizes kBatchPieces = {1, 16};
constexpr PieceSizes kImagePieces = {16, 256};
constexpr PieceSizes kSignalPieces = {16, 4096};

Shape as_image(const Shape& shape) {
  return shape.rank() == 4 ? shape : Shape{shape[0], 1, shape[1], shape[2]};
}

// Whether a box of this shape, inside a tensor, is one stretch of its memory.
bool is_contiguous(const Shape& box, const Shape& tensor) {
  const auto first =
      std::ranges::find_if(box, [](int64_t size) { return size != 1; }) - box.begin();
  for (size_t axis = first + 1; axis < box.rank(); ++axis) {
    if (box[axis] != tensor[axis]) return false;
  }
  return true;
}

// NNAPI's positions along one axis, in one run. Position p reads the inputs from
// first_input + p * step, and gives the outputs from first_output + p * phases.
struct Sweep {
  int64_t positions = 0;
  int64_t first_input = 0;
  int64_t first_output = 0;
};

Sweep sweep_of(const FilterAxis& axis, bool is_transposed, int64_t outputs, int64_t padding) {
  if (!is_transposed) return {outputs, -padding, 0};
  const int64_t first = floor_div(padding, axis.stride);
  return {floor_div(outputs - 1 + padding, axis.stride) - first + 1, first - (axis.taps - 1),
          first * axis.stride - padding};
}

class ConvolutionLayer : public Layer {
 public:
  ConvolutionLayer(const Node& node, const Target& target, FuseCode activation)
      : filter_(node, target.system->level()),
        operation_(target.system, filter_.form(activation, target.is_relaxed), constants_of(node)) {
    Dims outputs = node.output()->shape;
    const bool is_signal = outputs.size() == 3;
    if (is_signal) outputs.insert(outputs.begin() + 1, 1);
    piece_sizes_ = {kBatchPieces, kImagePieces, is_signal ? kSignalPieces : kImagePieces};

    std::array<int64_t, kAxes> positions{};
    for (size_t index = 0; index < kAxes; ++index) {
      const FilterAxis& axis = filter_.axis(index);
      if (outputs[index].is_constant() && axis.padding.is_constant()) {
        fixed_[index] = sweep_of(axis, filter_.is_transposed(), outputs[index].evaluate({}),
                                 axis.padding.evaluate({}))
                            .positions;
      }
      positions[index] = fixed_[index].value_or(piece_sizes_[index].smallest);
    }
    if (fixed_[0] && fixed_[1] && fixed_[2]) {
      operation_.prepare(filter_.shapes_for(positions));
    } else {
      operation_.check_support(filter_.shapes_for(positions));
    }
  }

  void run(const KernelCall& call, Report& report) const override {
    Run run = {*call.inputs[0], *call.outputs[0]};
    run.input.shape = as_image(run.input.shape);
    run.output.shape = as_image(run.output.shape);
    std::array<std::vector<Piece>, kAxes> pieces;
    for (size_t index = 0; index < kAxes; ++index) {
      const FilterAxis& axis = filter_.axis(index);
      run.sweeps[index] = sweep_of(axis, filter_.is_transposed(), run.output.shape[index],
                                   axis.padding.evaluate(call.symbols));
      pieces[index] = cut(run.sweeps[index].positions, fixed_[index], piece_sizes_[index]);
    }
    run.staged = take_operands(call, {pieces[0][0].size, pieces[1][0].size, pieces[2][0].size});
    for (const Piece& images : pieces[0]) {
      for (const Piece& rows : pieces[1]) {
        for (const Piece& columns : pieces[2]) {
          run_box(run, {images, rows, columns}, report);
          checkpoint(call);
        }
      }
    }
    const TensorView& centres = filter_.is_transposed() ? run.input : run.output;
    const TensorView& other = filter_.is_transposed() ? run.output : run.input;
    const int64_t depth =
        filter_.axis(1).size * filter_.axis(2).size * (other.shape.back() / filter_.groups());
    report.flops = 2 * static_cast<double>(centres.elements()) * static_cast<double>(depth);
  }

 private:
  using Box = std::array<Piece, kAxes>;

  struct Run {
    TensorView input;
    TensorView output;
    std::array<Sweep, kAxes> sweeps;
    Operands staged;  // with room for the largest box
  };

  std::optional<Operation::Constants> constants_of(const Node& node) const {
    if (!has_constant_weights(node)) return std::nullopt;
    const Operands shapes = filter_.shapes_for({1, 1, 1});
    Operation::Constants packed = {{DType::kF32, shapes.weights.shape},
                                   {DType::kF32, shapes.bias.shape}};
    const Constant& weights = *node.inputs[1]->constant;
    const Tensor bias = node.has_input(2) ? node.inputs[2]->constant->load() : Tensor();
    filter_.pack(weights.load().as<float>(), bias.as<float>(),
                 {.weights = packed.weights, .bias = packed.bias});
    weights.release_pages();
    return packed;
  }

  Operands take_operands(const KernelCall& call, const std::array<int64_t, kAxes>& sizes) const {
    Operands operands = filter_.shapes_for(sizes);
    operands.input = take_operand(call, operands.input.shape);
    operands.output = take_operand(call, operands.output.shape);
    if (operation_.has_constants()) return operands;
    operands.weights = take_operand(call, operands.weights.shape);
    operands.bias = take_operand(call, operands.bias.shape);
    const bool has_bias = call.inputs.size() > 2 && call.inputs[2] != nullptr;
    filter_.pack(call.inputs[1]->as<float>(), has_bias ? call.inputs[2]->as<float>() : nullptr,
                 operands);
    return operands;
  }

  void run_box(const Run& run, const Box& box, Report& report) const {
    const Operands shapes = filter_.shapes_for({box[0].size, box[1].size, box[2].size});
    Operands operands = run.staged;
    operands.input.shape = shapes.input.shape;
    operands.output.shape = shapes.output.shape;
    gather(run, box, operands.input);

    const auto is_all_wanted = [](const Piece& piece) { return piece.wanted.size() == piece.size; };
    const bool is_in_place = !filter_.is_transposed() && std::ranges::all_of(box, is_all_wanted) &&
                             is_contiguous(operands.output.shape, run.output.shape);
    if (is_in_place) {
      const Shape corner = {box[0].wanted.begin, box[1].wanted.begin, box[2].wanted.begin};
      operands.output.data = run.output.as<float>() + offset_of(corner, run.output.shape.strides());
    }
    operation_.run(operands, report);
    if (is_in_place) return;
    for (int64_t y = 0; y < filter_.axis(1).phases; ++y) {
      for (int64_t x = 0; x < filter_.axis(2).phases; ++x) {
        scatter(run, box, {0, y, x}, operands.output);
      }
    }
  }

  // Points `operand` at what the box reads, or else copies that into it, amid zeros.
  void gather(const Run& run, const Box& box, TensorView& operand) const {
    Shape held = operand.shape;  // the part that is inside the input
    Shape in_input = Shape::filled(kAxes, 0);
    Shape in_operand = in_input;
    for (size_t index = 0; index < kAxes; ++index) {
      const int64_t first =
          run.sweeps[index].first_input + box[index].wanted.begin * filter_.axis(index).step;
      const Range inside =
          Range{first, first + operand.shape[index]}.intersect({0, run.input.shape[index]});
      held[index] = inside.size();
      in_input[index] = inside.begin;
      in_operand[index] = inside.begin - first;
    }
    const bool is_padded = held != operand.shape;
    if (is_padded) std::ranges::fill(operand.span<float>(), 0.0F);
    if (held.elements() == 0) return;
    const Shape from = run.input.shape.strides();
    float* source = run.input.as<float>() + offset_of(in_input, from);
    if (!is_padded && is_contiguous(held, run.input.shape)) {
      operand.data = source;
      return;
    }
    const Shape to = operand.shape.strides();
    copy_strided(sizeof(float), held, source, from, operand.as<float>() + offset_of(in_operand, to),
                 to);
  }

  // Copies one phase of the box's result to the output, as far as that reaches.
  void scatter(const Run& run, const Box& box, const Shape& phase, const TensorView& result) const {
    const Shape from = result.shape.strides();
    const Shape to = run.output.shape.strides();
    const int64_t outputs = filter_.group_outputs();
    const float* source =
        result.as<float>() + (phase[1] * filter_.axis(2).phases + phase[2]) * outputs;
    float* target = run.output.as<float>();
    Shape shape = {0, 0, 0, filter_.groups(), outputs};
    Shape target_strides = {0, 0, 0, outputs, 1};
    for (size_t index = 0; index < kAxes; ++index) {
      const int64_t phases = filter_.axis(index).phases;
      const int64_t first = run.sweeps[index].first_output + phase[index];
      const Range kept = box[index].wanted.intersect(
          {ceil_div(-first, phases), ceil_div(run.output.shape[index] - first, phases)});
      if (kept.empty()) return;
      shape[index] = kept.size();
      target_strides[index] = phases * to[index];
      source += (kept.begin - box[index].wanted.begin) * from[index];
      target += (first + kept.begin * phases) * to[index];
    }
    copy_strided(sizeof(float), shape, source,
                 {from[0], from[1], from[2], result.shape.back() / filter_.groups(), 1}, target,
                 target_strides);
  }

  Filter filter_;
  Operation operation_;
  std::array<std::optional<int64_t>, kAxes> fixed_;  // positions
  std::array<PieceSizes, kAxes> piece_sizes_;
};

}  // namespace

std::unique_ptr<const Layer> make_convolution(const Node& node, const Target& target,
                                              FuseCode activation) {
  return std::make_unique<ConvolutionLayer>(node, target, activation);
}

}  // namespace linnet::nnapi
