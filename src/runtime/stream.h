#pragma once

#include <span>
#include <vector>

#include "runtime/session.h"
#include "runtime/stream_schedule.h"

namespace linnet {

// Computes a program's first output a piece at a time, as its StreamPlan says. The pieces, joined,
// are what one whole run gives. Its memory grows with the pieces, and is kept for the next start.
class Stream {
 public:
  // The session must outlive it. They are used by one thread at a time, in any order.
  explicit Stream(Session& session);

  // Runs the head. The inputs are not needed afterwards.
  void start(std::span<const TensorView> inputs, const RunOptions& options);

  const Shape& shape() const { return shape_; }  // of the whole output
  int64_t length() const { return shape_.rank() > 0 ? shape_[plan_.axis] : 1; }
  int64_t position() const { return position_; }

  // Up to `rows` more, valid until the next call. After an exception it must be started again.
  TensorView next(int64_t rows, const RunOptions& options);

  int64_t allocations() const { return allocations_; }

 private:
  // Some rows of a tensor, as a dense tensor of their own.
  struct Rows {
    TensorView tensor;
    size_t axis = 0;
    Range range;

    static Rows whole(const TensorView& tensor, size_t axis);
    Rows with(Range other, void* data) const;
    size_t bytes_of(Range part) const;
    void copy_to(const Rows& target, Range part) const;
    void* address_of(Range part) const;  // null unless they lie together
  };

  struct Member {
    Shape shape;
    Rows held;  // in its slot while a piece is computed, and otherwise in `history`
    Rows kept;
    Buffer history;
  };

  void hand_on(int tensor, const TensorView& value);
  void bind_members();
  void* room(Buffer& buffer, size_t bytes);
  void run_step(const StreamPlan::Step& step, StreamSchedule::Move move, const RunOptions& options);
  void run_portion(const StreamPlan::Step& step, Range rows, KernelCall& call);
  void run_on_windows(const StreamPlan::Step& step, Range rows, KernelCall& call);
  Rows source_of(const StreamPlan::Step& step, size_t input) const;
  TensorView cut(const Rows& rows, Range piece);
  TensorView window_of(const Rows& source, Range window);

  Session& session_;
  const Program& program_;
  const StreamPlan& plan_;
  std::vector<int64_t> symbols_;
  std::vector<TensorView> handed_on_;  // as the plan lists them
  std::vector<Buffer> copies_;         // of those that are not constants
  std::vector<Member> members_;
  std::vector<Buffer> slots_;
  std::vector<const TensorView*> call_inputs_;
  StreamSchedule schedule_;
  Shape shape_;
  int64_t position_ = 0;
  Buffer piece_;  // unless its elements lie together in the output
  int64_t allocations_ = 0;
};

}  // namespace linnet
