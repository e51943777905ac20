#include "runtime/chain_schedule.h"

#include <algorithm>

namespace linnet {
namespace {

class Scheduler {
 public:
  Scheduler(std::span<const ChainMember> members, Range output)
      : members_(members),
        left_(needed_rows(members, output)),
        readers_(members.size()),
        occupants_(members.size()) {
    for (size_t index = 0; index < members.size(); ++index) {
      for (const auto& [source, access] : members[index].reads)
        readers_[source].push_back({index, access});
    }
  }

  std::vector<ChainStep> run() {
    std::vector<int64_t> ends(members_.size());
    while (!left_.back().empty()) {
      for (size_t index = members_.size(); index-- > 0;) ends[index] = next_end(index, ends);
      for (size_t index = 0; index < members_.size(); ++index) {
        if (ends[index] > left_[index].begin) add_step(index, ends[index]);
      }
    }
    return std::move(steps_);
  }

 private:
  // How far a member must get in this round, given how far its readers will.
  int64_t next_end(size_t index, const std::vector<int64_t>& ends) const {
    const ChainMember& member = members_[index];
    const Range& rest = left_[index];
    int64_t end = rest.begin + (index + 1 == members_.size() ? 1 : 0);
    for (const auto& [reader, access] : readers_[index]) {
      const Range read = access.reads({left_[reader].begin, ends[reader]}, member.length);
      if (!read.empty()) end = std::max(end, read.end);
    }
    if (end == rest.begin) return end;
    end = std::max(end, rest.begin + member.min_rows);
    end = member.first_cut + round_up(end - member.first_cut, member.granule);
    // A short last range would fetch all the weights for little.
    return rest.end - end < member.min_rows / 4 ? rest.end : end;
  }

  ChainStep::Held held(size_t index) const {
    int64_t keep_from = left_[index].begin;
    for (const auto& [reader, access] : readers_[index]) {
      const Range read = access.reads(left_[reader], members_[index].length);
      if (!read.empty()) keep_from = std::min(keep_from, read.begin);
    }
    return {index, keep_from};
  }

  void add_step(size_t index, int64_t end) {
    ChainStep step = {held(index), {left_[index].begin, end}};
    std::optional<size_t>& occupant = occupants_[members_[index].buffer];
    if (occupant && occupant != index) step.evicted = held(*occupant);
    occupant = index;
    steps_.push_back(step);
    left_[index].begin = end;
  }

  std::span<const ChainMember> members_;
  std::vector<Range> left_;  // the rows that each has yet to compute
  std::vector<std::vector<ChainMember::Read>> readers_;
  std::vector<std::optional<size_t>> occupants_;
  std::vector<ChainStep> steps_;
};

}  // namespace

std::vector<Range> needed_rows(std::span<const ChainMember> members, Range output) {
  std::vector<Range> needed(members.size());
  needed.back() = output;
  for (size_t index = members.size(); index-- > 0;) {
    for (const auto& [source, access] : members[index].reads) {
      needed[source] = needed[source].hull(access.reads(needed[index], members[source].length));
    }
  }
  return needed;
}

std::vector<ChainStep> schedule_chain(std::span<const ChainMember> members, Range output) {
  return Scheduler(members, output).run();
}

}  // namespace linnet
