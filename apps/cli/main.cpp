#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <new>

#include "base/allocator.h"
#include "base/error.h"
#include "base/suggest.h"
#include "command.h"
#include "print.h"

namespace linnet::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;

struct CommandEntry {
  const char* name;
  const char* summary;
  std::unique_ptr<Command> (*create)();
};

constexpr std::array kCommands = {
    CommandEntry{"speak", "Turn text into speech", speak_command},
    CommandEntry{"voices", "List the voices", voices_command},
    CommandEntry{"piper", "Speak with the command line of Piper", piper_command},
    CommandEntry{"serve", "Serve voices and models over HTTP and Wyoming", serve_command},
    CommandEntry{"transcribe", "Turn speech into text", transcribe_command},
    CommandEntry{"chat", "Talk with a language model", chat_command},
    CommandEntry{"generate", "Continue a text with a language model", generate_command},
    CommandEntry{"seq2seq", "Translate, summarise or answer a text", seq2seq_command},
    CommandEntry{"embed", "Turn texts into vectors", embed_command},
    CommandEntry{"perplexity", "Measure how well a model predicts a text", perplexity_command},
    CommandEntry{"tokenize", "Turn text into a model's token ids, or back", tokenize_command},
    CommandEntry{"prompt", "Show the prompt that a chat template makes", prompt_command},
    CommandEntry{"classify", "Say what pictures show", classify_command},
    CommandEntry{"detect", "Find the objects in pictures", detect_command},
    CommandEntry{"extract", "Read a picture's text, or a receipt's fields", extract_command},
    CommandEntry{"ctc", "Read a line of text or a recording with a CTC model", ctc_command},
    CommandEntry{"run", "Run a model on tensor files or pictures", run_command},
    CommandEntry{"bench", "Time a model", bench_command},
    CommandEntry{"pack", "Make one checked, compact LEF file of a model", pack_command},
    CommandEntry{"inspect", "Show what a model file holds", inspect_command},
    CommandEntry{"explain", "Show a model's rewrites, kernels and memory plan", explain_command},
    CommandEntry{"verify", "Compare a device's results with the reference's", verify_command},
    CommandEntry{"ops", "List the operators, or show one's profile", ops_command},
    CommandEntry{"devices", "Show what this machine has", devices_command},
    CommandEntry{"cache", "Show or clear the cache of compiled models", cache_command},
};

std::string overview() {
  Table rows;
  for (const CommandEntry& entry : kCommands) rows.push_back({entry.name, entry.summary});
  return "Linnet compiles and runs neural networks on this device.\n\n"
         "Usage: linnet COMMAND [OPTIONS]\n\n" +
         format_table(rows, "  ") +
         "\n`linnet COMMAND --help` lists a command's options; `linnet --version` prints the "
         "version.\n";
}

const CommandEntry& find_command(const std::string& name) {
  std::vector<std::string> names;
  for (const CommandEntry& entry : kCommands) {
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
