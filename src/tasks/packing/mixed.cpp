#include "tasks/packing/mixed.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "formats/lef/reader.h"
#include "tasks/packing/allocation.h"
#include "tasks/packing/probing.h"
#include "tasks/packing/teaching.h"

namespace linnet::packing {
namespace {

// In the order of OutputKind: a relative error, decibels, and nats.
constexpr std::array kUsualBudgets = {0.02, 1.0, 0.02};
constexpr double kMostLengthChange = 0.015;

// The error grows with the square root of the noise's power, but a divergence with the power
// itself.
double power_of(double error, OutputKind kind) {
  return kind == OutputKind::kLogits ? error : error * error;
}

Package with_decoded(Package package, const CodedTensors& coded) {
  for (const auto& [name, tensor] : coded)
    package.tensors.insert_or_assign(name, Constant(lef::decode(tensor)));
  return package;
}

// Runs of neighbouring layers of about equal size, which are probed together. A probe compiles the
// whole model, so a large one gets fewer.
std::vector<Range> group_layers(std::span<const Layer> layers) {
  constexpr double kWork = 1.5e9;
  double weights = 0;
  for (const Layer& layer : layers) weights += static_cast<double>(layer.elements());
  const double least = weights / std::clamp(kWork / weights, 24.0, 256.0);
  std::vector<Range> groups;
  double held = 0;
  for (int64_t index = 0; index < std::ssize(layers); ++index) {
    const auto size = static_cast<double>(layers[index].elements());
    if (index == 0 || held >= least || size >= least ||
        layers[index].sets_lengths != layers[index - 1].sets_lengths) {
      groups.push_back({index, index});
      held = 0;
    }
    ++groups.back().end;
    held += size;
  }
  return groups;
}

class Mixer {
 public:
  Mixer(Package& package, std::span<const Layer> layers, const PackOptions& options,
        ThreadPool& pool)
      : package_(package),
        layers_(layers),
        options_(options),
        pool_(pool),
        ladders_(layers.size()),
        latest_(layers.size()) {
    std::vector<CodedTensors> pruned(layers.size());
    for_each_index(pool, layers.size(), [&](size_t index) {
      const LayerWeights weights(layers[index]);
      ladders_[index] = Ladder::of(layers[index], weights);
      pruned[index] = weights.code(weights.own_precision());
    });
    // No number of bits makes up for pruning, so errors count from the pruned model.
    baseline_ = package;
    for (const CodedTensors& coded : pruned) baseline_ = with_decoded(std::move(baseline_), coded);
  }

  std::vector<std::string> run() {
    const Trial trial = start_trial();
    const double budget =
        options_.max_error.value_or(kUsualBudgets[static_cast<size_t>(trial.kind())]);
    measure_layers(trial);
    std::vector<std::string> notes;
    if (options_.max_size) {
      meet_size(options_.max_size->bytes(package_.original_bytes));
    } else {
      const double error = meet_error(trial, budget);
      notes.push_back(fmt::format("Rounding adds an error of {:.3g}, of the {:g} that is allowed.",
                                  error, budget));
    }
    notes.push_back(describe_bits());
    if (!has_real_samples(package_, options_))
      notes.emplace_back(
          "The samples were made up: real ones, from --samples, give a smaller and safer file.");
    return notes;
  }

 private:
  std::shared_ptr<const Model> load(std::shared_ptr<const ModelSource> source) const {
    ModelOptions engine = options_.engine;
    engine.uses_cache = false;
    return Model::load(std::move(source), engine);
  }

  std::string describe_bits() const {
    std::vector<double> bits;
    double bytes = 0;
    double weights = 0;
    for (size_t index = 0; index < layers_.size(); ++index) {
      const double own = ladders_[index].rungs[chosen_[index]].bytes;
      const auto count = static_cast<double>(layers_[index].elements());
      bits.push_back(8 * own / count);
      bytes += own;
      weights += count;
    }
    if (bits.empty()) return "No layer has weights enough to be worth rounding.";
    return fmt::format("Layers have about {:.1f} bits for each weight, from {:.1f} to {:.1f}.",
                       8 * bytes / weights, std::ranges::min(bits), std::ranges::max(bits));
  }

  Trial start_trial() const {
    const std::shared_ptr<const Model> model = load(baseline_.source());
    try {
      return {baseline_, model, options_.samples};
    } catch (const Error& error) {
      if (options_.samples) throw;
      fail(error.code(), "--weights mixed needs --samples, since the usual ones fail ({})",
           error.what());
    }
  }

  // Rounds each group by itself, finely enough that the error is proportional to the noise.
  void measure_layers(const Trial& trial) {
    constexpr size_t kMostSamples = 4;
    constexpr double kProbeNoise = 7e-4;   // about 6 bits
    constexpr double kUnseenNoise = 5e-5;  // about 8 bits
    // A length that is 1% off counts as this much error, in the order of OutputKind.
    constexpr std::array kLengthWeights = {0.02, 1.0, 0.02};
    const OutputKind kind = trial.kind();
    const auto samples =
        std::span(trial.samples()).first(std::min(kMostSamples, trial.samples().size()));
    const Prober prober(baseline_, samples, kind, pool_);
    std::vector<size_t> rungs(ladders_.size());
    std::ranges::transform(ladders_, rungs.begin(),
                           [](const Ladder& ladder) { return ladder.rung_within(kProbeNoise); });
    for (const Range group : group_layers(layers_)) {
      if (options_.on_progress)
        options_.on_progress(static_cast<double>(group.begin) /
                             static_cast<double>(layers_.size()));
      const CodedTensors coded = code(group, rungs);
      double power = std::numeric_limits<double>::infinity();
      try {
        const Prober::Change change = prober.compare(with_decoded(baseline_, coded));
        power = power_of(change.outputs, kind) +
                power_of(100 * change.lengths * kLengthWeights[static_cast<size_t>(kind)], kind);
      } catch (const Error& error) {
        // The rounding has changed a size or an index that the model relies on.
        if (error.code() == ErrorCode::kOutOfMemory) throw;
      }
      constexpr double kRuinous = 1e4;
      power = std::isfinite(power) ? std::min(power, kRuinous) : kRuinous;
      for (int64_t index = group.begin; index < group.end; ++index) {
        Ladder& ladder = ladders_[index];
        const double noise = std::max(ladder.rungs[rungs[index]].noise, 1e-9);
        // Never 0, so that the tightest budget leaves each layer as it is.
        ladder.sensitivity = std::max(power, 1e-20) / static_cast<double>(group.size()) / noise;
        // The samples may just not have reached it, as in a branch that they do not take, and
        // they read few of a table's rows.
        if (power <= 0 || layers_[index].role == Layer::Role::kTable)
          ladder.lowest = ladder.rung_within(power <= 0 ? kUnseenNoise : kProbeNoise * 2);
      }
    }
    if (options_.on_progress) options_.on_progress(1);
  }

