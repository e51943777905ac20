#pragma once

#include <chrono>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/child_process.h"

namespace linnet {

struct Clause {
  std::u32string phonemes;  // IPA, as espeak-ng writes it
  char mark = '\0';         // one of . ? ! , : ; or none
  bool ends_sentence = false;
};

// The helper program linnet-espeak, which keeps espeak-ng's licence and global state out of this
// process. apps/espeak/main.cpp describes the protocol. For one thread at a time.
class EspeakProcess {
 public:
  // LINNET_ESPEAK, or else the file beside the program or library that holds this code, or where
  // installing puts it from there. Throws on a system that cannot start a program.
  static std::filesystem::path default_program();

  // Does not wait for the helper to be ready, so other work can go on meanwhile. `patience` is how
  // long an answer may take.
  EspeakProcess(std::filesystem::path program, const std::string& voice,
                std::chrono::milliseconds patience = std::chrono::seconds(10));
  EspeakProcess(const EspeakProcess&) = delete;
  EspeakProcess& operator=(const EspeakProcess&) = delete;

  // `text` is a Passage's. After an error the helper is gone, and every call throws.
  std::vector<Clause> phonemize(std::u32string_view text);

  // The same for many short texts, without waiting for each answer in turn.
  std::vector<std::vector<Clause>> phonemize_each(std::span<const std::u32string_view> texts);

 private:
  std::vector<Clause> receive_clauses();
  void send_line(const std::string& line);
  std::string receive_line();
  void check(os::ChildProcess::Transfer transfer);
  [[noreturn]] void fail_because(std::string_view problem);

  std::filesystem::path program_;
  std::chrono::milliseconds patience_;
  os::ChildProcess child_;
  std::string received_;
  bool greeted_ = false;
};

}  // namespace linnet
