#include "tasks/speech/espeak_process.h"

#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "base/error.h"
#include "base/own_folder.h"
#include "base/unicode.h"

namespace linnet {
namespace {

constexpr size_t kMaxLineBytes = size_t{1} << 20;
constexpr size_t kMaxClauses = 10'000;
// Well within a socket's buffer, so that the two sides never both wait to write.
constexpr size_t kMaxBatchBytes = 4096;
constexpr std::string_view kClausePrefix = "clause ";
constexpr std::string_view kErrorPrefix = "error ";
constexpr std::string_view kWrongProtocol =
    "does not answer as linnet-espeak does; rebuild it, or check LINNET_ESPEAK";

// `frame` is an ending, a space and the phonemes.
Clause parse_clause(std::string_view frame) {
  Clause clause{.phonemes = from_utf8(frame.substr(2))};
  const char ending = frame.front();
  clause.ends_sentence = std::string_view(".?!s").find(ending) != std::string_view::npos;
  if (std::string_view(".?!,:;").find(ending) != std::string_view::npos) clause.mark = ending;
  if (ending == 'p') clause.mark = ',';  // voices have no symbol for an ellipsis and its like
  return clause;
}

// Starts `name argument` with `socket` as its input and output. Returns 0 or an errno value.
// posix_spawn, unlike fork, is safe whatever the application's other threads are doing.
int spawn(std::string name, std::string argument, int socket, pid_t& child) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, socket, STDOUT_FILENO);
#if __GLIBC__ * 100 + __GLIBC_MINOR__ >= 234
  // The helper must not hold the application's pipes and sockets open.
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
#endif

  // In a process group of its own, it outlives a Ctrl-C that the application handles.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);

  const std::array<char*, 3> arguments = {name.data(), argument.data(), nullptr};
  const int error =
      posix_spawnp(&child, name.c_str(), &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

}  // namespace

std::filesystem::path EspeakProcess::default_program() {
  const char* chosen = std::getenv("LINNET_ESPEAK");
  if (chosen != nullptr && *chosen != '\0') return chosen;
  const std::filesystem::path folder = own_folder();
  if (folder.empty()) {
    fail(ErrorCode::kRuntime, "cannot tell where linnet-espeak is; set LINNET_ESPEAK to its path");
  }
  for (const char* place : {".", LINNET_HELPERS_FROM_LIBDIR, LINNET_HELPERS_FROM_BINDIR}) {
    const std::filesystem::path program = folder / place / "linnet-espeak";
    if (access(program.c_str(), F_OK) == 0) return program.lexically_normal();
  }
  return folder / "linnet-espeak";
}

EspeakProcess::EspeakProcess(std::filesystem::path program, const std::string& voice,
                             std::chrono::milliseconds patience)
    : program_(std::move(program)), patience_(patience) {
  // Unlike a pipe, a socket can be written without risking SIGPIPE. The helper exits when it
  // closes, however this process ends.
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail_because("cannot be started: " + system_message(errno));
  }
  socket_ = Descriptor(ends[0]);
  const Descriptor theirs(ends[1]);

  pid_t child = 0;
  const int error = spawn(program_.string(), voice, theirs.get(), child);
  if (error != 0) {
    fail_because(fmt::format(
        "cannot be started ({}); put linnet-espeak beside linnet, or set LINNET_ESPEAK to its path",
        system_message(error)));
  }
  child_ = child;
}

EspeakProcess::~EspeakProcess() { stop(); }

std::vector<Clause> EspeakProcess::phonemize(std::u32string_view text) {
  return std::move(phonemize_each({&text, 1}).front());
}

std::vector<std::vector<Clause>> EspeakProcess::phonemize_each(
    std::span<const std::u32string_view> texts) {
  if (child_ == 0) fail_because("has failed before");
  if (!greeted_ && receive_line() != "ready 1") fail_because(kWrongProtocol);
  greeted_ = true;
  std::vector<std::vector<Clause>> answers;
  while (answers.size() < texts.size()) {
    std::string lines;
    size_t asked = answers.size();
    while (asked < texts.size() && lines.size() < kMaxBatchBytes) {
      lines += to_utf8(texts[asked++]) + "\n";
    }
    send_line(lines);
    while (answers.size() < asked) answers.push_back(receive_clauses());
  }
  return answers;
}

std::vector<Clause> EspeakProcess::receive_clauses() {
  std::vector<Clause> clauses;
  for (std::string line = receive_line(); line != "done"; line = receive_line()) {
    const bool is_clause =
        line.starts_with(kClausePrefix) && line.size() > kClausePrefix.size() + 1;
    if (!is_clause || clauses.size() == kMaxClauses) fail_because(kWrongProtocol);
    clauses.push_back(parse_clause(std::string_view(line).substr(kClausePrefix.size())));
  }
  return clauses;
}

void EspeakProcess::send_line(const std::string& line) {
  for (std::string_view rest = line; !rest.empty();) {
    await(POLLOUT);
    const ssize_t count =
        send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count < 0 && errno != EINTR && errno != EAGAIN) fail_dead();
    if (count > 0) rest.remove_prefix(static_cast<size_t>(count));
  }
}

std::string EspeakProcess::receive_line() {
  while (received_.find('\n') == std::string::npos) {
    if (received_.size() > kMaxLineBytes) fail_because(kWrongProtocol);
    await(POLLIN);
    std::array<char, 4096> bytes{};
    const ssize_t count = recv(socket_.get(), bytes.data(), bytes.size(), 0);
    if (count == 0 || (count < 0 && errno != EINTR)) fail_dead();
    if (count > 0) received_.append(bytes.data(), static_cast<size_t>(count));
  }
  std::string line = received_.substr(0, received_.find('\n'));
  received_.erase(0, line.size() + 1);
  if (line.starts_with(kErrorPrefix)) {
    stop();
    throw Error(ErrorCode::kRuntime, line.substr(kErrorPrefix.size()));
  }
  return line;
}

void EspeakProcess::await(short event) {
  pollfd wanted = {socket_.get(), event, 0};
  int ready = 0;
  do {
    ready = poll(&wanted, 1, static_cast<int>(patience_.count()));
  } while (ready < 0 && errno == EINTR);
  if (ready > 0) return;
  fail_because(
      fmt::format("gave no answer for {:g} s and was stopped; check the text and espeak-ng",
                  std::chrono::duration<double>(patience_).count()));
}

int EspeakProcess::stop() {
  int status = 0;
  if (child_ == 0) return status;
  // If the application has reaped it, its number may be another process's by now.
  if (waitpid(child_, &status, WNOHANG) == 0) {
    // It holds nothing worth saving. One that is already exiting keeps its own status.
    kill(child_, SIGKILL);
    while (waitpid(child_, &status, 0) < 0 && errno == EINTR) continue;
  }
  child_ = 0;
  return status;
}

void EspeakProcess::fail_dead() {
  const int status = stop();
  const std::string how = WIFSIGNALED(status) ? fmt::format("signal {}", WTERMSIG(status))
                                              : fmt::format("exit status {}", WEXITSTATUS(status));
  fail_because(fmt::format("died ({}); try again, and check that espeak-ng is installed", how));
}

void EspeakProcess::fail_because(std::string_view problem) {
  stop();
  fail(ErrorCode::kRuntime, "the phoneme helper {} {}", program_.string(), problem);
}

}  // namespace linnet
