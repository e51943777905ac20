// Speaks standard input aloud as it arrives. The word /stop interrupts it.
//
//   chatbot | stream_cpp en_US-ljspeech-medium
#include <iostream>
#include <linnet/linnet.hpp>
#include <string>

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: stream_cpp VOICE <TEXT\n";
    return 1;
  }
  const linnet::Engine engine = linnet::Engine::load(argv[1]);
  linnet::Player player(engine.sample_rate());
  const linnet::Stream stream = engine.stream([&](const linnet::Event& event) {
    if (event.kind == LINNET_EVENT_AUDIO) player.write_pcm16(event.pcm16, event.count);
    if (event.kind == LINNET_EVENT_CANCELLED) player.clear();  // a chunk may have been on its way
  });

  for (std::string word; std::cin >> word;) {
    if (word == "/stop") {
      stream.cancel();
      player.clear();
    } else {
      stream.write(word + ' ');
    }
  }
  stream.stop();
  player.drain();

  const linnet_speech_statistics statistics = stream.statistics();
  std::cout << "first audio after " << statistics.first_audio_ms << " ms, real-time factor "
            << statistics.real_time_factor << '\n';
} catch (const linnet::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
