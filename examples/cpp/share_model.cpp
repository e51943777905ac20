// Runs one model from four threads on inputs of zeros, and prints where the time went.
//
//   share_model_cpp MODEL
#include <algorithm>
#include <future>
#include <iostream>
#include <linnet/linnet.hpp>
#include <vector>

namespace {

void serve(const linnet::Model& model, linnet::Profiler& profiler) {
  std::vector<linnet::Tensor> tensors;
  std::vector<linnet::NamedTensor> inputs;
  for (linnet::Port& port : model.inputs()) {
    std::replace(port.shape.begin(), port.shape.end(), -1, 1);
    tensors.push_back(linnet::Tensor::zeros(port.dtype, port.shape));
    inputs.emplace_back(port.name, tensors.back());
  }

  linnet::Session session(model);  // threads share the model, but each has its own session
  session.set_profiler(profiler);
  for (int request = 0; request < 5; ++request) {
    const auto span = profiler.span("request");
    session.run(inputs);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: share_model_cpp MODEL\n";
    return 1;
  }
  const linnet::Model model = linnet::Model::load(argv[1]);
  linnet::Profiler profiler = linnet::Profiler::create();

  std::vector<std::future<void>> threads(4);
  for (auto& thread : threads)
    thread = std::async(std::launch::async, [&] { serve(model, profiler); });
  for (auto& thread : threads) thread.get();
  std::cout << profiler.snapshot().report();
} catch (const linnet::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
