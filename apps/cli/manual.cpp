// `linnet manual`: the man page, made from the commands' own declarations.
#include <fmt/format.h>

#include "command_list.h"
#include "print.h"
#include "server/routes.h"

namespace linnet::cli {
namespace {

constexpr std::string_view kHead = R"(.TH LINNET 1 "" "Linnet )" LINNET_VERSION R"(" "User Commands"
.nh
.ad l
.SH NAME
linnet \- speak, listen, see and write with neural networks on this device
.SH SYNOPSIS
.B linnet
.I COMMAND
.RI [ OPTIONS ]
.SH DESCRIPTION
Linnet compiles ONNX, safetensors and LEF models, and runs them on the CPU or a GPU.
.PP
A MODEL is a file, a folder, or owner/name on the Hugging Face hub, which is downloaded once.
A VOICE is a MODEL, or a name that
.B linnet voices
lists.
Results go to standard output, and messages to standard error.
An output file appears whole or not at all.
.SH EXAMPLES
.nf
linnet speak "Hello there." \-o hello.wav
linnet sing \-\-lyrics "hel\-lo" \-\-notes "G4:0.5 E4:1" \-o song.wav
linnet transcribe openai/whisper\-tiny hello.wav
.fi
.SH COMMANDS
)";

constexpr std::string_view kTail = R"(.SH ENVIRONMENT
.TP
.BR HF_HOME ", " HF_TOKEN ", " HF_HUB_OFFLINE
The hub's cache, the token for private models, and whether to use that cache alone.
.TP
.B LINNET_ISA
Caps the instruction set: scalar, sse4, avx2, avx512 or neon.
.TP
.B LINNET_ESPEAK
The path of the phoneme helper.
.TP
.B LINNET_GPU_LIBRARIES
A folder with wgpu\-native or NVRTC.
.SH EXIT STATUS
0 if the work was done, 1 if it failed, and 2 for wrong usage.
)";

std::string roff(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    if (letter == '\\' || letter == '-') result += '\\';
    result += letter == '\\' ? 'e' : letter == '\n' ? ' ' : letter;
    if (letter == '|') result += "\\:";  // a long list of choices may be broken there
  }
  return result;
}

std::string section_for(const CommandEntry& entry) {
  std::string usage = fmt::format("linnet {}", entry.name);
  std::string items;
  for (const OptionInfo& option : options_of(entry)) {
    const std::string names = roff(fmt::format("{}", fmt::join(option.names, ", ")));
    if (names == roff("-h, --help")) continue;
    if (option.is_positional()) {
      const std::string argument = names + (option.is_repeatable ? "..." : "");
      usage += option.is_required ? " " + argument : " [" + argument + "]";
    }
    // \& keeps a line that begins with a full stop from being a request.
    items += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n\\&{}\n", names, roff(option.value_name),
                         roff(option.help));
  }
  return fmt::format(".SS {}\n{}.\n{}", usage, roff(entry.summary), items);
}

std::string routes_section() {
  std::string section = ".SH ROUTES\n.B linnet serve\nanswers these over HTTP.\n.PP\n.nf\n";
  for (const std::string& route : server::route_names()) section += roff(route) + '\n';
  return section + ".fi\n";
}

class ManualCommand : public Command {
 public:
  void declare(Options& /*options*/) override {}

  void run() override {
    std::string page(kHead);
    for (const CommandEntry& entry : all_commands()) page += section_for(entry);
    print(page.append(routes_section()).append(kTail));
  }
};

}  // namespace

std::unique_ptr<Command> manual_command() { return std::make_unique<ManualCommand>(); }

}  // namespace linnet::cli
