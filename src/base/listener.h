#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <utility>

namespace linnet {

// The one function of its signature that listens to the whole process. It runs and is destroyed
// outside any lock, so it may do anything, even replace itself.
template <typename... Args>
class Listener {
 public:
  using Function = std::function<void(Args...)>;

  static void set(Function function) {
    std::shared_ptr<const Function> other;
    if (function) other = std::make_shared<const Function>(std::move(function));
    const std::lock_guard lock(slot().mutex);
    slot().function.swap(other);
  }

  static bool is_set() { return current() != nullptr; }

  // False if there is none, or if this thread is inside it already.
  static bool tell(Args... args) {
    thread_local bool inside = false;
    if (inside) return false;
    const std::shared_ptr<const Function> function = current();
    if (!function) return false;
    inside = true;
    const std::unique_ptr<bool, void (*)(bool*)> leave(&inside, [](bool* flag) { *flag = false; });
    (*function)(args...);
    return true;
  }

 private:
  struct Slot {
    std::mutex mutex;
    std::shared_ptr<const Function> function;
  };

  // Never destroyed: other threads and static destructors may speak while the process exits.
  static Slot& slot() {
    static Slot* const instance = new Slot;
    return *instance;
  }

  static std::shared_ptr<const Function> current() {
    const std::lock_guard lock(slot().mutex);
    return slot().function;
  }
};

}  // namespace linnet
