#include "backends/gpu/gpu_kernel.h"

#include <algorithm>

#include "backends/gpu/cache_mirror.h"
#include "backends/gpu/gpu_session.h"
#include "backends/gpu/lower/writer.h"
#include "base/cpu_count.h"
#include "base/error.h"
#include "base/throwing_loop.h"

namespace linnet::gpu {
namespace {

using Buffer = GpuSession::Buffer;

struct Loaded {
  std::shared_ptr<Resources> resources;
  Plan plan;
  Attributes attributes;
  std::vector<std::vector<Resources::Code*>> codes;  // [variant][dispatch]
  std::vector<Buffer> constants;                     // by input; null for those that vary
  std::vector<Buffer> packed;
};

class GpuKernel : public Kernel {
 public:
  explicit GpuKernel(Loaded loaded) : loaded_(std::move(loaded)), plan_(loaded_.plan) {}

  void run(const KernelCall& call) const override {
    auto& session = static_cast<GpuSession&>(*call.device);
    const size_t chosen = plan_.variants.size() > 1 ? plan_.choose(call.symbols) : 0;
    const Variant& variant = plan_.variants[chosen];
    if (plan_.prepare) send_table(call, session);
    if (plan_.cache) {
      synchronize_cache(session, session.mirror(this), *plan_.cache,
                        *call.inputs[plan_.cache->input], call.symbols);
    }
    for (size_t index = 0; index < variant.scratch.size(); ++index)
      session.reserve(session.scratch(index),
                      variant.scratch[index].evaluate(call.symbols) * sizeof(float));
    for (size_t index = 0; index < variant.dispatches.size(); ++index)
      launch(variant.dispatches[index], *loaded_.codes[chosen][index], call, session);

    if (call.events == nullptr) return;
    TraceEvent& event = call.events->front();
    event.kernel = variant.name;
    event.flops = event.executed_flops = static_cast<double>(plan_.flops.evaluate(call.symbols));
  }

 private:
  void send_table(const KernelCall& call, GpuSession& session) const {
    const std::vector<int32_t> table = plan_.prepare(
        {loaded_.attributes, call.inputs, call.outputs, call.symbols, call.scratch, call.seed});
    if (table.empty()) return;
    const std::span bytes = std::as_bytes(std::span(table));
    session.queue().upload(bytes, session.reserve(session.table(), bytes.size()), 0);
  }

  const Memory* buffer_for(const Binding& binding, const KernelCall& call,
                           GpuSession& session) const {
    switch (binding.kind) {
      case Binding::Kind::kInput: {
        const Buffer& constant = loaded_.constants[binding.index];
        return constant ? constant.get() : memory_of(*call.inputs[binding.index]);
      }
      case Binding::Kind::kOutput:
        return memory_of(*call.outputs[binding.index]);
      case Binding::Kind::kPacked:
        return loaded_.packed[binding.index].get();
      case Binding::Kind::kScratch:
        return session.scratch(binding.index).get();
      case Binding::Kind::kTable:
        return session.table().get();
      case Binding::Kind::kCache:
        return session.mirror(this).buffer.get();
    }
    return nullptr;
  }

  static int32_t index_of(const Dim& size, Symbolic symbols) {
    const int64_t value = size.evaluate(symbols);
    if (value > kMaxIndex || value < -kMaxIndex)
      fail(ErrorCode::kHardware, "a size of {} is past what a GPU's 32 bits can index", value);
    return static_cast<int32_t>(value);
  }