  CodedTensors code(Range wanted, std::span<const size_t> rungs) {
    for_each_index(pool_, wanted.size(), [&](size_t offset) {
      const size_t index = wanted.begin + offset;
      if (latest_[index].rung == rungs[index]) return;
      const Precision precision = ladders_[index].rungs[rungs[index]].precision;
      latest_[index] = {rungs[index],
                        LayerWeights(layers_[index]).code(precision, layers_[index].compensation)};
    });
    CodedTensors all;
    for (const Coded& layer : std::span(latest_).subspan(wanted.begin, wanted.size()))
      all.insert(layer.tensors.begin(), layer.tensors.end());
    return all;
  }

  void choose(const std::vector<size_t>& rungs) {
    chosen_ = rungs;
    package_.coded = code({0, std::ssize(layers_)}, rungs);
  }

  // Codes the package so, and gives its file.
  lef::Bytes write(const Allocation& allocation) {
    choose(allocation.rungs);
    std::string bytes;
    lef::Writer writer(&bytes, {.compress = true});
    package_.write(writer);
    writer.commit();
    return lef::Bytes::of(std::move(bytes));
  }

  // The prediction is only a guide: each try is measured on the finished file, and corrects the
  // next.
  double meet_error(const Trial& trial, double budget) {
    constexpr int kTries = 5;
    constexpr double kAim = 0.85;  // of the budget's power
    constexpr double kNearEnough = 0.6;
    const double allowed = power_of(budget, trial.kind());
    struct Passed {
      std::vector<size_t> rungs;
      size_t size = 0;
      double error = 0;
    };
    std::optional<Passed> best;
    std::vector<size_t> before;
    double target = kAim * allowed;
    for (int tries = 0; !best || tries < kTries; ++tries) {
      const Allocation allocation = Allocation::within_error(ladders_, target);
      if (best && allocation.rungs == before) break;
      before = allocation.rungs;
      const lef::Bytes file = write(allocation);
      const Distance distance =
          trial.measure(load(subject_in(folder_of(lef::Reader::borrowing(package_.name, file)))));
      const double excess =
          std::max(power_of(distance.value, trial.kind()) / std::max(allowed, 1e-300),
                   std::pow(distance.length_change.value_or(0) / kMostLengthChange, 2));
      const bool passes = excess <= 1 || allocation.power == 0;
      if (passes && (!best || file.size() < best->size))
        best = {allocation.rungs, file.size(), distance.value};
      if (passes && (excess >= kNearEnough || allocation.power == 0)) break;
      // Something that more bits do not mend is in the way, so the steps grow.
      const double most = tries < kTries ? 1 : 1.0 / 64;
      target = allocation.power * std::clamp(kAim / excess, most / 16, most * 8);
    }
    choose(best->rungs);
    return best->error;
  }

  void meet_size(uint64_t most) {
    constexpr int kTries = 6;
    constexpr double kAim = 0.997;
    constexpr double kNearEnough = 0.985;
    const auto limit = static_cast<double>(most);
    const double smallest = Allocation::within_size(ladders_, 0).bytes;
    std::optional<std::pair<std::vector<size_t>, double>> best;
    double target = limit;
    for (int tries = 0; !best || tries < kTries; ++tries) {
      const Allocation allocation = Allocation::within_size(ladders_, target);
      const auto size = static_cast<double>(write(allocation).size());
      if (size <= limit && (!best || size > best->second)) best = {allocation.rungs, size};
      if (size <= limit && (size >= kNearEnough * limit || allocation.power == 0)) break;
      if (!best && allocation.bytes <= smallest) {
        fail(ErrorCode::kInvalidArgument,
             "{} cannot be packed into {} bytes: with the fewest bits it takes {:.0f}, which is "
             "{:.1f}%",
             package_.name, most, size, 100 * size / static_cast<double>(package_.original_bytes));
      }
      target = allocation.bytes + kAim * limit - size;
    }
    choose(best->first);
  }

  struct Coded {
    std::optional<size_t> rung;
    CodedTensors tensors;
  };

  Package& package_;
  Package baseline_;
  std::span<const Layer> layers_;
  const PackOptions& options_;
  ThreadPool& pool_;
  std::vector<Ladder> ladders_;
  std::vector<size_t> chosen_;  // the rungs that the package is coded with
  std::vector<Coded> latest_;   // each layer's, which the next try may use again
};

}  // namespace

std::vector<std::string> code_mixed(Package& package, std::span<const Layer> layers,
                                    const PackOptions& options, ThreadPool& pool) {
  return Mixer(package, layers, options, pool).run();
}

}  // namespace linnet::packing
