#include "api/arithmetic.h"

#include <algorithm>
#include <compare>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "base/error.h"
#include "engine/backends.h"
#include "engine/compile.h"
#include "ir/builder.h"
#include "ops/registry.h"
#include "runtime/scheduler.h"
#include "runtime/session.h"

namespace linnet::api {
namespace {

constexpr ErrorCode kInvalid = ErrorCode::kInvalidArgument;

// All that a compiled program depends on.
struct Recipe {
  std::string_view op;
  size_t operands = 0;
  std::array<std::pair<DType, size_t>, 3> types_and_ranks{};
  int64_t axis = 0;
  int64_t block_size = 0;
  DType output = DType::kF32;

  auto operator<=>(const Recipe&) const = default;
};

std::shared_ptr<const Program> compile_recipe(const Recipe& recipe) {
  const AllocatorScope scope(nullptr);  // the program outlives any user's allocator
  Graph graph(standard_ops());
  const OpDef& op = graph.ops().get(recipe.op);
  SourceNode source;
  for (const auto& [dtype, rank] : std::span(recipe.types_and_ranks).first(recipe.operands)) {
    Dims sizes;
    while (sizes.size() < rank) {
      sizes.push_back(graph.symbols().add_size(fmt::format("n{}", graph.symbols().size())));
    }
    source.inputs.push_back(graph.add_input("operand", dtype, std::move(sizes)));
  }
  const auto offer = [&](const std::string& attribute, int64_t value) {
    if (op.find_attribute(attribute) != nullptr) source.attributes.set(attribute, value);
  };
  offer("axis", recipe.axis);
  offer("block_size", recipe.block_size);
  offer("output_dtype", onnx_code(recipe.output));
  graph.add_output("result", Builder(graph).add_source(op, source).front());

  // Not compile(), which also trims the whole process's heap.
  const std::unique_ptr<Backend> cpu = open_backend({});
  optimize(graph, *cpu);
  return compile_program(std::move(graph), *cpu);
}

// Never destroyed, so that a thread may still be computing while the process exits.
class SharedState {
 public:
  static SharedState& get() {
    static auto* const state = new SharedState;
    return *state;
  }

  std::shared_ptr<const Program> program_for(const Recipe& recipe) {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<const Program>& program = programs_[recipe];
    if (program == nullptr) program = compile_recipe(recipe);
    return program;
  }

  std::shared_ptr<Scheduler> scheduler() {
    const std::scoped_lock lock(mutex_);
    if (scheduler_ == nullptr) {
      scheduler_ = threads_ == 0 ? Scheduler::shared() : std::make_shared<Scheduler>(threads_);
    }
    return scheduler_;
  }

  void set_threads(int threads) {
    const std::scoped_lock lock(mutex_);
    threads_ = threads;
    scheduler_ = nullptr;
  }

  ThreadPool& calling_thread() { return calling_thread_; }

