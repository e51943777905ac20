// linnet-espeak VOICE: turns text into IPA with espeak-ng, until its input ends.
//
// Every frame is a line of UTF-8. The program first writes "ready 1" (the protocol's version), or
// "error REASON" and exits. It answers each line of text with a line "clause E IPA" for each
// clause, where E is an ending from ending.h, and then "done".

#include <dlfcn.h>
#include <espeak-ng/espeak_ng.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "ending.h"

namespace linnet_espeak {
namespace {

// If espeak-ng loops forever after the caller has gone, nobody else is left to stop it.
constexpr unsigned kLongestRequestSeconds = 60;

using PhonemesWithTerminator = const char*(const void** text, int text_mode, int phoneme_mode,
                                           int* terminator);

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

// Returns what went wrong, if anything. espeak_Initialize would also open an audio device.
std::string start(const std::string& voice) {
  const std::string data = own_data();
  espeak_ng_InitializePath(data.empty() ? nullptr : data.c_str());
  espeak_ng_ERROR_CONTEXT context = nullptr;
  if (const espeak_ng_STATUS status = espeak_ng_Initialize(&context); status != ENS_OK) {
    std::array<char, 256> reason{};
    espeak_ng_GetStatusCodeMessage(status, reason.data(), reason.size());
    return "espeak-ng cannot load its data (" + std::string(reason.data()) +
           "); install espeak-ng-data";
  }
  if (espeak_ng_SetVoiceByName(voice.c_str()) == ENS_OK) return {};
  // Some configs name a language, such as en-gb, that no voice file is called after.
  espeak_VOICE wanted = {};
  wanted.languages = voice.c_str();
  if (espeak_ng_SetVoiceByProperties(&wanted) == ENS_OK) return {};
  return "espeak-ng has no voice '" + voice + "'; update espeak-ng or mend the voice's config";
}

std::string answer(std::string text) {
  // Looked up here, since the library at run time may be newer than the one built against.
  static auto* const with_terminator = reinterpret_cast<PhonemesWithTerminator*>(
      dlsym(RTLD_DEFAULT, "espeak_TextToPhonemesWithTerminator"));

  // Without this, a last clause of one character would be held over to the next request.
  text += "  ";
  std::string reply;
  for (const void* position = text.c_str(); position != nullptr;) {
    const auto* begin = static_cast<const char*>(position);
    const char* phonemes = nullptr;
    char ending = kNoEnding;
    if (with_terminator != nullptr) {
      int terminator = 0;
      phonemes = with_terminator(&position, espeakCHARS_UTF8, espeakPHONEMES_IPA, &terminator);
      ending = ending_from_terminator(terminator);
    } else {
      phonemes = espeak_TextToPhonemes(&position, espeakCHARS_UTF8, espeakPHONEMES_IPA);
      const bool is_last = position == nullptr;
      const auto* end = is_last ? text.c_str() + text.size() : static_cast<const char*>(position);
      ending = ending_from_text({begin, end}, is_last);
    }
    if (phonemes == nullptr) return "error espeak-ng cannot read this text\n";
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

  if (const std::string problem = start(voice); !problem.empty()) {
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
