#include "base/os/child_process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <utility>

#ifdef __APPLE__
#include <crt_externs.h>
#endif

#include "base/descriptor.h"

namespace linnet::os {
namespace {

using std::chrono::milliseconds;

#ifdef __APPLE__
constexpr int kSendFlags = 0;

[[maybe_unused]] bool open_socket_pair(std::array<int, 2>& ends) {
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) return false;
  for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
  fcntl(ends[0], F_SETNOSIGPIPE, 1);
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  return true;
}
#else
constexpr int kSendFlags = MSG_NOSIGNAL | MSG_DONTWAIT;

bool open_socket_pair(std::array<int, 2>& ends) {
  return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0;
}
#endif

// spawn() starts a program with `socket` as its input and output. It returns 0 or an errno value.

#ifdef __ANDROID__
// Between fork and exec, so it may take no lock and allocate nothing.
[[noreturn]] void become(char* const* arguments, int socket, int report, int open_files) {
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO}) {
    dup2(socket, standard);
    fcntl(standard, F_SETFD, 0);  // in case it is `socket` itself
  }
  for (int other = STDERR_FILENO + 1; other < open_files; ++other) {
    fcntl(other, F_SETFD, FD_CLOEXEC);
  }
  setpgid(0, 0);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  execvp(arguments[0], arguments);
  const int error = errno;
  [[maybe_unused]] const ssize_t written = write(report, &error, sizeof error);
  _exit(127);
}

// Android has posix_spawn only from API 28.
int spawn(char* const* arguments, int socket, pid_t& child) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return errno;
  const Descriptor report(ends[0]);
  const auto open_files = static_cast<int>(sysconf(_SC_OPEN_MAX));
  child = fork();
  if (child == 0) become(arguments, socket, ends[1], open_files);
  int error = child < 0 ? errno : 0;
  close(ends[1]);
  if (child < 0) return error;
  while (read(report.get(), &error, sizeof error) < 0 && errno == EINTR) continue;
  while (error != 0 && waitpid(child, nullptr, 0) < 0 && errno == EINTR) continue;
  return error;
}
#else
// posix_spawn, unlike fork, is safe whatever the application's other threads are doing.
[[maybe_unused]] int spawn(char* const* arguments, int socket, pid_t& child) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, socket, STDOUT_FILENO);
  constexpr int kFlags = POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP;

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);

  // It must not hold the application's pipes and sockets open.
#ifdef __APPLE__
  posix_spawn_file_actions_addinherit_np(&actions, STDERR_FILENO);
  posix_spawnattr_setflags(&attributes, kFlags | POSIX_SPAWN_CLOEXEC_DEFAULT);
  char** variables = *_NSGetEnviron();
#else
#if __GLIBC__ * 100 + __GLIBC_MINOR__ >= 234
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
#endif
  posix_spawnattr_setflags(&attributes, kFlags);
  char** variables = environ;
#endif

  const int error = posix_spawnp(&child, arguments[0], &actions, &attributes, arguments, variables);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}
#endif

bool await(const Descriptor& socket, short event, milliseconds patience) {
  pollfd wanted = {socket.get(), event, 0};
  int ready = 0;
  do {
    ready = poll(&wanted, 1, static_cast<int>(patience.count()));
  } while (ready < 0 && errno == EINTR);
  return ready > 0;
}

}  // namespace

struct ChildProcess::State {
  pid_t child = 0;
  Descriptor socket;  // unlike a pipe, it can be written without risking SIGPIPE
};

ChildProcess::ChildProcess() = default;

ChildProcess::~ChildProcess() {
  if (is_started()) stop();
}

ChildProcess::Start ChildProcess::start(const std::filesystem::path& program,
                                        const std::string& argument) {
  if constexpr (!kCanStartProcesses) {
    return {ENOSYS};
  } else {
    auto state = std::make_unique<State>();
    std::array<int, 2> ends{};
    if (!open_socket_pair(ends)) return {errno};
    state->socket = Descriptor(ends[0]);
    const Descriptor theirs(ends[1]);

    std::array<std::string, 2> words = {program.string(), argument};
    const std::array<char*, 3> arguments = {words[0].data(), words[1].data(), nullptr};
    const int error = spawn(arguments.data(), theirs.get(), state->child);
    if (error == 0) state_ = std::move(state);
    return {error, error != 0};
  }
}

ChildProcess::Transfer ChildProcess::send(std::string_view bytes, milliseconds patience) {
  while (!bytes.empty()) {
    if (!await(state_->socket, POLLOUT, patience)) return Transfer::kTimedOut;
    const ssize_t count = ::send(state_->socket.get(), bytes.data(), bytes.size(), kSendFlags);
    if (count < 0 && errno != EINTR && errno != EAGAIN) return Transfer::kClosed;
    if (count > 0) bytes.remove_prefix(static_cast<size_t>(count));
  }
  return Transfer::kDone;
}

ChildProcess::Transfer ChildProcess::receive(std::string& bytes, milliseconds patience) {
  while (await(state_->socket, POLLIN, patience)) {
    std::array<char, 4096> block{};
    const ssize_t count = recv(state_->socket.get(), block.data(), block.size(), 0);
    if (count < 0 && (errno == EINTR || errno == EAGAIN)) continue;
    if (count <= 0) return Transfer::kClosed;
    bytes.append(block.data(), static_cast<size_t>(count));
    return Transfer::kDone;
  }
  return Transfer::kTimedOut;
}

std::string ChildProcess::stop() {
  const std::unique_ptr<State> state = std::move(state_);
  int status = 0;
  // If the application has reaped it, its number may be another process's by now.
  if (waitpid(state->child, &status, WNOHANG) == 0) {
    kill(state->child, SIGKILL);  // one that is already exiting keeps its own status
    while (waitpid(state->child, &status, 0) < 0 && errno == EINTR) continue;
  }
  return WIFSIGNALED(status) ? "signal " + std::to_string(WTERMSIG(status))
                             : "exit status " + std::to_string(WEXITSTATUS(status));
}

}  // namespace linnet::os
