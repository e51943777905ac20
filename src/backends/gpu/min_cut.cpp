#include "backends/gpu/min_cut.h"

#include <algorithm>

namespace linnet::gpu {

int MinCut::add_vertex() {
  leaving_.emplace_back();
  return static_cast<int>(leaving_.size()) - 1;
}

void MinCut::add_edge(int from, int to, int64_t cost) {
  if (from == to) return;
  leaving_[from].push_back(edges_.size());
  edges_.push_back({to, cost});
  leaving_[to].push_back(edges_.size());
  edges_.push_back({from, 0});
}

std::vector<int> MinCut::distances() const {
  std::vector<int> result(leaving_.size(), -1);
  std::vector<int> reached = {kSource};
  result[kSource] = 0;
  for (size_t next = 0; next < reached.size(); ++next) {
    const int vertex = reached[next];
    for (const size_t edge : leaving_[vertex]) {
      const auto [to, room] = edges_[edge];
      if (room == 0 || result[to] >= 0) continue;
      result[to] = result[vertex] + 1;
      reached.push_back(to);
    }
  }
  return result;
}

// Fills every shortest path. A path may be as long as the model, so there is no recursion.
void MinCut::saturate(const std::vector<int>& distances) {
  std::vector<size_t> tried(leaving_.size());
  std::vector<size_t> path;
  while (tried[kSource] < leaving_[kSource].size()) {
    const int vertex = path.empty() ? kSource : edges_[path.back()].to;
    if (vertex == kSink) {
      int64_t flow = kUncuttable;
      for (const size_t edge : path) flow = std::min(flow, edges_[edge].room);
      for (const size_t edge : path) {
        edges_[edge].room -= flow;
        edges_[edge ^ 1U].room += flow;
      }
      path.clear();
    } else if (tried[vertex] == leaving_[vertex].size()) {
      ++tried[edges_[path.back() ^ 1U].to];
      path.pop_back();
    } else {
      const size_t edge = leaving_[vertex][tried[vertex]];
      if (edges_[edge].room > 0 && distances[edges_[edge].to] == distances[vertex] + 1) {
        path.push_back(edge);
      } else {
        ++tried[vertex];
      }
    }
  }
}

std::vector<bool> MinCut::solve() {
  std::vector<int> reach = distances();
  for (; reach[kSink] >= 0; reach = distances()) saturate(reach);
  std::vector<bool> sides;
  for (const int distance : reach) sides.push_back(distance >= 0);
  return sides;
}

}  // namespace linnet::gpu
