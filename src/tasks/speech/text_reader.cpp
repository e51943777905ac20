#include "tasks/speech/text_reader.h"

#include <array>
#include <cerrno>
#include <span>

#include "base/error.h"
#include "base/os/file.h"
#include "base/os/waiting.h"

namespace linnet {
TextReader TextReader::from_text(std::string_view text, const TextOptions& options) {
  TextReader reader("the text", options);
  reader.file_bytes_ = std::ssize(text);
  reader.add(text, /*is_last=*/true);
  return reader;
}

TextReader TextReader::from_file(const std::filesystem::path& path, const TextOptions& options) {
  TextReader reader(path.string(), options);
  reader.attach(os::open_file(path, os::OpenMode::kRead));
  return reader;
}

TextReader TextReader::from_standard_input(const TextOptions& options) {
  TextReader reader("standard input", options);
  reader.attach(os::duplicate(os::kStandardInput));
  return reader;
}

void TextReader::attach(int descriptor) {
  input_ = Descriptor(descriptor);
  const auto status = input_ ? os::status_of(descriptor) : std::nullopt;
  if (!status) fail(ErrorCode::kIo, "cannot read {}: {}", name_, system_message(errno));
  if (status->kind == os::FileKind::kFolder) {
    fail(ErrorCode::kIo, "cannot read {}: it is a folder, not a file", name_);
  }
  live_ = status->kind != os::FileKind::kRegular;
  if (!live_) file_bytes_ = static_cast<int64_t>(status->size);
}

std::optional<Passage> TextReader::next() { return at_end() ? std::nullopt : splitter_.next(); }

bool TextReader::at_end() {
  while (!splitter_.has_next() && input_) read_more();
  return !splitter_.has_next();
}

void TextReader::read_more() {
  const int patience = paused_ ? os::kForEver : TextSplitter::kPauseMilliseconds;
  if (live_ && !os::wait_for_input(input_.get(), patience)) {
    splitter_.pause();
    paused_ = true;
    return;
  }
  std::array<char, 16384> bytes{};
  const int64_t count = os::read_some(input_.get(), std::as_writable_bytes(std::span(bytes)));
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
