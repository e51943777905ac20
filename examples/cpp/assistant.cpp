// A voice assistant. Whisper hears a question, a chat model answers it, and a voice speaks each
// sentence of the answer while the next is still being written.
//
//   assistant_cpp                            talks through the microphone and the speaker
//   assistant_cpp question.wav answer.wav    answers one question; "mic" and "speaker" do here too
//
// A Whisper model, a chat model and a voice may follow those two.
#include <cmath>
#include <iostream>
#include <linnet/linnet.hpp>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

namespace {

constexpr const char* kInstructions =
    "You are a voice assistant. Answer in one or two short sentences.";
constexpr size_t kRememberedMessages = 12;

// Waits for someone to speak, and records until they pause.
std::vector<float> record_question(int32_t rate) {
  constexpr double kSpeechLevel = 0.02;
  constexpr int kPauseBlocks = 10;
  const size_t block_size = rate / 10;
  linnet::Recorder microphone(rate);
  std::cerr << "Listening...\n";
  std::vector<float> samples;
  bool has_begun = false;
  for (int quiet = 0; !has_begun || (quiet < kPauseBlocks && samples.size() < 300 * block_size);) {
    const std::vector<float> block = microphone.read(block_size);
    const double energy = std::inner_product(block.begin(), block.end(), block.begin(), 0.0);
    const bool is_loud = std::sqrt(energy / static_cast<double>(block_size)) > kSpeechLevel;
    quiet = is_loud ? 0 : quiet + 1;
    has_begun = has_begun || is_loud;
    if (!has_begun) samples.clear();  // the last quiet block stays, for a word that starts softly
    samples.insert(samples.end(), block.begin(), block.end());
  }
  return samples;
}

// Writes the next message, and speaks it as its tokens arrive.
std::string answer(linnet::Context& context, const std::vector<linnet::Message>& messages,
                   const linnet::Engine& voice, const std::string& output) {
  std::optional<linnet::Player> speaker;
  linnet::AudioWriter file;
  if (output == "speaker") {
    speaker.emplace(voice.sample_rate());
  } else {
    file = linnet::AudioWriter::to_file(output, voice.sample_rate());
  }
  const linnet::Stream speech = voice.stream([&](const linnet::Event& event) {
    if (event.kind != LINNET_EVENT_AUDIO) return;
    if (speaker) speaker->write_pcm16(event.pcm16, event.count);
    if (file) file.write_pcm16(event.pcm16, event.count);
  });

  linnet::GenerationOptions options;
  options.max_new_tokens = 100;
  std::cout << "Assistant: ";
  const linnet::Generation reply = context.chat(messages, options, [&](std::string_view piece) {
    std::cout << piece << std::flush;
    speech.write(piece);
  });
  std::cout << '\n' << std::flush;

  speech.stop();  // waits until all is spoken
  if (speaker) speaker->drain();
  if (file) file.finish();
  return reply.text;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc > 6 || (argc > 1 && argv[1][0] == '-')) {
    std::cerr << "usage: assistant_cpp [QUESTION|mic [ANSWER|speaker [WHISPER [CHAT [VOICE]]]]]\n";
    return 1;
  }
  const auto argument = [&](int index, const char* usual) {
    return std::string(index < argc ? argv[index] : usual);
  };
  const std::string input = argument(1, "mic");
  const std::string output = argument(2, "speaker");
  const auto whisper = linnet::Transcriber::load(argument(3, "openai/whisper-tiny"));
  const auto model =
      linnet::LanguageModel::load(argument(4, "HuggingFaceTB/SmolLM2-135M-Instruct"));
  const auto voice = linnet::Engine::load(argument(5, "en_US-ljspeech-medium"));

  linnet::Context context(model);  // so each turn reads only what is new
  std::vector<linnet::Message> messages = {{"system", kInstructions}};
  do {
    const int32_t rate = whisper.sample_rate();
    const std::string question =
        (input == "mic" ? whisper.run(record_question(rate), rate) : whisper.run_file(input))
            .text();
    if (question.empty()) {
      std::cerr << "No speech was heard.\n";
      continue;
    }
    std::cout << "You: " << question << '\n';
    if (messages.size() > kRememberedMessages) {
      messages.erase(messages.begin() + 1, messages.begin() + 3);  // the oldest exchange
    }
    messages.push_back({"user", question});
    messages.push_back({"assistant", answer(context, messages, voice, output)});
  } while (input == "mic" && output == "speaker");
  return messages.size() > 1 ? 0 : 1;
} catch (const linnet::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