 private:
  std::mutex mutex_;
  std::map<Recipe, std::shared_ptr<const Program>> programs_;
  int threads_ = 0;
  std::shared_ptr<Scheduler> scheduler_;
  ThreadPool calling_thread_{1};
};

// A Session would compute in memory of its own, from which the result had to be copied.
void run_only_kernel(const Program& program, std::span<const TensorView> inputs,
                     const TensorView& output, Arena& scratch, ThreadPool& pool, Job* job) {
  std::vector<int64_t> symbols(program.symbol_names.size());
  std::vector<const TensorView*> tensors(program.tensors.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    tensors[program.inputs[i]] = &inputs[i];
    const Dims& sizes = program.tensors[program.inputs[i]].shape;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      if (const auto symbol = sizes[axis].as_symbol()) symbols[*symbol] = inputs[i].shape[axis];
    }
  }
  for (const auto& [id, size] : program.stages.front().abbreviations) {
    symbols[id] = size.evaluate(symbols);
  }
  const Program::Step& step = program.steps.front();
  std::vector<const TensorView*> operands;
  for (const int input : step.inputs) {
    const bool is_constant = input != Program::kNone && program.tensors[input].constant;
    const TensorView* given = input == Program::kNone ? nullptr : tensors[input];
    operands.push_back(is_constant ? &*program.tensors[input].constant : given);
  }
  const std::array outputs = {&output};
  step.kernel->run({operands, outputs, symbols, scratch, pool, 0, nullptr, job});
  if (job != nullptr) job->checkpoint();  // a cancelled kernel stops short
}

void run_program(const std::shared_ptr<const Program>& program, std::span<const TensorView> inputs,
                 const TensorView& output, ThreadPool& pool, Job* job) {
  constexpr size_t kUsualScratch = 4096;
  Arena scratch(kUsualScratch);
  if (program->steps.size() == 1 && program->steps.front().kernel != nullptr) {
    return run_only_kernel(*program, inputs, output, scratch, pool, job);
  }
  Session session(program, pool, &scratch);
  std::copy_n(session.run(inputs, {.job = job}).front().bytes(), output.byte_size(),
              output.bytes());
}

// Small work starts no thread and waits for no turn. The rest gives way to more urgent jobs.
void run_recipe(const Recipe& recipe, std::span<const TensorView> inputs, const TensorView& output,
                double steps) {
  constexpr double kLeastScheduled = 1 << 15;
  SharedState& shared = SharedState::get();
  const std::shared_ptr<const Program> program = shared.program_for(recipe);
  if (steps < kLeastScheduled)
    return run_program(program, inputs, output, shared.calling_thread(), nullptr);
  const std::shared_ptr<Scheduler> scheduler = shared.scheduler();
  Job job(scheduler);
  const Job::Turn turn(job);
  run_program(program, inputs, output, scheduler->pool(), &job);
}

bool is_real(DType dtype) { return is_float(dtype) || is_narrow_float(dtype); }

void check_numbers(const StridedTensor& tensor) {
  if (tensor.dtype == DType::kString) {
    fail(kInvalid, "the operand {} does not hold numbers", tensor.describe());
  }
}

// The type of a result: linnet/tensor.h gives the rules.
DType promoted(const StridedTensor& left, const StridedTensor& right, bool must_be_real) {
  check_numbers(left);
  check_numbers(right);
  const DType a = is_real(left.dtype) || !is_real(right.dtype) ? left.dtype : right.dtype;
  const DType b = a == left.dtype ? right.dtype : left.dtype;
  const auto either_is = [&](DType dtype) { return a == dtype || b == dtype; };
  if (is_float(a) && (a == b || !is_real(b))) return a;
  if (is_real(a) || must_be_real) return either_is(DType::kF64) ? DType::kF64 : DType::kF32;
  if (either_is(DType::kU64)) {
    const bool has_sign = is_signed_integer(a) || is_signed_integer(b) || either_is(DType::kI4) ||
                          either_is(DType::kI2);
    return has_sign ? DType::kF64 : DType::kU64;
  }
  return either_is(DType::kI64) || either_is(DType::kU32) ? DType::kI64 : DType::kI32;
}

DType computing_type(DType result) {
  return result == DType::kF16 || result == DType::kBF16 ? DType::kF32 : result;
}

// What MatMulInteger takes an integer of at most 8 bits as.
DType byte_type(DType dtype) { return dtype == DType::kU8 ? DType::kU8 : DType::kI8; }

Shape first_sizes(const Shape& shape, size_t count) {
  return Shape(std::span(shape.begin(), count));
}

Shape with_rank(const Shape& shape, size_t rank) {
  Shape result = Shape::filled(rank - shape.rank(), 1);
  for (const int64_t size : shape) result.push_back(size);
  return result;
}

std::optional<Shape> broadcast_shape(const Shape& a, const Shape& b) {
  const size_t rank = std::max(a.rank(), b.rank());
  Shape result = with_rank(a, rank);
  const Shape other = with_rank(b, rank);
  for (size_t axis = 0; axis < rank; ++axis) {
    if (result[axis] == 1) result[axis] = other[axis];
    if (other[axis] != 1 && other[axis] != result[axis]) return std::nullopt;
  }
  return result;
}

// [all before the axis, the axis, all after it]
Shape around_axis(const Shape& shape, size_t axis) {
  return {shape.elements(0, axis), shape[axis], shape.elements(axis + 1, shape.rank())};
}

}  // namespace

