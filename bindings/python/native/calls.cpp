#include "calls.h"

#include <cxxabi.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <string_view>
#include <thread>

#include "linnet/interrupt.h"
#include "parts.h"
#include "values.h"

namespace linnet::python {
namespace {

struct Cancellation {
  std::atomic<bool> is_cancelled = false;
};

// The GIL guards what is not atomic, and is held across a fork.
struct Process {
  int forks = 0;
  int busy = 0;
  bool was_busy_at_fork = false;
  int gpu_forks = -1;  // `forks` when a GPU was first used
  unsigned long main_thread = 0;
  std::atomic<int> computing = 0;
  std::atomic<bool> is_exiting = false;
};

// Linnet's threads must not wait for the GIL, so what they log waits for the end of a call.
struct Messages {
  std::mutex mutex;
  std::vector<std::pair<linnet_log_level, std::string>> waiting;
  std::atomic<bool> has_any = false;
};

struct Thread {
  bool is_watched = false;
  int depth = 0;  // of calls
  const Cancellation* cancellation = nullptr;
  std::exception_ptr raised;  // by a callback or a signal's handler
};

Process process;
Messages& messages = *new Messages;  // threads may log while the process exits
thread_local Thread this_thread;

bool is_main_thread() { return PyThread_get_thread_ident() == process.main_thread; }

bool is_cancelled() {
  return this_thread.cancellation != nullptr && this_thread.cancellation->is_cancelled;
}

void check_cancelled() {
  if (is_cancelled()) fail(LINNET_CANCELLED, "the call was cancelled");
}

bool should_stop(void* /*user*/) {
  if (is_cancelled()) return true;
  if (!is_main_thread()) return process.is_exiting;
  return shielded([] {
           if (PyErr_CheckSignals() != 0) throw nb::python_error();
         }) != LINNET_OK;
}

void keep_message(linnet_log_level level, const char* message, void* /*user*/) {
  const std::lock_guard lock(messages.mutex);
  messages.waiting.emplace_back(level, message);
  messages.has_any = true;
}

void pass_on_messages() {
  decltype(messages.waiting) waiting;
  {
    const std::lock_guard lock(messages.mutex);
    waiting.swap(messages.waiting);
    messages.has_any = false;
  }
  const nb::object logger = nb::module_::import_("logging").attr("getLogger")("linnet");
  for (const auto& [level, message] : waiting) {
    logger.attr("log")(10 * (level + 1), "%s", decoded(message));
  }
}

[[noreturn]] void sleep_until_exit() {
  while (true) pause();
}

// Python ends a daemon thread that asks for the GIL during exit, by unwinding it. The destructors
// above would then use Python without the GIL.
void take_gil(PyThreadState* state) {
  try {
    PyEval_RestoreThread(state);
  } catch (const abi::__forced_unwind&) {
    sleep_until_exit();
  }
}

// Daemon threads must be out of the library before its static objects are destroyed.
void stop_other_threads() {
  constexpr std::chrono::seconds kPatience(10);
  process.is_exiting = true;
  if (process.was_busy_at_fork) return;
  const nb::gil_scoped_release release;
  const auto limit = std::chrono::steady_clock::now() + kPatience;
  while (process.computing > 0 && std::chrono::steady_clock::now() < limit) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

// Drivers wait at exit for threads that a child does not have. This comes before their handlers,
// and after Python has finished.
void exit_past_drivers(int status, void* /*unused*/) {
  std::fflush(nullptr);
  _exit(status);
}

void after_fork_in_child() {
  if (process.gpu_forks >= 0) on_exit(exit_past_drivers, nullptr);
  ++process.forks;
  process.was_busy_at_fork |= process.busy > 0;
  process.main_thread = PyThread_get_thread_ident();
}

// Without the C function's name, which means nothing to the caller.
std::string last_error() {
  std::string_view message = linnet_last_error_message();
  if (message.starts_with("linnet_")) message.remove_prefix(message.find(": ") + 2);
  return std::string(message);
}

nb::object run_cancellably(const Cancellation& cancellation, const nb::callable& function) {
  const Cancellation* outer = std::exchange(this_thread.cancellation, &cancellation);
  PyObject* result = PyObject_CallNoArgs(function.ptr());
  this_thread.cancellation = outer;
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

}  // namespace

void fail(linnet_status status, const std::string& message) {
  const nb::object error = nb::module_::import_("linnet.errors")
                               .attr("_from_status")(static_cast<int>(status), decoded(message));
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error();
}

void check(linnet_status status) {
  if (status != LINNET_OK) fail(status, last_error());
}

void call_without_gil(linnet_status (*work)(const void* context), const void* context) {
  check_process();
  check_cancelled();
  Thread& thread = this_thread;
  if (!std::exchange(thread.is_watched, true)) linnet_set_interrupt_callback(should_stop, nullptr);

  const Busy busy;
  const bool is_outermost = thread.depth++ == 0;
  if (is_outermost) ++process.computing;
  const auto is_abandoned = [&] { return process.is_exiting && is_outermost && !is_main_thread(); };
  PyThreadState* state = PyEval_SaveThread();
  const linnet_status status = is_abandoned() ? LINNET_CANCELLED : work(context);
  --thread.depth;
  if (is_outermost) --process.computing;
  if (is_abandoned()) sleep_until_exit();
  take_gil(state);

  const std::string error = status != LINNET_OK ? last_error() : "";
  const std::exception_ptr raised = std::exchange(thread.raised, nullptr);
  if (messages.has_any) pass_on_messages();
  if (raised) std::rethrow_exception(raised);
  if (status != LINNET_OK) fail(status, error);
}

linnet_status run_with_gil(void (*body)(const void* context), const void* context) {
  const nb::gil_scoped_acquire gil;
  try {
    body(context);
    return LINNET_OK;
  } catch (const std::exception& error) {
    // One of Linnet's own threads has no call to raise it from, and passes on only the message.
    if (this_thread.depth > 0 && !this_thread.raised) this_thread.raised = std::current_exception();
    return linnet_set_last_error(LINNET_ERROR_RUNTIME, error.what());
  }
}

int fork_count() { return process.forks; }

void check_process() {
  if (!process.was_busy_at_fork) return;
  fail(LINNET_ERROR_RUNTIME,
       "this process was forked while a call or a stream of Linnet's was under way; fork when none "
       "is, or start processes with 'spawn'");
}

void begin_gpu_use() {
  if (process.gpu_forks < 0) process.gpu_forks = process.forks;
  if (process.gpu_forks == process.forks) return;
  fail(LINNET_ERROR_HARDWARE,
       "a GPU's driver does not survive a fork; start processes with 'spawn', or use the CPU");
}

Busy::Busy() { ++process.busy; }

Busy::~Busy() { --process.busy; }

void add_calls(nb::module_& module) {
  const nb::object main_thread = nb::module_::import_("threading").attr("main_thread")();
  process.main_thread = nb::cast<unsigned long>(main_thread.attr("ident"));
  pthread_atfork(nullptr, nullptr, after_fork_in_child);
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(stop_other_threads));
  check(linnet_set_log_callback(keep_message, nullptr, nullptr));

  module.def("version", [] { return linnet_version_string(); });
  module.def("check_cancelled", check_cancelled);
  module.def("live_handle_count", [] { return linnet_live_handle_count(); });
  nb::class_<Cancellation>(module, "Cancellation")
      .def(nb::init<>())
      .def("run", run_cancellably)
      .def_prop_rw(
          "is_cancelled", [](const Cancellation& self) { return self.is_cancelled.load(); },
          [](Cancellation& self, bool value) { self.is_cancelled = value; });
}

}  // namespace linnet::python
