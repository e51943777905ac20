#include <memory>
#include <string_view>

#include "bindings/js/native/request.h"
#include "linnet/cpp/phonemizer.hpp"
#include "linnet/cpp/speech.hpp"

namespace linnet::web {
namespace {

val describe(const Event& event) {
  val piece = val::object();
  if (event.timing != nullptr) {
    piece.set("text", std::string(event.timing->text));
    piece.set("start", event.timing->start_seconds);
    piece.set("end", event.timing->end_seconds);
  } else {
    piece.set("bytes", copy_of(event.samples, event.count * sizeof(float)));
  }
  return piece;
}

val speak(const Engine& engine, Options& call) {
  SpeechOptions speech;
  call.read("speaker", speech.speaker);
  call.read("speed", speech.speed);
  call.read("volume", speech.volume);
  call.read("pitch", speech.pitch);
  call.read("formant", speech.formant);
  call.read("sentenceSilence", speech.sentence_silence);
  call.read("noiseScale", speech.noise_scale);
  call.read("noiseW", speech.noise_w);
  call.read("seed", speech.seed);
  StreamOptions stream;
  stream.speech = &speech;
  call.read("firstChunkSeconds", stream.first_chunk_seconds);
  call.read("longestChunkSeconds", stream.longest_chunk_seconds);
  if (call["timings"].isTrue()) stream.timings = LINNET_TIMING_WORD;

  set_phonemizer([phonemize = call["phonemize"]](std::string_view text, std::string_view language) {
    return phonemize(std::string(text), std::string(language)).as<std::string>();
  });
  engine.speak(
      call.text("text"), [&](const Event& event) { emit(call, describe(event)); },
      static_cast<linnet_text_format>(call["formatCode"].as<int>()), stream);
  return val::undefined();
}

}  // namespace

Loaded load_voice(const std::string& path, const ModelOptions& model, Options& options) {
  EngineOptions settings;
  settings.model = &model;
  settings.quality = static_cast<linnet_quality>(options["qualityCode"].as<int>());
  const auto engine = std::make_shared<Engine>(Engine::load(path, settings));

  Loaded loaded = {[engine](Options& call) { return speak(*engine, call); }};
  val speakers = val::array();
  for (int32_t speaker = 0; speaker < engine->info().speaker_count; ++speaker) {
    speakers.set(speaker, engine->speaker_name(speaker));
  }
  loaded.facts.set("speakers", speakers);
  loaded.facts.set("sampleRate", engine->sample_rate());
  return loaded;
}

}  // namespace linnet::web
