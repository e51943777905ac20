#include "base/os/child_process.h"

#include <algorithm>
#include <array>
#include <random>
#include <utility>
#include <vector>

#include "base/os/windows/win32.h"

namespace linnet::os {
namespace {

using std::chrono::milliseconds;
using Transfer = ChildProcess::Transfer;

constexpr DWORD kPipeBytes = 1 << 16;

// As the C library splits a command line: backslashes are special only before a quote.
std::wstring in_quotes(std::wstring_view word) {
  std::wstring text = L"\"";
  size_t backslashes = 0;
  for (const wchar_t letter : word) {
    if (letter == L'"') text.append(backslashes + 1, L'\\');
    backslashes = letter == L'\\' ? backslashes + 1 : 0;
    text += letter;
  }
  return text.append(backslashes, L'\\') + L'"';
}

// A named pipe, since only those can be read with a time limit. It takes one client, so if another
// process came first, this fails.
bool open_channel(Handle& ours, Handle& theirs) {
  std::random_device random;
  const std::wstring name = LR"(\\.\pipe\linnet-)" + std::to_wstring(GetCurrentProcessId()) + L'-' +
                            std::to_wstring(uint64_t{random()} << 32 | random());
  ours = owned(CreateNamedPipeW(
      name.c_str(), PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE,
      PIPE_TYPE_BYTE | PIPE_REJECT_REMOTE_CLIENTS, 1, kPipeBytes, kPipeBytes, 0, nullptr));
  if (!ours) return false;
  SECURITY_ATTRIBUTES inherited = {sizeof inherited, nullptr, TRUE};
  theirs = owned(CreateFileW(name.c_str(), GENERIC_READ | GENERIC_WRITE, 0, &inherited,
                             OPEN_EXISTING, 0, nullptr));
  return theirs != nullptr;
}

// Empty if this process has none.
Handle inheritable_standard_error() {
  HANDLE original = GetStdHandle(STD_ERROR_HANDLE);
  HANDLE copy = nullptr;
  if (original == nullptr || original == INVALID_HANDLE_VALUE) return nullptr;
  DuplicateHandle(GetCurrentProcess(), original, GetCurrentProcess(), &copy, 0, TRUE,
                  DUPLICATE_SAME_ACCESS);
  return owned(copy);
}

// Returns 0 or an errno value.
int spawn(std::wstring command, HANDLE channel, Handle& process) {
  const Handle errors = inheritable_standard_error();
  std::vector<HANDLE> inherited = {channel};
  if (errors) inherited.push_back(errors.get());

  SIZE_T size = 0;
  InitializeProcThreadAttributeList(nullptr, 1, 0, &size);
  std::vector<std::byte> storage(size);
  STARTUPINFOEXW startup = {};
  startup.StartupInfo.cb = sizeof startup;
  startup.StartupInfo.dwFlags = STARTF_USESTDHANDLES;
  startup.StartupInfo.hStdInput = channel;
  startup.StartupInfo.hStdOutput = channel;
  startup.StartupInfo.hStdError = errors.get();
  startup.lpAttributeList = reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(storage.data());
  if (!InitializeProcThreadAttributeList(startup.lpAttributeList, 1, 0, &size)) return last_errno();

  constexpr DWORD kFlags =
      EXTENDED_STARTUPINFO_PRESENT | CREATE_NEW_PROCESS_GROUP | CREATE_NO_WINDOW;
  PROCESS_INFORMATION started = {};
  const bool has_started =
      UpdateProcThreadAttribute(startup.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                                inherited.data(), inherited.size() * sizeof(HANDLE), nullptr,
                                nullptr) &&
      CreateProcessW(nullptr, command.data(), nullptr, nullptr, TRUE, kFlags, nullptr, nullptr,
                     &startup.StartupInfo, &started);
  const int error = has_started ? 0 : last_errno();
  DeleteProcThreadAttributeList(startup.lpAttributeList);
  process = owned(started.hProcess);
  const Handle thread = owned(started.hThread);
  return error;
}

}  // namespace

struct ChildProcess::State {
  // `begin` starts a read or a write. It has ended, one way or another, when this returns.
  template <typename Begin>
  Transfer transfer(const Begin& begin, milliseconds patience, DWORD& count) const {
    OVERLAPPED request = {};
    request.hEvent = done.get();
    if (!begin(&request)) {
      if (GetLastError() != ERROR_IO_PENDING) return Transfer::kClosed;
      if (WaitForSingleObject(done.get(), static_cast<DWORD>(patience.count())) == WAIT_TIMEOUT) {
        CancelIoEx(pipe.get(), &request);
      }
    }
    if (GetOverlappedResult(pipe.get(), &request, &count, TRUE)) return Transfer::kDone;
    return GetLastError() == ERROR_OPERATION_ABORTED ? Transfer::kTimedOut : Transfer::kClosed;
  }

  Handle done = owned(CreateEventW(nullptr, /*bManualReset=*/TRUE, FALSE, nullptr));
  Handle pipe;
  Handle process;
};

ChildProcess::ChildProcess() = default;

ChildProcess::~ChildProcess() {
  if (is_started()) stop();
}

ChildProcess::Start ChildProcess::start(const std::filesystem::path& program,
                                        const std::string& argument) {
  auto state = std::make_unique<State>();
  Handle theirs;
  if (!state->done || !open_channel(state->pipe, theirs)) return {last_errno()};
  const std::filesystem::path widened(std::u8string(argument.begin(), argument.end()));
  const int error = spawn(in_quotes(program.native()) + L' ' + in_quotes(widened.native()),
                          theirs.get(), state->process);
  if (error == 0) state_ = std::move(state);
  return {error, error != 0};
}

Transfer ChildProcess::send(std::string_view bytes, milliseconds patience) {
  while (!bytes.empty()) {
    const auto size = static_cast<DWORD>(std::min<size_t>(bytes.size(), kPipeBytes));
    const auto write = [&](OVERLAPPED* request) {
      return WriteFile(state_->pipe.get(), bytes.data(), size, nullptr, request);
    };
    DWORD count = 0;
    const Transfer result = state_->transfer(write, patience, count);
    if (result != Transfer::kDone) return result;
    bytes.remove_prefix(count);
  }
  return Transfer::kDone;
}

Transfer ChildProcess::receive(std::string& bytes, milliseconds patience) {
  std::array<char, 4096> block{};
  const auto read = [&](OVERLAPPED* request) {
    return ReadFile(state_->pipe.get(), block.data(), block.size(), nullptr, request);
  };
  DWORD count = 0;
  while (count == 0) {
    const Transfer result = state_->transfer(read, patience, count);
    if (result != Transfer::kDone) return result;
  }
  bytes.append(block.data(), count);
  return Transfer::kDone;
}

std::string ChildProcess::stop() {
  const std::unique_ptr<State> state = std::move(state_);
  HANDLE process = state->process.get();
  // One that has closed the channel is probably exiting, and should keep its own status.
  constexpr DWORD kGraceMilliseconds = 1000;
  const bool is_open = PeekNamedPipe(state->pipe.get(), nullptr, 0, nullptr, nullptr, nullptr);
  if (WaitForSingleObject(process, is_open ? 0 : kGraceMilliseconds) == WAIT_TIMEOUT) {
    TerminateProcess(process, 1);
    WaitForSingleObject(process, INFINITE);
  }
  DWORD status = 0;
  GetExitCodeProcess(process, &status);
  return "exit status " + std::to_string(status);
}

}  // namespace linnet::os
