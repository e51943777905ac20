#include "backends/nnapi/nnapi_backend.h"

#include <atomic>
#include <charconv>
#include <limits>
#include <utility>

#include "backends/nnapi/filter.h"
#include "backends/nnapi/layer_kernel.h"
#include "base/environment.h"
#include "base/log.h"

namespace linnet {
namespace nnapi {
namespace {

// Tells of the layers that NNAPI should have run. A driver that fails one tends to fail them all,
// so only a model's first is a warning.
class Fallbacks {
 public:
  void tell(std::string_view label, const Error& error) {
    const bool is_first = !has_warned_.exchange(true);
    log_message(is_first ? LogLevel::kWarning : LogLevel::kDebug,
                fmt::format("{} cannot run on nnapi ({}), so the CPU runs it{}", label,
                            error.what(), is_first ? "; --debug shows where each node runs" : ""));
  }

 private:
  std::atomic<bool> has_warned_ = false;
};

// For a layer whose size varies. Small runs go to the host's kernel, and all do once NNAPI fails.
class ChoosingKernel : public Kernel {
 public:
  ChoosingKernel(std::unique_ptr<const Kernel> on_device, std::unique_ptr<const Kernel> on_host,
                 double min_outputs, std::string label, std::shared_ptr<Fallbacks> fallbacks)
      : on_device_(std::move(on_device)),
        on_host_(std::move(on_host)),
        min_outputs_(min_outputs),
        label_(std::move(label)),
        fallbacks_(std::move(fallbacks)) {}

  void run(const KernelCall& call) const override {
    if (static_cast<double>(call.outputs[0]->elements()) >= min_outputs_ && !has_failed_) {
      try {
        return on_device_->run(call);
      } catch (const Error& error) {
        if (error.code() != ErrorCode::kHardware) throw;
        has_failed_ = true;
        fallbacks_->tell(label_, error);
      }
    }
    on_host_->run(call);
  }

 private:
  std::unique_ptr<const Kernel> on_device_;
  std::unique_ptr<const Kernel> on_host_;
  double min_outputs_;
  std::string label_;
  std::shared_ptr<Fallbacks> fallbacks_;
  mutable std::atomic<bool> has_failed_ = false;
};

bool is_product(const Node& node) {
  const OpDef* core = core_of(node);
  if (core == nullptr || product(node.output()->shape) == 0) return false;
  const EnumSet<Structure>& structures = core->profile.computation_structures;
  return structures.has(Structure::kContraction) && !structures.has(Structure::kScan);
}

// An output's size follows from its result, or its sums stand for integers.
bool needs_all_bits(const Node& node) {
  return node.exact || node.attributes.integer("whole_numbers", 0) != 0;
}

// NNAPI would hold narrower ones as float32, at several times their size.
bool has_float32_weights(const Node& node) {
  const std::string_view storage = node.attributes.text("storage", "");
  return storage.empty() ? node.inputs[1]->dtype == DType::kF32 : storage == "f32";
}

// Of a layer with constant weights.
double flops_per_output(const Node& node) {
  const size_t matrices = is_convolution(node) ? 1 : core_input_count(node) - 1;
  double flops = 0;
  for (size_t input = 1; input <= matrices; ++input) {
    if (!node.has_input(input)) continue;
    flops += 2 * static_cast<double>(node.inputs[input]->constant->shape().elements());
  }
  if (core_of(node)->name == "ConvTranspose") {
    for (const int64_t stride : node.attributes.integers("strides")) {
      flops /= static_cast<double>(stride);
    }
  }
  return flops / static_cast<double>(node.output()->shape.back().constant().value_or(1));
}

// With 256 for each symbol: if a run's are less, the kernel may still choose the host.
double ample_outputs(const Node& node) {
  double outputs = 1;
  try {
    for (const Dim& size : node.output()->shape) {
      outputs *=
          static_cast<double>(size.substitute([](SymbolId) { return Dim(256); }).evaluate({}));
    }
  } catch (const Error&) {
    return std::numeric_limits<double>::infinity();  // it overflows
  }
  return outputs;
}

bool may_relax(const System& system, DType precision) {
  if (precision == DType::kF32) return false;
  if (precision != DType::kF16) {
    fail(ErrorCode::kNotImplemented, "NNAPI does not compute in bf16; use --precision f32 or f16");
  }
  if (system.api().relax.exists()) return true;
  warn("NNAPI computes in f16 only from Android 9, so f32 is used");
  return false;
}

class NnapiBackend : public Backend {
 public:
  NnapiBackend(const std::shared_ptr<const System>& system, std::unique_ptr<Backend> host,
               const Options& options)
      : host_(std::move(host)),
        options_(options),
        exact_(system, false),
        usual_(may_relax(*system, options.precision) ? Target(system, true) : exact_) {}

