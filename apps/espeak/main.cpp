// linnet-espeak VOICE: turns text into IPA with espeak-ng, until its input ends.
//
// Every frame is a line of UTF-8. The program first writes "ready 1" (the protocol's version), or
// "error REASON" and exits. It answers each line of text with a line "clause E IPA" for each
// clause, where E is an ending from ending.h, and then "done".

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "clauses.h"

namespace linnet_espeak {
namespace {

// If espeak-ng loops forever after the caller has gone, nobody else is left to stop it.
constexpr unsigned kLongestRequestSeconds = 60;

// The wheel has espeak-ng's data beside this program. Empty otherwise, or if the user names some.
std::string own_data() {
  std::array<char, PATH_MAX> program{};
  if (std::getenv("ESPEAK_DATA_PATH") != nullptr) return {};
  if (readlink("/proc/self/exe", program.data(), program.size() - 1) <= 0) return {};
  std::string folder = program.data();
  folder.erase(folder.rfind('/') + 1);
  folder += "espeak-ng-data";
  // espeak-ng keeps paths of at most 160 bytes, which a deep virtual environment can exceed.
  return chdir(folder.c_str()) == 0 ? "." : "";
}

std::string answer(const std::string& text) {
  // Looked up here, since the library at run time may be newer than the one built against.
  static auto* const with_terminator = reinterpret_cast<PhonemesWithTerminator*>(
      dlsym(RTLD_DEFAULT, "espeak_TextToPhonemesWithTerminator"));

  const auto clauses = read_clauses(text, with_terminator);
  if (!clauses) return "error espeak-ng cannot read this text\n";
  std::string reply;
  for (const auto& [ending, phonemes] : *clauses) {
    reply += std::string("clause ") + ending + ' ' + phonemes + '\n';
  }
  return reply + "done\n";
}

// False at the end of the input. Streams would bring in half of the C++ library.
bool read_line(std::string& line) {
  line.clear();
  for (int byte = getchar_unlocked(); byte != '\n'; byte = getchar_unlocked()) {
    if (byte == EOF) return !line.empty();
    line += static_cast<char>(byte);
  }
  return true;
}

int serve(const std::string& voice) {
  // espeak-ng prints some complaints on stdout, where they would pass for frames.
  FILE* replies = fdopen(dup(STDOUT_FILENO), "w");
  if (replies == nullptr) return 1;
  dup2(STDERR_FILENO, STDOUT_FILENO);
  const auto send = [&](const std::string& frames) {
    return std::fputs(frames.c_str(), replies) >= 0 && std::fflush(replies) == 0;
  };

  const std::string data = own_data();
  const std::string problem = start(data.empty() ? nullptr : data.c_str(), voice);
  if (!problem.empty()) {
    send("error " + problem + "\n");
    return 1;
  }
  if (!send("ready 1\n")) return 1;
  for (std::string line; read_line(line);) {
    alarm(kLongestRequestSeconds);
    const std::string reply = answer(line);
    alarm(0);
    if (!send(reply)) return 1;
  }
  return 0;
}

}  // namespace
}  // namespace linnet_espeak

int main(int argc, char** argv) {
  if (argc != 2 || argv[1][0] == '-') {
    std::fputs("usage: linnet-espeak VOICE\n`linnet speak` starts this program itself.\n", stderr);
    return 2;
  }
  return linnet_espeak::serve(argv[1]);
}
