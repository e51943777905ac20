// How Python calls the C API: without the GIL, open to Ctrl-C, and with exceptions.
#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <utility>
#include <vector>

#include "linnet/base.h"

namespace linnet::python {

namespace nb = nanobind;

// Raises the exception of linnet.errors for that status.
[[noreturn]] void fail(linnet_status status, const std::string& message);

// For a call that is quick, never waits and calls nothing back, and so keeps the GIL.
void check(linnet_status status);

void call_without_gil(linnet_status (*work)(const void* context), const void* context);

// For any other. `work` must not touch Python, but through shielded().
template <typename Work>
void call(const Work& work) {
  call_without_gil([](const void* context) { return (*static_cast<const Work*>(context))(); },
                   &work);
}

linnet_status run_with_gil(void (*body)(const void* context), const void* context);

// The body of a callback. What it raises stops the work, and is raised by the call that led to it.
template <typename Body>
linnet_status shielded(const Body& body) {
  return run_with_gil([](const void* context) { (*static_cast<const Body*>(context))(); }, &body);
}

// ---- Forks
//
// A child has none of its parent's threads, and their locks stay as they were. So it may use Linnet
// only if that was idle at the fork, and even then no object that has threads.

// How many forks lie between the import and this process.
int fork_count();

// Raises in a child whose parent was busy.
void check_process();

// Raises in a child whose parent had opened a GPU's driver.
void begin_gpu_use();

// While one lives, other threads may be inside Linnet. It needs the GIL.
class Busy {
 public:
  Busy();
  ~Busy();
  Busy(const Busy&) = delete;
  Busy& operator=(const Busy&) = delete;
};

enum class InChild { kRefused, kUsable };

// Owns a C handle. A forked child leaves its parent's alone.
template <typename T, linnet_status (*Destroy)(T*), InChild Use = InChild::kRefused>
class Handle {
 public:
  Handle() = default;
  explicit Handle(T* owned) : handle_(owned) {}
  Handle(Handle&& other) noexcept
      : handle_(std::exchange(other.handle_, nullptr)), forks_(other.forks_) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(handle_, other.handle_);
    std::swap(forks_, other.forks_);
    return *this;
  }
  ~Handle() {
    if (handle_ != nullptr && forks_ == fork_count()) Destroy(handle_);
  }

  T* get() const {
    if (forks_ == fork_count()) return handle_;
    check_process();
    if (Use == InChild::kUsable) return handle_;
    fail(LINNET_ERROR_RUNTIME, "this object belongs to the process that this one was forked from");
  }

  // For a C function to fill.
  T** out() { return &handle_; }

 private:
  T* handle_ = nullptr;
  int forks_ = fork_count();
};

// Sessions or contexts that no thread is using. The GIL guards it.
template <typename Item>
class IdlePool {
 public:
  // The latest one, or an empty one for the caller to fill.
  class Loan {
   public:
    explicit Loan(IdlePool& pool) : pool_(pool) {
      if (pool.idle_.empty()) return;
      item = std::move(pool.idle_.back());
      pool.idle_.pop_back();
    }
    ~Loan() { pool_.idle_.push_back(std::move(item)); }
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;

    Item item;

   private:
    IdlePool& pool_;
  };

 private:
  std::vector<Item> idle_;
};

}  // namespace linnet::python
