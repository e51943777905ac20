// Runs a chain depth-first. Each thread takes a stretch of the output and pulls it through all the
// members, whose results live in small sliding buffers that stay in its cache.
#include "backends/cpu/chain_kernel.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "runtime/scheduler.h"

namespace linnet::cpu {
namespace {

// One run of a chain.
class ChainRun {
 public:
  ChainRun(std::span<const ChainedRegion> members, const KernelCall& call)
      : members_(members), call_(call), tensors_(call.scratch.make<TensorView>(members.size())) {
    for (size_t index = 0; index < members.size(); ++index) {
      for (const Dim& size : members[index].shape) {
        tensors_[index].shape.push_back(size.evaluate(call.symbols));
      }
      tensors_[index].shape.checked_elements();
    }
    plan();
  }

  void run() {
    const int64_t tasks = batches() * std::ssize(stretches_);
    const auto workers = call_.scratch.make<Worker>(tasks > 1 ? call_.pool.size() : 1);
    for (Worker& worker : workers) worker = make_worker();
    call_.pool.for_each(tasks, [&](int64_t task, int thread) {
      const int64_t count = std::ssize(stretches_);
      for (const ChainStep& step : stretches_[task % count]) {
        if (!may_go_on(thread)) break;
        take(step, task / count, workers[thread]);
      }
      for (Frame& frame : workers[thread].frames.first(members_.size() - 1)) frame.output.rows = {};
    });
    if (call_.events != nullptr) report(workers, std::min<int64_t>(tasks, std::ssize(workers)));
  }

 private:
  struct Worker {
    std::span<Frame> frames;  // the output of each says where that member's rows are now
    std::span<std::byte*> buffers;
    std::span<std::byte*> homes;  // where each member's rows wait while another has its buffer
    float* scratch = nullptr;
    std::span<double> microseconds;
  };

  // A chain can take seconds, which is too long to keep others waiting.
  bool may_go_on(int thread) const {
    if (call_.job == nullptr) return true;
    if (thread == 0) call_.job->yield();
    return !call_.job->is_cancelled();
  }

  int64_t batches() const { return tensors_.back().shape[0]; }
  int64_t length(size_t index) const { return tensors_[index].shape[kChainAxis]; }
  int64_t width(size_t index) const {
    return tensors_[index].shape.elements(kChainAxis + 1, tensors_[index].shape.rank());
  }

  void plan() {
    std::vector<ChainMember> links;
    for (size_t index = 0; index < members_.size(); ++index) {
      const ChainedRegion& member = members_[index];
      links.push_back({member.reads, length(index), member.sets_pace ? member.chunk_rows : 1});
      links.back().buffer = member.buffer;
      links.back().row_cost = static_cast<double>(width(index));
    }
    const Range all =
        call_.portion != nullptr ? call_.portion->rows : Range{0, length(members_.size() - 1)};
    const int64_t threads = std::min(
        ceil_div(useful_threads(call_.pool, work_for(links, all) * static_cast<double>(batches())),
                 batches()),
        all.size());
    const std::vector<Range> outputs = cut_stretches(links, all, threads);
    const std::vector<Range> needed = needed_rows(links, all);
    for (size_t index = 0; index < members_.size(); ++index) {
      const RowKernel& kernel = *members_[index].kernel;
      // Ranges vary around their usual length, and should not be cut in two for that.
      const int64_t longest = members_[index].chunk_rows * 3 / 2;
      plans_.push_back(kernel.plan(std::min(
          longest, ceil_div(needed[index].size(), all.size() / outputs[0].size()) * 5 / 4 + 1)));
      links[index].granule = kernel.granule(plans_.back());
      links[index].first_cut = kernel.first_granule_row();
    }
    buffer_sizes_.resize(members_.size());
    home_sizes_.resize(members_.size());
    for (const Range output : outputs) {
      stretches_.push_back(schedule_chain(links, output));
      make_room_for(stretches_.back());
    }
  }

  void make_room_for(std::span<const ChainStep> steps) {
    std::vector<int64_t> ends(members_.size());
    const auto grow = [&](int64_t& size, ChainStep::Held held) {
      size = std::max(size, (ends[held.member] - held.keep_from) * width(held.member));
    };
    for (const ChainStep& step : steps) {
      const size_t index = step.target.member;
      ends[index] = step.rows.end;
      if (index + 1 < members_.size()) grow(buffer_sizes_[members_[index].buffer], step.target);
      if (step.evicted) grow(home_sizes_[step.evicted->member], *step.evicted);
    }
  }

