#include <algorithm>
#include <mutex>
#include <optional>
#include <tuple>

#include "api/arguments.h"
#include "api/guard.h"
#include "api/handles.h"
#include "api/profilers.h"
#include "base/output_file.h"

namespace linnet::api {
namespace {

constexpr std::string_view kUserCategory = "user";

struct ProfilerObject : Profiler {
  using Handle = linnet_profiler;
  static constexpr std::string_view kKind = "profiler";

  using Profiler::Profiler;
};

class TimelineObject {
 public:
  using Handle = linnet_timeline;
  static constexpr std::string_view kKind = "timeline";

  explicit TimelineObject(Timeline timeline) : timeline_(std::move(timeline)) {
    for (const TimedSpan& span : timeline_.spans) by_start_.push_back(&span);
    std::ranges::sort(by_start_, {}, [](const TimedSpan* span) {
      return std::tuple(span->event.start_us, span->depth, span);
    });
  }

  const Timeline& timeline() const { return timeline_; }

  linnet_span span(size_t index) const {
    check_index(index, by_start_.size(), "spans");
    const TimedSpan& span = *by_start_[index];
    const TraceEvent& event = span.event;
    const auto kind = event.backend == kUserCategory ? LINNET_SPAN_USER : LINNET_SPAN_TASK;
    return {.kind = span.is_step ? LINNET_SPAN_STEP : kind,
            .name = event.op.c_str(),
            .category = event.backend.c_str(),
            .thread = span.thread,
            .depth = span.depth,
            .start_seconds = (event.start_us - timeline_.origin_us) / 1e6,
            .seconds = event.duration_us / 1e6,
            .node = event.node.c_str(),
            .kernel = event.kernel.c_str(),
            .output = event.output.c_str(),
            .output_bytes = event.output_bytes,
            .flops = event.flops};
  }

  const char* report() { return kept(report_, &Timeline::report); }
  const char* trace() { return kept(trace_, &Timeline::trace); }

 private:
  const char* kept(std::optional<std::string>& text, std::string (Timeline::*format)() const) {
    const std::lock_guard lock(mutex_);
    if (!text) text = (timeline_.*format)();
    return text->c_str();
  }

  const Timeline timeline_;
  std::vector<const TimedSpan*> by_start_;
  std::mutex mutex_;
  std::optional<std::string> report_;
  std::optional<std::string> trace_;
};

}  // namespace

std::shared_ptr<Profiler> profiler_of(const linnet_profiler* handle) {
  return lookup_optional<ProfilerObject>(handle);
}

}  // namespace linnet::api

using namespace linnet;       // NOLINT(google-build-using-namespace)
using namespace linnet::api;  // NOLINT(google-build-using-namespace)

linnet_status linnet_profiler_create(const linnet_profiler_options* options,
                                     linnet_profiler** profiler) {
  return guarded(__func__, [&] {
    auto& result = result_argument(profiler, "profiler");
    const size_t limit = read_options(options, LINNET_PROFILER_OPTIONS_INIT).max_spans;
    result =
        publish(std::make_shared<ProfilerObject>(limit > 0 ? limit : Profiler::kDefaultCapacity));
  });
}

linnet_status linnet_profiler_destroy(linnet_profiler* profiler) {
  return guarded(__func__, [&] { retire<ProfilerObject>(profiler); });
}

linnet_status linnet_profiler_begin_span(linnet_profiler* profiler, const char* name) {
  return guarded(__func__, [&] {
    lookup<ProfilerObject>(profiler)->begin(text_argument(name, "name"), kUserCategory);
  });
}

linnet_status linnet_profiler_end_span(linnet_profiler* profiler) {
  return guarded(__func__, [&] { lookup<ProfilerObject>(profiler)->end(); });
}

linnet_status linnet_profiler_clear(linnet_profiler* profiler) {
  return guarded(__func__, [&] { lookup<ProfilerObject>(profiler)->clear(); });
}

linnet_status linnet_profiler_snapshot(const linnet_profiler* profiler,
                                       linnet_timeline** timeline) {
  return guarded(__func__, [&] {
    auto& result = result_argument(timeline, "timeline");
    result =
        publish(std::make_shared<TimelineObject>(lookup<ProfilerObject>(profiler)->timeline()));
  });
}

linnet_status linnet_timeline_destroy(linnet_timeline* timeline) {
  return guarded(__func__, [&] { retire<TimelineObject>(timeline); });
}

linnet_status linnet_timeline_span_count(const linnet_timeline* timeline, size_t* count) {
  return guarded(__func__, [&] {
    auto& result = result_argument(count, "count");
    result = lookup<TimelineObject>(timeline)->timeline().spans.size();
  });
}

linnet_status linnet_timeline_get_span(const linnet_timeline* timeline, size_t index,
                                       linnet_span* span) {
  return guarded(__func__, [&] {
    const StructResult result(span, "span");
    result.set(lookup<TimelineObject>(timeline)->span(index));
  });
}

linnet_status linnet_timeline_dropped_count(const linnet_timeline* timeline, uint64_t* count) {
  return guarded(__func__, [&] {
    auto& result = result_argument(count, "count");
    result = lookup<TimelineObject>(timeline)->timeline().dropped;
  });
}

linnet_status linnet_timeline_report(const linnet_timeline* timeline, const char** text) {
  return guarded(__func__, [&] {
    auto& result = result_argument(text, "text");
    result = lookup<TimelineObject>(timeline)->report();
  });
}

linnet_status linnet_timeline_trace(const linnet_timeline* timeline, const char** json) {
  return guarded(__func__, [&] {
    auto& result = result_argument(json, "json");
    result = lookup<TimelineObject>(timeline)->trace();
  });
}

linnet_status linnet_timeline_write_trace(const linnet_timeline* timeline, const char* path) {
  return guarded(__func__, [&] {
    const auto object = lookup<TimelineObject>(timeline);
    OutputFile file(text_argument(path, "path"));
    file.write(object->timeline().trace());
    file.commit();
  });
}
