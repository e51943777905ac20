#include "speech_printing.h"

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/unicode.h"
#include "print.h"
#include "tasks/speech/phonemizer.h"

namespace linnet::cli {
namespace {

// For a voice as some of its extensions make it.
struct Reader {
  Reader(const VoiceExtensions& voice, VoiceExtensions::Active chosen, Quality quality)
      : active(std::move(chosen)),
        config(voice.voice_for(active).config),
        phonemizer(config, std::make_shared<PhonemeHelper>(config), quality) {}

  VoiceExtensions::Active active;
  VoiceConfig config;
  Phonemizer phonemizer;
};

Json json_of(const Word& word, const Passage& passage) {
  return Json::object({{"word", word.written},
                       {"spoken", to_utf8(passage.text.substr(word.begin, word.end - word.begin))},
                       {"text_start", word.source.begin.characters},
                       {"text_end", word.source.end.characters},
                       {"byte_start", word.source.begin.bytes},
                       {"byte_end", word.source.end.bytes}});
}

std::string joined(const std::vector<int64_t>& ids) {
  std::string line;
  for (const int64_t id : ids) line += (line.empty() ? "" : " ") + std::to_string(id);
  return line;
}

}  // namespace

void print_sentences(TextInput& input, bool json) {
  std::vector<Json> all;
  std::vector<std::string> pieces;
  std::vector<Json> words;
  bool any = false;
  const auto end_sentence = [&] {
    if (pieces.empty()) return;
    const std::string text = join(std::exchange(pieces, {}), " ");
    any = true;
    if (!json) return print_line(text);
    all.push_back(Json::object({{"text", text}, {"words", std::exchange(words, {})}}));
  };
  while (const std::optional<Passage> passage = input.next()) {
    if (!passage->text.empty()) pieces.push_back(to_utf8(passage->text));
    if (json) {
      for (const Word& word : passage->words) words.push_back(json_of(word, *passage));
    }
    if (passage->ends_sentence) end_sentence();
  }
  end_sentence();
  if (!any) input.fail_wordless();
  if (json) print_json(all);
}

void print_utterances(TextInput& input, const VoiceExtensions& voice, const SpeechOptions& speech,
                      Quality quality, const UtteranceFormat& format) {
  std::vector<Json> all;
  bool any = false;
  const auto show = [&](const std::vector<Utterance>& utterances) {
    for (const Utterance& utterance : utterances) {
      any = true;
      const std::string phonemes = to_utf8(utterance.phonemes);
      if (format.json) {
        all.push_back(Json::object({{"phonemes", phonemes}, {"ids", utterance.ids}}));
        continue;
      }
      if (format.phonemes) print_line(phonemes);
      if (format.ids) print_line(joined(utterance.ids));
    }
  };
  Delivery delivery;
  auto reader = std::make_unique<Reader>(voice, voice.active(speech.occasion()), quality);
  while (const std::optional<Passage> passage = input.next()) {
    if (passage->pause_before || passage->delivery != delivery) show(reader->phonemizer.flush());
    delivery = passage->delivery;
    const VoiceExtensions::Active active = voice.active(voice.within(speech.occasion(), delivery));
    if (active != reader->active) reader = std::make_unique<Reader>(voice, active, quality);
    reader->phonemizer.set_speed(speech.speed * delivery.speed * VoiceExtensions::speed_of(active));
    show(reader->phonemizer.add(*passage));
  }
  show(reader->phonemizer.flush());
  if (!any) input.fail_wordless();
  if (format.json) print_json(all);
}

}  // namespace linnet::cli
