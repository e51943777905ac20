#pragma once

#include <filesystem>
#include <memory>

#include "base/output_file.h"
#include "tasks/speech/timing.h"

namespace linnet::cli {

// Writes timings as they come, and holds a sentence of them at most.
class TimestampWriter {
 public:
  // SRT or VTT if `name` ends so, and otherwise JSON. `file` must outlive the writer.
  static std::unique_ptr<TimestampWriter> open(const std::filesystem::path& name, OutputFile& file,
                                               int sample_rate);

  TimestampWriter() = default;
  virtual ~TimestampWriter() = default;
  TimestampWriter(const TimestampWriter&) = delete;
  TimestampWriter& operator=(const TimestampWriter&) = delete;

  virtual TimingKinds kinds() const = 0;

  // A word comes before its phonemes.
  virtual void add(const Timing& timing) = 0;
  virtual void finish() = 0;
};

}  // namespace linnet::cli
