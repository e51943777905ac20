#include "runtime/stream.h"

#include <algorithm>
#include <cstring>

#include "runtime/memory_plan.h"
#include "runtime/packed_weights.h"
#include "runtime/scheduler.h"
#include "runtime/step_timer.h"

namespace linnet {
namespace {

Shape evaluate(const Dims& sizes, std::span<const int64_t> symbols) {
  Shape shape;
  for (const Dim& size : sizes) shape.push_back(size.evaluate(symbols));
  shape.checked_elements();
  return shape;
}

// A size that turns out to be 1 is broadcast, though it was declared to keep its positions.
Access in_this_run(const Access& access, int64_t input_length, int64_t output_length) {
  const bool broadcasts =
      access.kind == Access::Kind::kSame && input_length == 1 && output_length > 1;
  return broadcasts ? Access::whole() : access;
}

size_t place_of(const std::vector<int>& sorted, int tensor) {
  return std::ranges::lower_bound(sorted, tensor) - sorted.begin();
}

}  // namespace

Stream::Rows Stream::Rows::whole(const TensorView& tensor, size_t axis) {
  return {tensor, axis, {0, axis < tensor.shape.rank() ? tensor.shape[axis] : 1}};
}

Stream::Rows Stream::Rows::with(Range other, void* data) const {
  Rows rows = {{tensor.dtype, tensor.shape, data}, axis, other};
  rows.tensor.shape[axis] = other.size();
  return rows;
}

size_t Stream::Rows::bytes_of(Range part) const { return with(part, nullptr).tensor.byte_size(); }

void Stream::Rows::copy_to(const Rows& target, Range part) const {
  part = part.intersect(range).intersect(target.range);
  const size_t row = tensor.shape.elements(axis + 1, tensor.shape.rank()) * size_of(tensor.dtype);
  if (part.empty() || row == 0) return;
  for (int64_t outer = tensor.shape.elements(0, axis); outer-- > 0;) {
    const auto start_in = [&](const Rows& rows) {
      return rows.tensor.bytes() +
             (outer * rows.range.size() + part.begin - rows.range.begin) * row;
    };
    std::memcpy(start_in(target), start_in(*this), part.size() * row);
  }
}

void* Stream::Rows::address_of(Range part) const {
  if (part == range) return tensor.data;
  if (part.intersect(range) != part || tensor.shape.elements(0, axis) != 1) return nullptr;
  return tensor.bytes() + bytes_of({range.begin, part.begin});
}

Stream::Stream(Session& session)
    : session_(session),
      program_(session.program()),
      plan_(program_.stream),
      handed_on_(plan_.handed_on.size()),
      copies_(plan_.handed_on.size()),
      members_(plan_.members.size()),
      slots_(plan_.slot_count) {}

void* Stream::room(Buffer& buffer, size_t bytes) {
  if (make_room(buffer, bytes)) ++allocations_;
  return buffer.data();
}

void Stream::start(std::span<const TensorView> inputs, const RunOptions& options) {
  if (program_.outputs.empty()) fail(ErrorCode::kModel, "there is no output to stream");
  const Program::TensorPlan& output = program_.tensors[program_.outputs[0]];
  if (output.container != Container::kNone || output.dtype == DType::kString) {
    fail(ErrorCode::kNotImplemented, "the output '{}' cannot stream: it is no tensor of numbers",
         output.name);
  }
  position_ = 0;
  session_.run_head(inputs, options,
                    [this](int tensor, const TensorView& value) { hand_on(tensor, value); });
  symbols_.assign(session_.symbols().begin(), session_.symbols().end());
  bind_members();
  shape_ = evaluate(output.shape, symbols_);
}

// The session reuses the memory of its tensors, and may run again before the stream ends.
void Stream::hand_on(int tensor, const TensorView& value) {
  const size_t place = place_of(plan_.handed_on, tensor);
  if (place == handed_on_.size() || plan_.handed_on[place] != tensor) return;
  TensorView& kept = handed_on_[place] = value;
  if (program_.tensors[tensor].constant) return;
  kept.data = room(copies_[place], value.byte_size());
  std::copy_n(value.bytes(), value.byte_size(), kept.bytes());
}

void Stream::bind_members() {
  std::vector<ChainMember> links;
  std::vector<bool> keeps_history;
  for (size_t index = 0; index < members_.size(); ++index) {
    const StreamPlan::Member& plan = plan_.members[index];
    ChainMember link = {plan.reads, plan.length.evaluate(symbols_)};
    for (auto& [source, access] : link.reads) {
      access = in_this_run(access, links[source].length, link.length);
    }
    links.push_back(std::move(link));
    keeps_history.push_back(plan.tensor != StreamPlan::kNone);
    if (plan.tensor == StreamPlan::kNone) continue;
    Member& member = members_[index];
    const Program::TensorPlan& tensor = program_.tensors[plan.tensor];
    member.shape = evaluate(tensor.shape, symbols_);
    member.kept = Rows::whole({tensor.dtype, member.shape}, plan.axis).with({}, nullptr);
  }
  for (const StreamPlan::Step& step : plan_.tail) {
    const Shape& shape = members_[step.member].shape;
    if (!step.takes_portion || shape.elements() == 0) continue;
    const Kernel& kernel = *program_.steps[step.step].kernel;
    const Grid grid = kernel.grid(shape, plan_.best_cuts[step.step], session_.pool());
    links[step.member].granule = grid.size;
    links[step.member].first_cut = grid.cut;
  }
  schedule_ = StreamSchedule(std::move(links), std::move(keeps_history));
}

TensorView Stream::next(int64_t rows, const RunOptions& options) {
  const Range piece = {position_, position_ + std::clamp<int64_t>(rows, 0, length() - position_)};
  position_ = piece.end;
  if (plan_.tail.empty() && shape_.rank() == 0) return handed_on_[0];
  if (plan_.tail.empty()) return cut(Rows::whole(handed_on_[0], plan_.axis), piece);
  const std::span<const StreamSchedule::Move> moves = schedule_.advance(piece);
  for (const StreamPlan::Step& step : plan_.tail) {
    naming_errors(program_.steps[step.step], [&] { run_step(step, moves[step.member], options); });
  }
  return cut(members_.back().held, piece);
}

TensorView Stream::cut(const Rows& rows, Range piece) {
  if (void* data = rows.address_of(piece)) return rows.with(piece, data).tensor;
  const Rows copy = rows.with(piece, room(piece_, rows.bytes_of(piece)));
  rows.copy_to(copy, piece);
  return copy.tensor;
}

void Stream::run_step(const StreamPlan::Step& step, StreamSchedule::Move move,
                      const RunOptions& options) {
  Member& member = members_[step.member];
  member.held = member.kept;
  if (move.rows.empty()) return;

  StepTimer timer(options.trace);
  const bool continues = !member.kept.range.empty() && member.kept.range.end == move.rows.begin;
  const Range all = {continues ? member.kept.range.begin : move.rows.begin, move.rows.end};
  Buffer& slot = slots_[plan_.members[step.member].slot];
  member.held = member.kept.with(all, room(slot, member.kept.bytes_of(all)));
  member.kept.copy_to(member.held, all);

  if (member.held.tensor.elements() > 0) {
    session_.scratch().reset();
    const Residency::Use weights(program_.weights->residency.get(),
                                 program_.steps[step.step].blocks);
    KernelCall call = {{}, {}, symbols_, session_.scratch(), session_.pool(), options.seed};
    call.events = timer.events();
    call.job = options.job;
    call.best_cut = plan_.best_cuts[step.step];
    if (step.takes_portion) {
      run_portion(step, move.rows, call);
      const int64_t length = member.shape[member.held.axis];
      timer.scale_flops(static_cast<double>(move.rows.size()) / static_cast<double>(length));
    } else {
      run_on_windows(step, move.rows, call);
    }
    if (options.job != nullptr) options.job->checkpoint();
  }

  const Range keep = all.intersect({move.keep_from, all.end});
  member.kept = member.held.with(
      keep, keep.empty() ? nullptr : room(member.history, member.held.bytes_of(keep)));
  member.held.copy_to(member.kept, keep);
  timer.finish(program_, step.step, {member.held.tensor.dtype, member.shape},
               member.held.bytes_of(move.rows));
}

Stream::Rows Stream::source_of(const StreamPlan::Step& step, size_t input) const {
  const auto& [member, access] = step.inputs[input];
  if (member != StreamPlan::kNone) return members_[member].held;
  const int tensor = program_.steps[step.step].inputs[input];
  if (tensor == Program::kNone) return {};
  return Rows::whole(handed_on_[place_of(plan_.handed_on, tensor)], std::max(access.axis, 0));
}

void Stream::run_portion(const StreamPlan::Step& step, Range rows, KernelCall& call) {
  const Program::Step& compiled = program_.steps[step.step];
  const size_t count = step.inputs.size();
  const auto tensors = call.scratch.make<TensorView>(count);
  call_inputs_.assign(count, nullptr);
  const auto held = call.scratch.make<Portion::Held>(count);
  for (size_t input = 0; input < count; ++input) {
    if (compiled.inputs[input] == Program::kNone) continue;
    const Rows source = source_of(step, input);
    tensors[input] = source.tensor;
    call_inputs_[input] = &tensors[input];
    const int member = step.inputs[input].member;
    if (member == StreamPlan::kNone) continue;
    held[input] = {static_cast<int>(source.axis), source.range,
                   members_[member].shape[source.axis]};
  }
  const Member& member = members_[step.member];
  const Portion portion = {rows, {kChainAxis, member.held.range, member.shape[kChainAxis]}, held};
  const TensorView* output = &member.held.tensor;
  call.inputs = call_inputs_;
  call.outputs = {&output, 1};
  call.portion = &portion;
  compiled.kernel->run(call);
}

// Rows of the window that are not held are zeros, which no wanted row reads.
TensorView Stream::window_of(const Rows& source, Range window) {
  if (void* data = source.address_of(window)) return source.with(window, data).tensor;
  const size_t bytes = source.bytes_of(window);
  const Rows copy = source.with(window, session_.scratch().take<std::byte>(bytes).data());
  if (window.intersect(source.range) != window) std::memset(copy.tensor.data, 0, bytes);
  source.copy_to(copy, window);
  return copy.tensor;
}

void Stream::run_on_windows(const StreamPlan::Step& step, Range rows, KernelCall& call) {
  const Program::Step& compiled = program_.steps[step.step];
  const Member& member = members_[step.member];
  const int64_t length = member.shape[member.held.axis];
  const size_t count = step.inputs.size();
  const auto sources = call.scratch.make<WindowSource>(count);
  for (size_t input = 0; input < count; ++input) {
    const auto& [source, access] = step.inputs[input];
    if (access.kind == Access::Kind::kWhole) continue;
    const int64_t rows_in_all = source != StreamPlan::kNone ? members_[source].shape[access.axis]
                                                            : source_of(step, input).range.size();
    sources[input] = {in_this_run(access, rows_in_all, length), rows_in_all};
  }
  const Windows windows(sources, length, rows);

  const auto tensors = call.scratch.make<TensorView>(count);
  call_inputs_.assign(count, nullptr);
  for (size_t input = 0; input < count; ++input) {
    if (compiled.inputs[input] == Program::kNone) continue;
    const Rows source = source_of(step, input);
    const bool is_whole = sources[input].access.kind == Access::Kind::kWhole;
    tensors[input] = is_whole ? source.tensor : window_of(source, windows.inputs[input]);
    call_inputs_[input] = &tensors[input];
  }

  void* in_place = windows.output == rows ? member.held.address_of(rows) : nullptr;
  const Rows result = member.held.with(
      windows.output,
      in_place != nullptr
          ? in_place
          : call.scratch.take<std::byte>(member.held.bytes_of(windows.output)).data());
  const TensorView* output = &result.tensor;
  call.inputs = call_inputs_;
  call.outputs = {&output, 1};
  if (compiled.is_reshape()) {
    std::copy_n(tensors[0].bytes(), output->byte_size(), output->bytes());
  } else {
    compiled.kernel->run(call);
  }
  if (in_place == nullptr) result.copy_to(member.held, rows);
}

}  // namespace linnet
