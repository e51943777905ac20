// A bundle with a "text" to speak, and perhaps its "language" and a "lexicon".
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text_decoder.h"
#include "fuzz/bundle.h"
#include "fuzz/passages.h"
#include "fuzz/target.h"
#include "tasks/speech/lexicon.h"
#include "tasks/speech/text_splitter.h"

namespace linnet::fuzz {
namespace {

std::vector<std::u32string> split_text(std::string_view text, const TextOptions& options,
                                       size_t piece_bytes) {
  TextDecoder decoder;
  TextSplitter splitter(options);
  for (size_t at = 0; at < text.size(); at += piece_bytes) {
    splitter.add(decoder.decode(text.substr(at, piece_bytes)));
  }
  splitter.add(decoder.finish());
  splitter.finish();
  std::vector<std::u32string> texts;
  while (const std::optional<Passage> passage = splitter.next()) {
    check_passage(*passage);
    texts.push_back(passage->text);
  }
  return texts;
}

void fuzz_text(std::string_view bytes) {
  const ModelPath folder = unbundle(bytes);
  const std::string text = text_of(folder / "text");
  const TextOptions options = {
      .language = text_of(folder / "language"),
      .cuts_clauses = text.size() % 2 == 1,
      .lexicon = std::make_shared<const Lexicon>(Lexicon::parse(text_of(folder / "lexicon")))};
  require(split_text(text, options, text.size()) == split_text(text, options, 3),
          "nothing depends on how a text is divided");
}

const Registration kRegistration("text", fuzz_text);

}  // namespace
}  // namespace linnet::fuzz