Operation Operation::binary(std::string_view op, const StridedTensor& a, const StridedTensor& b) {
  const std::optional<Shape> shape = broadcast_shape(a.shape, b.shape);
  if (!shape) fail(kInvalid, "{} and {} do not broadcast", a.describe(), b.describe());
  check_shape(*shape);
  Operation operation;
  operation.op_ = op;
  operation.result_type_ = promoted(a, b, op == "Div");
  const DType dtype = operation.computed_type_ = computing_type(operation.result_type_);
  operation.result_shape_ = operation.computed_shape_ = *shape;
  operation.operands_ = {{{&a, dtype, with_rank(a.shape, shape->rank())},
                          {&b, dtype, with_rank(b.shape, shape->rank())}}};
  return operation;
}

Operation Operation::unary(std::string_view op, const StridedTensor& x) {
  Operation operation;
  operation.op_ = op;
  operation.result_type_ = promoted(x, x, true);
  operation.computed_type_ = computing_type(operation.result_type_);
  operation.result_shape_ = x.shape;
  operation.computed_shape_ = {x.shape.elements()};
  operation.operands_[0] = {&x, operation.computed_type_, operation.computed_shape_};
  return operation;
}

Operation Operation::softmax(const StridedTensor& x, int64_t axis) {
  Shape shape = around_axis(x.shape, axis_of(x.shape, axis));
  if (shape.back() == 1) shape = first_sizes(shape, 2);  // rows have a kernel of their own
  Operation operation = unary("Softmax", x);
  operation.axis_ = 1;
  operation.computed_shape_ = operation.operands_[0].shape = shape;
  return operation;
}

Operation Operation::matmul(const StridedTensor& a, const StridedTensor& b) {
  const auto refuse = [&](std::string_view reason) {
    fail(kInvalid, "{} and {} have no matrix product: {}", a.describe(), b.describe(), reason);
  };
  if (a.shape.rank() == 0 || b.shape.rank() == 0) refuse("one of them is a scalar");
  Shape left = with_rank(a.shape, std::max<size_t>(a.shape.rank(), 2));
  Shape right = b.shape.rank() == 1 ? Shape{b.shape[0], 1} : b.shape;
  const size_t left_batch = left.rank() - 2;
  const size_t right_batch = right.rank() - 2;
  if (left.back() != right[right_batch]) refuse("the first's columns are not the second's rows");
  const std::optional<Shape> batch =
      broadcast_shape(first_sizes(left, left_batch), first_sizes(right, right_batch));
  if (!batch) refuse("their leading axes do not broadcast");

  Operation operation;
  operation.result_shape_ = operation.computed_shape_ = *batch;
  if (a.shape.rank() > 1) operation.result_shape_.push_back(left[left_batch]);
  if (b.shape.rank() > 1) operation.result_shape_.push_back(right.back());
  check_shape(operation.result_shape_);
  if (right.elements(0, right_batch) == 1) {  // it is then packed once, for all the rows
    left = {left.elements(0, left.rank() - 1), left.back()};
    right = {right[right_batch], right.back()};
    operation.computed_shape_ = {};
  }
  operation.computed_shape_.push_back(left[left.rank() - 2]);
  operation.computed_shape_.push_back(right.back());

  operation.result_type_ = promoted(a, b, false);
  const DType dtype = operation.computed_type_ = computing_type(operation.result_type_);
  const bool of_bytes = dtype == DType::kI32 && size_of(a.dtype) == 1 && size_of(b.dtype) == 1;
  const size_t rank = operation.computed_shape_.rank();
  operation.op_ = of_bytes ? "MatMulInteger" : "MatMul";
  operation.operands_ = {{{&a, of_bytes ? byte_type(a.dtype) : dtype, with_rank(left, rank)},
                          {&b, of_bytes ? byte_type(b.dtype) : dtype, with_rank(right, rank)}}};
  return operation;
}

