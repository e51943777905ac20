// The cheapest way to part a source from a sink, by Dinic's algorithm.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace linnet::gpu {

class MinCut {
 public:
  static constexpr int kSource = 0;
  static constexpr int kSink = 1;
  static constexpr int64_t kUncuttable = int64_t{1} << 60;

  int add_vertex();

  // It costs so much if `from` ends on the source's side, and `to` on the sink's.
  void add_edge(int from, int to, int64_t cost);

  // Whether each vertex is on the source's side. In a tie, it is not.
  std::vector<bool> solve();

 private:
  struct Edge {
    int to = 0;
    int64_t room = 0;
  };

  std::vector<int> distances() const;  // from the source; -1 if there is no way
  void saturate(const std::vector<int>& distances);

  std::vector<Edge> edges_;  // each even one is followed by its reverse
  std::vector<std::vector<size_t>> leaving_ = std::vector<std::vector<size_t>>(2);
};

}  // namespace linnet::gpu