  std::string_view name() const override { return "nnapi"; }
  std::string variant() const override { return "nnapi with " + host_->variant(); }
  const FusionLimits* fusion_limits() const override { return host_->fusion_limits(); }
  // So it is given no chains, and its programs, which hold compilations, are not cached.
  bool has_device() const override { return true; }
  std::string refusal(const Node& node) const override { return host_->refusal(node); }

  CompiledKernel compile(std::span<Node* const> nodes, WeightStore& weights) const override {
    const Node& node = *nodes.back();
    if (nodes.size() > 1 || !is_product(node)) return host_->compile(nodes, weights);
    if (options_.is_forced) {
      return compile_layer(node, needs_all_bits(node) ? exact_ : usual_, *host_, weights);
    }
    std::optional<CompiledKernel> layer = compile_if_worthwhile(node, weights);
    // Memory is scarce on a phone, so a layer of one size has no second copy of its weights. If it
    // fails in a run, the engine loads the model for the CPU.
    if (layer && node.output()->static_shape()) return std::move(*layer);

    // The host's kernel has packed at most the weights, and so its inputs serve both.
    CompiledKernel compiled = host_->compile(nodes, weights);
    if (!layer) return compiled;
    compiled.kernel = std::make_unique<ChoosingKernel>(
        std::move(layer->kernel), std::move(compiled.kernel),
        options_.min_flops / flops_per_output(node), node.label(), fallbacks_);
    return compiled;
  }

 private:
  std::optional<CompiledKernel> compile_if_worthwhile(const Node& node,
                                                      WeightStore& weights) const {
    if (!has_constant_weights(node) || !has_float32_weights(node) || needs_all_bits(node) ||
        flops_per_output(node) * ample_outputs(node) < options_.min_flops) {
      return std::nullopt;
    }
    try {
      if (is_convolution(node) && Filter(node, usual_.system->level()).is_dilated_by_zeros()) {
        fail(ErrorCode::kNotImplemented, "NNAPI cannot dilate it");
      }
      return compile_layer(node, usual_, *host_, weights);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kHardware && error.code() != ErrorCode::kNotImplemented) throw;
      fallbacks_->tell(node.label(), error);
      return std::nullopt;
    }
  }

  std::unique_ptr<Backend> host_;
  Options options_;
  Target exact_;
  Target usual_;
  std::shared_ptr<Fallbacks> fallbacks_ = std::make_shared<Fallbacks>();
};

}  // namespace

double Options::default_min_flops() {
  // An estimate: what a phone's core does while a call goes to the driver's process and back.
  uint32_t millions = 10;
  const std::string text = environment("LINNET_NNAPI_MIN_MFLOP");
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), millions);
  if (!text.empty() && (error != std::errc() || end != text.data() + text.size())) {
    fail(ErrorCode::kInvalidArgument, "LINNET_NNAPI_MIN_MFLOP is '{}'; set it to a whole number",
         text);
  }
  return 1e6 * millions;
}

}  // namespace nnapi

std::unique_ptr<Backend> make_nnapi_backend(const std::shared_ptr<const nnapi::System>& system,
                                            std::unique_ptr<Backend> host,
                                            const nnapi::Options& options) {
  return std::make_unique<nnapi::NnapiBackend>(system, std::move(host), options);
}

}  // namespace linnet
