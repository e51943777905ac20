#include "tasks/speech/espeak_process.h"

#include <cstdlib>
#include <utility>

#include "base/error.h"
#include "base/os/system.h"
#include "base/own_folder.h"
#include "base/unicode.h"

namespace linnet {
namespace {

constexpr size_t kMaxLineBytes = size_t{1} << 20;
constexpr size_t kMaxClauses = 10'000;
// Well within the channel's buffer, so that the two sides never both wait to write.
constexpr size_t kMaxBatchBytes = 4096;
constexpr std::string_view kClausePrefix = "clause ";
constexpr std::string_view kErrorPrefix = "error ";
constexpr std::string_view kWrongProtocol =
    "does not answer as linnet-espeak does; rebuild it, or check LINNET_ESPEAK";

constexpr std::string_view kOwnPhonemizer =
    "give Linnet a phonemizer with linnet_set_phonemizer, or give it phonemes";
// No package for these has the helper.
constexpr bool kIsUsuallyAbsent =
    os::kSystem == os::System::kAndroid || os::kSystem == os::System::kWindows;
constexpr std::string_view kUsualMend =
    kIsUsuallyAbsent ? kOwnPhonemizer
                     : "put linnet-espeak beside linnet, or set LINNET_ESPEAK to its path";

// `frame` is an ending, a space and the phonemes.
Clause parse_clause(std::string_view frame) {
  Clause clause{.phonemes = from_utf8(frame.substr(2))};
  const char ending = frame.front();
  clause.ends_sentence = std::string_view(".?!s").find(ending) != std::string_view::npos;
  if (std::string_view(".?!,:;").find(ending) != std::string_view::npos) clause.mark = ending;
  if (ending == 'p') clause.mark = ',';  // voices have no symbol for an ellipsis and its like
  return clause;
}

}  // namespace

std::filesystem::path EspeakProcess::default_program() {
  if (!os::kCanStartProcesses) {
    fail(ErrorCode::kNotImplemented,
         "text needs a phonemizer, and the helper linnet-espeak cannot run on {}; {}",
         os::system_name(), kOwnPhonemizer);
  }
  const char* chosen = std::getenv("LINNET_ESPEAK");
  if (chosen != nullptr && *chosen != '\0') return chosen;
  const std::filesystem::path folder = own_folder();
  if (folder.empty()) {
    fail(ErrorCode::kRuntime, "cannot tell where linnet-espeak is; {}",
         kIsUsuallyAbsent ? kOwnPhonemizer : "set LINNET_ESPEAK to its path");
  }
  const std::string name = std::string("linnet-espeak") + os::kProgramSuffix;
  for (const char* place : {".", LINNET_HELPERS_FROM_LIBDIR, LINNET_HELPERS_FROM_BINDIR}) {
    const std::filesystem::path program = folder / place / name;
    std::error_code absent;
    if (std::filesystem::exists(program, absent)) return program.lexically_normal();
  }
  return folder / name;
}

EspeakProcess::EspeakProcess(std::filesystem::path program, const std::string& voice,
                             std::chrono::milliseconds patience)
    : program_(std::move(program)), patience_(patience) {
  // The helper exits when the channel closes, however this process ends.
  const auto [error, blames_program] = child_.start(program_, voice);
  if (error == 0) return;
  if (!blames_program) fail_because("cannot be started: " + system_message(error));
  fail_because(fmt::format("cannot be started ({}); {}", system_message(error), kUsualMend));
}

std::vector<Clause> EspeakProcess::phonemize(std::u32string_view text) {
  return std::move(phonemize_each({&text, 1}).front());
}

std::vector<std::vector<Clause>> EspeakProcess::phonemize_each(
    std::span<const std::u32string_view> texts) {
  if (!child_.is_started()) fail_because("has failed before");
  if (!greeted_ && receive_line() != "ready 1") fail_because(kWrongProtocol);
  greeted_ = true;
  std::vector<std::vector<Clause>> answers;
  while (answers.size() < texts.size()) {
    std::string lines;
    size_t asked = answers.size();
    while (asked < texts.size() && lines.size() < kMaxBatchBytes) {
      lines += to_utf8(texts[asked++]) + "\n";
    }
    send_line(lines);
    while (answers.size() < asked) answers.push_back(receive_clauses());
  }
  return answers;
}

std::vector<Clause> EspeakProcess::receive_clauses() {
  std::vector<Clause> clauses;
  for (std::string line = receive_line(); line != "done"; line = receive_line()) {
    const bool is_clause =
        line.starts_with(kClausePrefix) && line.size() > kClausePrefix.size() + 1;
    if (!is_clause || clauses.size() == kMaxClauses) fail_because(kWrongProtocol);
    clauses.push_back(parse_clause(std::string_view(line).substr(kClausePrefix.size())));
  }
  return clauses;
}

void EspeakProcess::send_line(const std::string& line) { check(child_.send(line, patience_)); }

std::string EspeakProcess::receive_line() {
  while (received_.find('\n') == std::string::npos) {
    if (received_.size() > kMaxLineBytes) fail_because(kWrongProtocol);
    check(child_.receive(received_, patience_));
  }
  std::string line = received_.substr(0, received_.find('\n'));
  received_.erase(0, line.size() + 1);
  if (line.starts_with(kErrorPrefix)) {
    child_.stop();
    throw Error(ErrorCode::kRuntime, line.substr(kErrorPrefix.size()));
  }
  return line;
}

void EspeakProcess::check(os::ChildProcess::Transfer transfer) {
  if (transfer == os::ChildProcess::Transfer::kTimedOut) {
    fail_because(
        fmt::format("gave no answer for {:g} s and was stopped; check the text and espeak-ng",
                    std::chrono::duration<double>(patience_).count()));
  }
  if (transfer == os::ChildProcess::Transfer::kClosed) {
    fail_because(
        fmt::format("died ({}); try again, and check that espeak-ng is installed", child_.stop()));
  }
}

void EspeakProcess::fail_because(std::string_view problem) {
  if (child_.is_started()) child_.stop();
  fail(ErrorCode::kRuntime, "the phoneme helper {} {}", program_.string(), problem);
}

}  // namespace linnet
