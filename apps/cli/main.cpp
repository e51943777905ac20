#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <new>

#include "base/allocator.h"
#include "base/error.h"
#include "base/suggest.h"
#include "command_list.h"
#include "print.h"

namespace linnet::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;

std::string overview() {
  Table rows;
  for (const CommandEntry& entry : all_commands()) rows.push_back({entry.name, entry.summary});
  return "Linnet compiles and runs neural networks on this device.\n\n"
         "Usage: linnet COMMAND [OPTIONS]\n\n" +
         format_table(rows, "  ") +
         "\n`linnet COMMAND --help` lists a command's options; `linnet --version` prints the "
         "version.\n";
}

const CommandEntry& find_command(const std::string& name) {
  std::vector<std::string> names;
  for (const CommandEntry& entry : all_commands()) {
    if (name == entry.name) return entry;
    names.emplace_back(entry.name);
  }
  const std::string hint = did_you_mean(name, names);
  throw UsageError(fmt::format("'{}' is not a command; {}", name,
                               hint.empty() ? "`linnet --help` lists them" : hint));
}

// Without the program's name, unless that is a command's: a link called piper stands in for Piper.
std::vector<std::string> arguments_of(std::vector<std::string> words) {
  if (words.empty()) return words;
  words[0].erase(0, words[0].rfind('/') + 1);
  if (words[0] != "piper") words.erase(words.begin());
  return words;
}

void dispatch(std::vector<std::string> arguments) {
  if (arguments.empty()) throw UsageError("a command is required; `linnet --help` lists them");
  if (arguments[0] == "--version") return print_line("linnet " LINNET_VERSION);
  if (arguments[0] == "--help" || arguments[0] == "-h" || arguments[0] == "help") {
    if (arguments.size() == 1) return print(overview());
    arguments = {arguments[1], "--help"};
  }

  const CommandEntry& entry = find_command(arguments[0]);
  arguments.erase(arguments.begin());
  const std::unique_ptr<Command> command = entry.create();
  const auto declare = [&](Options& options) { command->declare(options); };
  if (const auto help = parse_options(entry.name, entry.summary, declare, arguments)) {
    return print(*help);
  }
  command->run();
}

// A write that cannot be made must fail, and so be reported.
void guard_streams() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // The next file opened would take a closed stream's number, and get what is printed.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

int report(std::string_view message, int status) {
  std::fputs(("linnet: error: " + on_one_line(message) + '\n').c_str(), stderr);
  return status;
}

}  // namespace
}  // namespace linnet::cli

int main(int argc, char** argv) {
  namespace cli = linnet::cli;
  cli::guard_streams();
  linnet::allow_heap_trimming();
  try {
    cli::dispatch(cli::arguments_of({argv, argv + argc}));
    return 0;
  } catch (const cli::UsageError& error) {
    return cli::report(error.what(), cli::kWrongUsage);
  } catch (const std::bad_alloc&) {
    return cli::report("there is not enough memory; use a smaller model or input", cli::kFailed);
  } catch (const std::exception& error) {
    return cli::report(error.what(), cli::kFailed);
  }
}
