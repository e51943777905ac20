#pragma once

#include <memory>
#include <stdexcept>

#include "options.h"

namespace linnet::cli {

// One subcommand of `linnet`. Its members hold what its options parse.
class Command {
 public:
  Command() = default;
  virtual ~Command() = default;
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;

  virtual void declare(Options& options) = 0;

  // Returning is exit status 0. Throw an Error for status 1, or a UsageError for status 2.
  virtual void run() = 0;
};

// A command line that is wrong whatever the files hold.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// command_list.cpp gives each its name and its line in the help.
std::unique_ptr<Command> bench_command();
std::unique_ptr<Command> cache_command();
std::unique_ptr<Command> chat_command();
std::unique_ptr<Command> classify_command();
std::unique_ptr<Command> compile_command();
std::unique_ptr<Command> ctc_command();
std::unique_ptr<Command> detect_command();
std::unique_ptr<Command> devices_command();
std::unique_ptr<Command> embed_command();
std::unique_ptr<Command> explain_command();
std::unique_ptr<Command> extract_command();
std::unique_ptr<Command> generate_command();
std::unique_ptr<Command> inspect_command();
std::unique_ptr<Command> npu_command();
std::unique_ptr<Command> ops_command();
std::unique_ptr<Command> pack_command();
std::unique_ptr<Command> perplexity_command();
std::unique_ptr<Command> piper_command();
std::unique_ptr<Command> prompt_command();
std::unique_ptr<Command> run_command();
std::unique_ptr<Command> seq2seq_command();
std::unique_ptr<Command> serve_command();
std::unique_ptr<Command> sing_command();
std::unique_ptr<Command> speak_command();
std::unique_ptr<Command> tokenize_command();
std::unique_ptr<Command> transcribe_command();
std::unique_ptr<Command> verify_command();
std::unique_ptr<Command> voices_command();

}  // namespace linnet::cli
