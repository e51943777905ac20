// See linnet/profiler.h.
#ifndef LINNET_CPP_PROFILER_HPP
#define LINNET_CPP_PROFILER_HPP

#include <string>
#include <vector>

#include "linnet/cpp/base.hpp"
#include "linnet/profiler.h"

namespace linnet {
inline namespace v1 {

class Timeline : public Handle<linnet_timeline, linnet_timeline_destroy> {
 public:
  using Handle::Handle;

  // Their text belongs to this timeline.
  std::vector<linnet_span> spans() const& {
    std::vector<linnet_span> all(detail::result_of<size_t>(linnet_timeline_span_count, get()));
    for (size_t index = 0; index < all.size(); ++index) {
      all[index] = detail::struct_of<linnet_span>(linnet_timeline_get_span, get(), index);
    }
    return all;
  }
  std::vector<linnet_span> spans() const&& = delete;

  uint64_t dropped_count() const {
    return detail::result_of<uint64_t>(linnet_timeline_dropped_count, get());
  }
  std::string report() const {
    return detail::result_of<const char*>(linnet_timeline_report, get());
  }
  std::string trace() const { return detail::result_of<const char*>(linnet_timeline_trace, get()); }
  void write_trace(const std::string& path) const {
    check(linnet_timeline_write_trace(get(), path.c_str()));
  }
};

class Profiler : public Handle<linnet_profiler, linnet_profiler_destroy> {
 public:
  // Ends its span when it goes, which must be on the thread that made it.
  class Scope {
   public:
    Scope(linnet_profiler* profiler, const std::string& name) : profiler_(profiler) {
      check(linnet_profiler_begin_span(profiler, name.c_str()));
    }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { linnet_profiler_end_span(profiler_); }

   private:
    linnet_profiler* profiler_;
  };

  using Handle::Handle;

  static Profiler create(size_t max_spans = 0) {
    linnet_profiler_options options = LINNET_PROFILER_OPTIONS_INIT;
    options.max_spans = max_spans;
    return Profiler(detail::result_of<linnet_profiler*>(linnet_profiler_create, &options));
  }

  [[nodiscard]] Scope span(const std::string& name) { return {get(), name}; }
  void clear() { check(linnet_profiler_clear(get())); }
  Timeline snapshot() const {
    return Timeline(detail::result_of<linnet_timeline*>(linnet_profiler_snapshot, get()));
  }
};

}  // namespace v1
}  // namespace linnet

#endif  // LINNET_CPP_PROFILER_HPP
