#include "runtime/chain_schedule.h"

#include <algorithm>

namespace linnet {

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
  std::vector<Range> left = needed_rows(members, output);
  std::vector<int64_t> wanted_end(members.size());
  std::vector<int64_t> keep_from(members.size());
  std::vector<ChainStep> steps;
  while (!left.back().empty()) {
    for (size_t index = 0; index < members.size(); ++index) {
      wanted_end[index] = keep_from[index] = left[index].begin;
    }
    ++wanted_end.back();

    for (size_t index = members.size(); index-- > 0;) {
      const ChainMember& member = members[index];
      const Range& rest = left[index];
      int64_t& end = wanted_end[index];
      if (end > rest.begin) {
        end = std::max(end, rest.begin + member.min_rows);
        end = member.first_cut + round_up(end - member.first_cut, member.granule);
        // A short last range would fetch all the weights for little.
        if (rest.end - end < member.min_rows / 4) end = rest.end;
      }
      for (const auto& [source, access] : member.reads) {
        const Range now = access.reads({rest.begin, end}, members[source].length);
        const Range ever = access.reads(rest, members[source].length);
        if (!now.empty()) wanted_end[source] = std::max(wanted_end[source], now.end);
        if (!ever.empty()) keep_from[source] = std::min(keep_from[source], ever.begin);
      }
    }

    for (size_t index = 0; index < members.size(); ++index) {
      if (wanted_end[index] == left[index].begin) continue;
      steps.push_back({index, {left[index].begin, wanted_end[index]}, keep_from[index]});
      left[index].begin = wanted_end[index];
    }
  }
  return steps;
}

}  // namespace linnet
