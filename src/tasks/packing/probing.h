// Runs forms of a model on samples, to learn how much each layer matters.
#pragma once

#include <span>

#include "base/thread_pool.h"
#include "tasks/packing/trial.h"

namespace linnet::packing {

// Compares forms of a model with the first one. Its length_roundings() are held at what they gave
// there, since one more frame in a sound would shift all that follows it.
class Prober {
 public:
  struct Change {
    double outputs = 0;  // as Distance::value
    double lengths = 0;  // the mean relative error of what is rounded to lengths
  };

  // The samples must outlive it.
  Prober(const Package& package, std::span<const Sample> samples, OutputKind kind,
         ThreadPool& pool);

  Change compare(const Package& changed) const;

 private:
  struct Results {
    std::vector<Outputs> outputs;  // for each sample, as are the next two
    std::vector<Outputs> unrounded;
    std::vector<Outputs> rounded;
  };

  Results run(const Package& package, bool holds_roundings) const;

  std::span<const Sample> samples_;
  OutputKind kind_;
  int sample_rate_ = 0;
  ThreadPool& pool_;
  Results first_;
};

}  // namespace linnet::packing