  Frame make_frame(size_t index) const {
    std::vector<const TensorView*> inputs;
    std::vector<Portion::Held> held;
    for (const auto [member, outside] : members_[index].inputs) {
      const bool is_given = outside != ChainedRegion::kNone;
      const TensorView* given = is_given ? call_.inputs[outside] : nullptr;
      inputs.push_back(member != ChainedRegion::kNone ? &tensors_[member] : given);
      held.push_back(is_given && call_.portion != nullptr ? call_.portion->inputs[outside]
                                                          : Portion::Held());
    }
    const bool is_last = index + 1 == members_.size();
    const TensorView* output = is_last ? call_.outputs[0] : &tensors_[index];
    Portion portion = {.output = {.length = length(index)}, .inputs = held};
    if (is_last && call_.portion != nullptr) portion.output = call_.portion->output;
    KernelCall call = {inputs, {&output, 1}, call_.symbols, call_.scratch, call_.pool};
    call.portion = &portion;
    Frame frame = members_[index].kernel->frame_for(call);
    if (!is_last) frame.output = {output};
    return frame;
  }

  Worker make_worker() const {
    const auto take_floats = [&](int64_t count) {
      return std::as_writable_bytes(call_.scratch.take<float>(count)).data();
    };
    Worker worker = {call_.scratch.make<Frame>(members_.size()),
                     call_.scratch.make<std::byte*>(members_.size()),
                     call_.scratch.make<std::byte*>(members_.size())};
    int64_t scratch_floats = 0;
    for (size_t index = 0; index < members_.size(); ++index) {
      worker.frames[index] = make_frame(index);
      worker.buffers[index] = take_floats(buffer_sizes_[index]);
      worker.homes[index] = take_floats(home_sizes_[index]);
      scratch_floats = std::max(scratch_floats, plans_[index].scratch_floats);
    }
    worker.scratch = call_.scratch.take<float>(scratch_floats).data();
    worker.microseconds = call_.scratch.make<double>(members_.size());
    return worker;
  }

  // Moves those of a member's rows that are still needed to the start of `place`.
  void move(ChainStep::Held held, int64_t batch, std::byte* place, const Worker& worker) const {
    Operand& rows = worker.frames[held.member].output;
    const int64_t origin = (batch * length(held.member) + held.keep_from) * width(held.member);
    const int64_t end = rows.rows.empty() ? held.keep_from : rows.rows.end;
    const int64_t kept = (end - held.keep_from) * width(held.member);
    if (kept > 0) std::memmove(place, rows.floats(origin), kept * sizeof(float));
    rows = {rows.tensor, place, origin, {held.keep_from, end}};
  }

  void take(const ChainStep& step, int64_t batch, const Worker& worker) const {
    const Clock::time_point start = call_.events != nullptr ? Clock::now() : Clock::time_point();
    const size_t index = step.target.member;
    const ChainedRegion& member = members_[index];
    Frame& frame = worker.frames[index];
    if (step.evicted) move(*step.evicted, batch, worker.homes[step.evicted->member], worker);
    if (index + 1 < members_.size()) {
      move(step.target, batch, worker.buffers[member.buffer], worker);
      frame.output.rows.end = step.rows.end;
    }
    for (size_t input = 0; input < member.inputs.size(); ++input) {
      const int source = member.inputs[input].member;
      if (source != ChainedRegion::kNone) frame.inputs[input] = worker.frames[source].output;
    }
    member.kernel->run_rows(frame, plans_[index], batch, step.rows, worker.scratch);
    if (call_.events != nullptr) {
      worker.microseconds[index] +=
          std::chrono::duration<double, std::micro>(Clock::now() - start).count();
    }
  }

  // The members' times are laid end to end, each as the mean over the threads.
  void report(std::span<const Worker> workers, int64_t threads) const {
    std::vector<TraceEvent>& events = *call_.events;
    events.front().kernel = "depth-first";
    double start_us = 0;
    for (size_t index = 0; index < members_.size(); ++index) {
      TraceEvent event = {.node = members_[index].name,
                          .op = members_[index].op,
                          .output = tensors_[index].describe(),
                          .depth = 1,
                          .start_us = start_us};
      members_[index].kernel->report(workers[0].frames[index], plans_[index], event);
      for (const Worker& worker : workers) {
        event.duration_us += worker.microseconds[index] / static_cast<double>(threads);
      }
      start_us += event.duration_us;
      events.front().flops += event.flops;
      events.front().executed_flops += event.executed_flops;
      events.push_back(std::move(event));
    }
  }

  std::span<const ChainedRegion> members_;
  const KernelCall& call_;
  std::span<TensorView> tensors_;
  std::vector<RowPlan> plans_;
  std::vector<std::vector<ChainStep>> stretches_;
  std::vector<int64_t> buffer_sizes_;  // in floats
  std::vector<int64_t> home_sizes_;
};

class ChainKernel : public Kernel {
 public:
  explicit ChainKernel(std::vector<ChainedRegion> members) : members_(std::move(members)) {}

  void run(const KernelCall& call) const override { ChainRun(members_, call).run(); }
  bool takes_portions() const override { return true; }

 private:
  std::vector<ChainedRegion> members_;
};

}  // namespace

std::unique_ptr<Kernel> make_chain_kernel(std::vector<ChainedRegion> members) {
  return std::make_unique<ChainKernel>(std::move(members));
}

}  // namespace linnet::cpu
