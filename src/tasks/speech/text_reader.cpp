#include "tasks/speech/text_reader.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/error.h"

namespace linnet {
TextReader TextReader::from_text(std::string_view text, const TextOptions& options) {
  TextReader reader("the text", options);
  reader.file_bytes_ = std::ssize(text);
  reader.add(text, /*is_last=*/true);
  return reader;
}

TextReader TextReader::from_file(const std::filesystem::path& path, const TextOptions& options) {
  TextReader reader(path.string(), options);
  reader.attach(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  return reader;
}

TextReader TextReader::from_standard_input(const TextOptions& options) {
  TextReader reader("standard input", options);
  reader.attach(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
  return reader;
}

void TextReader::attach(int descriptor) {
  input_ = Descriptor(descriptor);
  struct stat status = {};
  if (!input_ || fstat(descriptor, &status) != 0) {
    fail(ErrorCode::kIo, "cannot read {}: {}", name_, system_message(errno));
  }
  if (S_ISDIR(status.st_mode)) {
    fail(ErrorCode::kIo, "cannot read {}: it is a folder, not a file", name_);
  }
  live_ = !S_ISREG(status.st_mode);
  if (!live_) file_bytes_ = status.st_size;
}

std::optional<Passage> TextReader::next() { return at_end() ? std::nullopt : splitter_.next(); }

bool TextReader::at_end() {
  while (!splitter_.has_next() && input_) read_more();
  return !splitter_.has_next();
}

void TextReader::read_more() {
  pollfd readable = {input_.get(), POLLIN, 0};
  if (live_ && poll(&readable, 1, paused_ ? -1 : TextSplitter::kPauseMilliseconds) == 0) {
    splitter_.pause();
    paused_ = true;
    return;
  }
  std::array<char, 16384> bytes{};
  const ssize_t count = read(input_.get(), bytes.data(), bytes.size());
  if (count < 0) {
    if (errno == EINTR || errno == EAGAIN) return;
    fail(ErrorCode::kIo, "cannot read {}: {}", name_, system_message(errno));
  }
  paused_ = false;
  if (count == 0) input_ = Descriptor();
  add({bytes.data(), static_cast<size_t>(count)}, /*is_last=*/count == 0);
}

void TextReader::add(std::string_view bytes, bool is_last) {
  try {
    splitter_.add(decoder_.decode(bytes));
    if (!is_last) return;
    splitter_.add(decoder_.finish());
    splitter_.finish();
  } catch (const Error& error) {
    throw error.within("cannot read " + name_);
  }
}

}  // namespace linnet
