// `linnet completion`: shell completions, made from the commands' own declarations.
#include <fmt/format.h>

#include "command_list.h"
#include "print.h"

namespace linnet::cli {
namespace {

// Whether a file's name can be what an option with a value takes.
bool may_take_file(const OptionInfo& option) {
  return option.value_name != "N" && option.value_name != "X" && option.choices().empty();
}

std::string joined(const std::vector<std::string>& words, std::string_view separator = " ") {
  return fmt::format("{}", fmt::join(words, separator));
}

// With a backslash before each of the `special` characters.
std::string escaped(std::string_view text, std::string_view special) {
  std::string result;
  for (const char letter : text) {
    if (special.find(letter) != std::string_view::npos) result += '\\';
    result += letter == '\n' ? ' ' : letter;
  }
  return result;
}

// Where it offers nothing, `-o default` has bash offer files.
std::string for_bash() {
  std::vector<std::string> commands;
  std::string values;
  std::string words;
  for (const CommandEntry& entry : all_commands()) {
    commands.emplace_back(entry.name);
    std::vector<std::string> flags;
    std::vector<std::string> arguments;
    for (const OptionInfo& option : options_of(entry)) {
      const std::vector<std::string> choices = option.choices();
      if (option.is_positional()) {
        arguments.insert(arguments.end(), choices.begin(), choices.end());
        continue;
      }
      flags.insert(flags.end(), option.names.begin(), option.names.end());
      if (choices.empty()) continue;
      for (const std::string& name : option.names) {
        values += fmt::format("    '{} {}') words='{}' ;;\n", entry.name, name, joined(choices));
      }
    }
    words += fmt::format("    '{} '-*) words='{}' ;;\n", entry.name, joined(flags));
    if (arguments.empty()) continue;
    words += fmt::format("    '{} '*) words='{}' ;;\n", entry.name, joined(arguments));
  }
  return fmt::format(R"(_linnet() {{
  local command=${{COMP_WORDS[1]}} word=${{COMP_WORDS[COMP_CWORD]}} words=
  local previous=${{COMP_WORDS[COMP_CWORD - 1]}}
  ((COMP_CWORD > 1)) || words='{} --help --version'
  [[ -n $words ]] || case "$command $previous" in
{}  esac
  [[ -n $words ]] || case "$command $word" in
{}  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}}
complete -o default -F _linnet linnet
)",
                     joined(commands), values, words);
}

std::string zsh_quoted(std::string_view text) { return '"' + escaped(text, "\"\\$`") + '"'; }

std::string zsh_action(const OptionInfo& option) {
  if (!option.choices().empty()) return "(" + joined(option.choices()) + ")";
  return may_take_file(option) ? "_files" : " ";
}

std::string for_zsh() {
  std::string commands;
  std::string cases;
  for (const CommandEntry& entry : all_commands()) {
    commands += "\n    " + zsh_quoted(fmt::format("{}:{}", entry.name, entry.summary));
    cases += fmt::format("    {}) _arguments -s", entry.name);
    std::string arguments = "_files";
    for (const OptionInfo& option : options_of(entry)) {
      if (option.is_positional()) {
        if (!option.choices().empty()) arguments = zsh_action(option);
        continue;
      }
      const std::string value = option.value_name.empty() ? "" : ":value:" + zsh_action(option);
      for (const std::string& name : option.names) {
        cases += " \\\n      " +
                 zsh_quoted(fmt::format("*{}[{}]{}", name, escaped(option.help, "[]\\"), value));
      }
    }
    cases += fmt::format(" \\\n      {} ;;\n", zsh_quoted("*:argument:" + arguments));
  }
  return fmt::format(R"(#compdef linnet

_linnet() {{
  local -a subcommands=({}
  )
  if ((CURRENT == 2)); then
    _describe command subcommands
    return
  fi
  shift words
  ((CURRENT--))
  case $words[1] in
{}  esac
}}

if [[ $funcstack[1] == _linnet ]]; then _linnet "$@"; else compdef _linnet linnet; fi
)",
                     commands, cases);
}

std::string fish_quoted(std::string_view text) { return '\'' + escaped(text, "'\\") + '\''; }

std::string for_fish() {
  std::string script;
  for (const CommandEntry& entry : all_commands()) {
    script += fmt::format("complete -c linnet -n __fish_use_subcommand -f -a {} -d {}\n",
                          entry.name, fish_quoted(entry.summary));
    for (const OptionInfo& option : options_of(entry)) {
      if (option.is_positional() && option.choices().empty()) continue;
      script += fmt::format("complete -c linnet -n '__fish_seen_subcommand_from {}'", entry.name);
      for (const std::string& name : option.names) {
        if (option.is_positional()) continue;
        script += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
      }
      if (!option.value_name.empty()) script += may_take_file(option) ? " -r" : " -x";
      if (!option.choices().empty()) script += " -a " + fish_quoted(joined(option.choices()));
      script += " -d " + fish_quoted(option.help) + "\n";
    }
  }
  return script;
}

class CompletionCommand : public Command {
 public:
  void declare(Options& options) override {
    options.add("SHELL", shell_, "As in: source <(linnet completion bash)")
        .choices({"bash", "zsh", "fish"})
        .required();
  }

  void run() override {
    print(shell_ == "bash" ? for_bash() : shell_ == "zsh" ? for_zsh() : for_fish());
  }

 private:
  std::string shell_;
};

}  // namespace

std::unique_ptr<Command> completion_command() { return std::make_unique<CompletionCommand>(); }

}  // namespace linnet::cli
