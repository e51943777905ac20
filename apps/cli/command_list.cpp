#include "command_list.h"

#include <array>
#include <sstream>

namespace linnet::cli {
namespace {

constexpr std::array kCommands = {
    CommandEntry{"speak", "Turn text into speech", speak_command},
    CommandEntry{"sing", "Sing lyrics to notes, or a MIDI or MusicXML score", sing_command},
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
    CommandEntry{"compile", "Make a standalone program of a model", compile_command},
    CommandEntry{"npu", "Compile a small network for the FPGA accelerator", npu_command},
    CommandEntry{"inspect", "Show what a model file holds", inspect_command},
    CommandEntry{"explain", "Show a model's rewrites, kernels and memory plan", explain_command},
    CommandEntry{"verify", "Compare a device's results with the reference's", verify_command},
    CommandEntry{"ops", "List the operators, or show one's profile", ops_command},
    CommandEntry{"devices", "Show what this machine has", devices_command},
    CommandEntry{"cache", "Show or clear the cache of compiled models", cache_command},
    CommandEntry{"completion", "Print the completions for bash, zsh or fish", completion_command},
    CommandEntry{"manual", "Print the man page", manual_command},
};

}  // namespace

std::span<const CommandEntry> all_commands() { return kCommands; }

std::vector<std::string> OptionInfo::choices() const {
  std::vector<std::string> words;
  if (value_name.find('|') == std::string::npos) return words;
  std::istringstream list(value_name);
  for (std::string word; std::getline(list, word, '|');) words.push_back(word);
  return words;
}

}  // namespace linnet::cli