Operation Operation::scaled(std::string_view op, const StridedTensor& x, const Scaling& scaling,
                            DType codes) {
  const auto [scale, zero_point, axis, block_size] = scaling;
  const bool is_code = is_integer(codes) ? size_of(codes) <= 2 : is_narrow(codes);
  if (!is_code || codes == DType::kF8E8M0) {
    fail(kInvalid, "quantised elements cannot be {}", name_of(codes));
  }
  if (block_size < 0 || block_size > kMaxElements) {
    fail(kInvalid, "the block size must be from 0 to 2^40, not {}", block_size);
  }
  if (zero_point != nullptr && zero_point->shape != scale.shape) {
    fail(kInvalid, "the zero point {} does not have the shape of the scale {}",
         zero_point->describe(), scale.describe());
  }
  Operation operation = unary(op, x);
  Shape parameters;
  if (scale.shape.elements() != 1) {
    const size_t along = axis_of(x.shape, axis);
    Shape expected = parameters = {x.shape[along]};
    if (block_size > 0) {
      expected = x.shape;
      expected[along] = (x.shape[along] + block_size - 1) / block_size;
      parameters = around_axis(expected, along);
    }
    if (scale.shape != expected) {
      fail(kInvalid, "the scale of {} must have one element or the shape {}, but is {}",
           x.describe(), expected.to_string(), scale.describe());
    }
    operation.axis_ = 1;
    operation.block_size_ = block_size;
    operation.computed_shape_ = around_axis(x.shape, along);
  }
  operation.operands_ = {{{&x, DType::kF32, operation.computed_shape_},
                          {&scale, DType::kF32, parameters},
                          {zero_point, codes, parameters}}};
  return operation;
}

Operation Operation::quantize(const StridedTensor& reals, const Scaling& scaling, DType to) {
  Operation operation = scaled("QuantizeLinear", reals, scaling, to);
  operation.result_type_ = operation.computed_type_ = to;
  return operation;
}

Operation Operation::dequantize(const StridedTensor& codes, const Scaling& scaling, DType to) {
  if (!is_float(to)) fail(kInvalid, "dequantised elements cannot be {}", name_of(to));
  Operation operation = scaled("DequantizeLinear", codes, scaling, codes.dtype);
  operation.operands_[0].dtype = codes.dtype;
  operation.computed_type_ = DType::kF32;
  operation.result_type_ = to;
  return operation;
}

std::shared_ptr<Allocator> Operation::allocator() const {
  for (const Operand& operand : operands_) {
    if (operand.tensor != nullptr && operand.tensor->allocator) return operand.tensor->allocator;
  }
  return nullptr;
}

void Operation::compute(void* output) const {
  if (computed_shape_.elements() == 0) return;
  Recipe recipe = {.op = op_, .axis = axis_, .block_size = block_size_, .output = computed_type_};
  std::array<Tensor, kMaxOperands> kept;
  std::array<TensorView, kMaxOperands> inputs;
  for (const Operand& operand : operands_) {
    if (operand.tensor == nullptr) break;
    const size_t index = recipe.operands++;
    kept[index] = operand.tensor->for_engine(operand.dtype);
    inputs[index] = {operand.dtype, operand.shape, kept[index].data};
    recipe.types_and_ranks[index] = {operand.dtype, operand.shape.rank()};
  }
  auto steps = static_cast<double>(computed_shape_.elements());
  if (op_.starts_with("MatMul")) steps *= static_cast<double>(inputs[0].shape.back());
  run_recipe(recipe, std::span(inputs).first(recipe.operands),
             {computed_type_, computed_shape_, output}, steps);
}

StridedTensor Operation::result() const {
  const AllocatorScope scope(allocator());
  StridedTensor tensor = StridedTensor::allocate(result_type_, result_shape_);
  store_in(tensor);
  return tensor;
}

void Operation::store_in(const StridedTensor& target) const {
  target.check_assignable(result_shape_);
  const AllocatorScope scope(target.allocator ? target.allocator : allocator());
  const bool is_an_operand = std::ranges::any_of(operands_, [&](const Operand& operand) {
    return operand.tensor != nullptr && operand.tensor->overlaps(target);
  });
  if (target.dtype == computed_type_ && target.suits_engine() && !is_an_operand) {
    return compute(target.data());
  }
  const Tensor computed(computed_type_, result_shape_);
  compute(computed.data);
  target.assign(StridedTensor::over(computed));
}

void set_arithmetic_threads(int threads) {
  if (threads < 0 || threads > kMaxThreads) {
    fail(kInvalid, "the number of threads must be from 0 to {}, not {}", kMaxThreads, threads);
  }
  SharedState::get().set_threads(threads);
}

}  // namespace linnet::api
