#include "print.h"

#include <unistd.h>

#include <cerrno>

#include "base/error.h"
#include "base/output_file.h"

namespace linnet::cli {

void print(std::string_view bytes) {
  const int error = write_fully(STDOUT_FILENO, std::as_bytes(std::span(bytes)));
  if (error == 0) return;
  std::string cause = system_message(error);
  if (error == EPIPE || error == EBADF) cause = "it is closed";
  if (error == ENOSPC || error == EDQUOT) cause = "the disk is full; free some space";
  fail(ErrorCode::kIo, "cannot write to standard output: {}", cause);
}

void print_line(std::string_view line) { print(std::string(line) + '\n'); }

void print_json(const Json& value) { print_line(value.text()); }

std::string join(const std::vector<std::string>& texts, std::string_view separator) {
  std::string joined;
  for (const std::string& text : texts) {
    if (&text != &texts.front()) joined += separator;
    joined += text;
  }
  return joined;
}

}  // namespace linnet::cli
