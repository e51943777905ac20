#include "runtime/stream_schedule.h"

#include <algorithm>
#include <numeric>

namespace linnet {
namespace {

// How many rows of the input go with this many of the output, a multiple of any upsampling.
int64_t input_rows(const Access& access, int64_t output_rows) {
  if (access.kind == Access::Kind::kWhole) return 0;
  return access.kind == Access::Kind::kUpsample ? output_rows / access.stride
                                                : output_rows * access.stride;
}

// The most rows of the output that go with this many of the input.
int64_t output_rows(const Access& access, int64_t input_rows) {
  return access.kind == Access::Kind::kUpsample ? input_rows * access.stride
                                                : input_rows / access.stride;
}

}  // namespace

StreamSchedule::StreamSchedule(std::vector<ChainMember> members, std::vector<bool> keeps_history)
    : members_(std::move(members)),
      keeps_history_(std::move(keeps_history)),
      next_rows_(members_.size()),
      moves_(members_.size()) {}

int64_t StreamSchedule::stop_for(size_t index, int64_t end) const {
  const ChainMember& member = members_[index];
  return std::min(member.first_cut + round_up(end - member.first_cut, member.granule),
                  member.length);
}

// The rows of each member that the output from `position` on has yet to read.
std::vector<Range> StreamSchedule::still_needed(int64_t position) const {
  return needed_rows(members_, {position, members_.back().length}, [&](size_t index, Range read) {
    if (!keeps_history_[index]) return read;
    const int64_t first = std::max(next_rows_[index], read.begin);
    return read.end > first ? Range{first, stop_for(index, read.end)} : Range{};
  });
}

std::span<const StreamSchedule::Move> StreamSchedule::advance(Range piece) {
  const std::vector<Range> rest = still_needed(piece.begin);
  needed_rows(members_, piece, [&](size_t index, Range read) {
    if (!keeps_history_[index]) return read;
    // Rows are computed in order, so those that only a later piece reads cannot be left out.
    const int64_t first = std::max(next_rows_[index], rest[index].begin);
    const bool has_new = !read.empty() && read.end > first;
    if (has_new) next_rows_[index] = stop_for(index, read.end);
    return moves_[index].rows = has_new ? Range{first, next_rows_[index]} : Range{};
  });
  const std::vector<Range> later = still_needed(piece.end);
  for (size_t index = 0; index < members_.size(); ++index) {
    moves_[index].keep_from = later[index].empty() ? members_[index].length : later[index].begin;
  }
  return moves_;
}

Windows::Windows(std::span<const WindowSource> sources, int64_t length, Range rows) {
  int64_t period = 1;
  for (const auto& [access, source_length] : sources) {
    if (access.kind == Access::Kind::kUpsample) period = std::lcm(period, access.stride);
  }
  // Where `rows` read only padding, the input keeps one row, so that it is still a valid input.
  int64_t front = rows.begin;
  for (const auto& [access, source_length] : sources) {
    if (access.kind == Access::Kind::kWhole) continue;
    const Range read = access.reads(rows, source_length);
    const int64_t spare = read.empty() ? std::max<int64_t>(source_length - 1, 0) : read.begin;
    front = std::min(front, output_rows(access, spare));
  }
  front -= front % period;

  int64_t back = length - rows.end;
  for (const auto& [access, source_length] : sources) {
    if (access.kind == Access::Kind::kWhole) continue;
    const Range read = access.reads(rows, source_length);
    const int64_t last = read.empty() ? input_rows(access, front) + 1 : read.end;
    back = std::min(back, output_rows(access, std::max<int64_t>(source_length - last, 0)));
  }
  back -= back % period;

  output = {front, length - back};
  for (const auto& [access, source_length] : sources) {
    inputs.push_back({input_rows(access, front), source_length - input_rows(access, back)});
  }
}

}  // namespace linnet