  void launch(const Dispatch& dispatch, Resources::Code& code, const KernelCall& call,
              GpuSession& session) const {
    const int32_t groups = index_of(dispatch.groups, call.symbols);
    if (groups == 0) return;
    const Traits& traits = loaded_.resources->device().traits();
    if (traits.max_iterations != INT64_MAX &&
        dispatch.iterations.evaluate(call.symbols) > traits.max_iterations) {
      fail(ErrorCode::kHardware, "its loops are longer than the {} rounds that {} allows",
           traits.max_iterations, traits.name);
    }
    session.buffers.clear();
    for (const Binding& binding : dispatch.bindings)
      session.buffers.push_back(buffer_for(binding, call, session));
    session.parameters.clear();
    for (const Dim& size : dispatch.parameters)
      session.parameters.push_back(index_of(size, call.symbols));
    session.queue().launch({&code.pipeline(), session.buffers, session.parameters, groups});
  }

  Loaded loaded_;
  const Plan& plan_;
};

}  // namespace

void KernelLoader::flush() {
  if (waiting_bytes_ == 0) return;
  queue_->run();
  queue_->clear();
  targets_.clear();
  waiting_bytes_ = 0;
}

std::shared_ptr<const Memory> KernelLoader::send(std::span<const std::byte> bytes) {
  constexpr size_t kPieceBytes = 4 << 20;  // so that the copy on the way stays small
  Buffer memory = resources_->allocate(bytes.size());
  if (!queue_) queue_ = resources_->device().open_queue();
  for (size_t offset = 0; offset < bytes.size(); offset += kPieceBytes) {
    const std::span piece = bytes.subspan(offset, std::min(kPieceBytes, bytes.size() - offset));
    if (waiting_bytes_ + piece.size() > kPieceBytes) flush();
    queue_->upload(piece, *memory, offset);
    targets_.push_back(memory);
    waiting_bytes_ += piece.size();
  }
  return memory;
}

std::shared_ptr<const Memory> KernelLoader::constant(const Value& value) {
  Buffer& memory = constants_[&value];
  if (memory) return memory;
  std::vector<float> room;
  const Tensor tensor = value.constant.value().load();
  memory = send(as_floats(tensor, room));
  return memory;
}

CompiledKernel KernelLoader::load(const Node& node, Plan plan) {
  Loaded loaded = {.resources = resources_, .attributes = node.attributes};
  loaded.constants.resize(node.inputs.size());
  CompiledKernel compiled = {.inputs = std::vector<const Value*>(node.inputs.size()),
                             .host_inputs = plan.host_inputs};
  for (const size_t index : plan.host_inputs) compiled.inputs[index] = node.inputs[index];
  for (Variant& variant : plan.variants) {
    std::vector<Resources::Code*>& codes = loaded.codes.emplace_back();
    for (Dispatch& dispatch : variant.dispatches) {
      codes_.insert(codes.emplace_back(&resources_->code_for(std::move(dispatch.shader))));
      for (const auto& [kind, index] : dispatch.bindings) {
        if (kind != Binding::Kind::kInput) continue;
        if (node.inputs[index]->constant) {
          loaded.constants[index] = constant(*node.inputs[index]);
        } else {
          compiled.inputs[index] = node.inputs[index];
        }
      }
    }
  }
  for (const auto& pack : std::exchange(plan.packers, {})) {
    const std::vector<uint32_t> words = pack();
    loaded.packed.push_back(send(std::as_bytes(std::span(words))));
  }
  for (const Value* input : node.inputs) {
    if (input != nullptr && input->constant) input->constant->release_pages();
  }
  loaded.plan = std::move(plan);
  compiled.kernel = std::make_unique<GpuKernel>(std::move(loaded));
  return compiled;
}

void KernelLoader::finish() {
  flush();
  // A processor that imitates a GPU is for tests, where most variants never run.
  if (resources_->device().traits().kind == Kind::kSoftware || codes_.empty()) return;
  const std::vector codes(codes_.begin(), codes_.end());
  ThreadPool pool(static_cast<int>(std::min<size_t>(usable_cpu_count(), codes.size())));
  for_each_or_throw(&pool, std::ssize(codes),
                    [&](int64_t index, int /*thread*/) { codes[index]->pipeline(); });
}

}  // namespace linnet::gpu
