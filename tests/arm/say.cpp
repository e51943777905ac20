// say VOICE TEXT: writes the samples as floats, without noise. It needs a third less compiled for
// another processor than the command line does.
#include <cstdio>
#include <exception>
#include <memory>

#include "kernels/isa.h"
#include "tasks/speech/narrator.h"
#include "tasks/speech/text_queue.h"

int main(int argc, char** argv) try {
  using namespace linnet;  // NOLINT(google-build-using-namespace)
  if (argc != 3) return 2;
  fmt::print(stderr, "{}\n", kernels::name_of(kernels::default_isa()));
  const auto engine = std::make_shared<SpeechEngine>(Voice::named(argv[1]),
                                                     SpeechEngine::Options{{.uses_cache = false}});
  Narrator narrator(engine, {.speech = {.noise_scale = 0, .noise_w = 0}});
  TextQueue text(narrator.text_options(nullptr));
  text.write(argv[2]);
  text.end_text();
  const Narrator::Listener listener = {.audio = [](std::span<const float> samples) {
    std::fwrite(samples.data(), sizeof(float), samples.size(), stdout);
  }};
  while (const auto passage = text.take().passage) narrator.speak(*passage, listener);
  narrator.end_text(listener);
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
