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

std::vector<Range> needed_rows(std::span<const ChainMember> members, Range output,
                               const std::function<Range(size_t, Range)>& computed) {
  std::vector<Range> needed(members.size());
  needed.back() = output;
  for (size_t index = members.size(); index-- > 0;) {
    const Range rows = computed ? computed(index, needed[index]) : needed[index];
    for (const auto& [source, access] : members[index].reads) {
      needed[source] = needed[source].hull(access.reads(rows, members[source].length));
    }
  }
  return needed;
}

double work_for(std::span<const ChainMember> members, Range output) {
  const std::vector<Range> needed = needed_rows(members, output);
  double total = 0;
  for (size_t index = 0; index < members.size(); ++index) {
    total += static_cast<double>(needed[index].size()) * members[index].row_cost;
  }
  return total;
}

std::vector<Range> cut_stretches(std::span<const ChainMember> members, Range output,
                                 int64_t threads) {
  constexpr int64_t kMaxExtraRounds = 2;
  constexpr double kBalanceBudget = 0.005;  // the share of the work that one round's cuts may add
  const double whole = work_for(members, output);
  const double each_cut =
      work_for(members, output.part(0, 2)) + work_for(members, output.part(1, 2)) - whole;
  while (threads > 1 && each_cut * static_cast<double>(threads - 1) > whole) --threads;
  const bool balances =
      threads > 1 && each_cut * static_cast<double>(threads) < kBalanceBudget * whole;

  std::vector<Range> stretches;
  for (int64_t rounds_left = balances ? kMaxExtraRounds : 0; rounds_left >= 0; --rounds_left) {
    const Range round = {output.begin, output.end - (rounds_left > 0 ? output.size() / 3 : 0)};
    for (int64_t thread = 0; thread < threads; ++thread)
      stretches.push_back(round.part(thread, threads));
    output.begin = round.end;
  }
  std::erase_if(stretches, [](Range stretch) { return stretch.empty(); });
  return stretches;
}

std::vector<ChainStep> schedule_chain(std::span<const ChainMember> members, Range output) {
  return Scheduler(members, output).run();
}

}  // namespace linnet
