#include "tasks/packing/teaching.h"

#include <fmt/core.h>

#include <optional>

#include "tasks/packing/graph_runner.h"
#include "tasks/packing/layer_coding.h"
#include "tasks/packing/text_samples.h"

namespace linnet::packing {
namespace {

// More to learn the layers' inputs from than a trial's few sentences, which so stay a fair test.
std::vector<std::string> teaching_texts() {
  // NOLINTBEGIN(bugprone-suspicious-missing-comma): each text takes two lines
  return {
      "When the storm had passed, the children ran down to the beach and gathered shells, feathers "
      "and bits of blue glass until their mother called them home for supper.",
      "How much does a return ticket cost? I thought it was forty pounds, but the clerk says that "
      "prices rose again in January, just before the new railway opened.",
      "A compiler translates source code into machine instructions. First it parses the text, then "
      "it checks the types, and finally it chooses registers for each value.",
      "Oh, what a lovely surprise! We never expected you to come all this way, especially in such "
      "awful weather; take off your coat and sit by the fire.",
      "The government announced on Thursday that unemployment had fallen for the third month in a "
      "row, although economists warned that wages are still growing slowly.",
      "Bees visit hundreds of flowers each day, carrying pollen from one to another. Without them, "
      "apples, cherries and many vegetables would soon vanish from our shops.",
      "\"You should have told me,\" she said quietly. He shrugged, folded the yellow map, and "
      "watched the last ferry push out through the fog towards the islands.",
      "Mix two eggs with a cup of warm milk, add a pinch of salt, and beat the batter until it is "
      "smooth. Usually it needs to rest for about half an hour."};
  // NOLINTEND(bugprone-suspicious-missing-comma)
}

Samples teaching_samples(const Package& package, const PackOptions& options) {
  ModelOptions engine = options.engine;
  engine.uses_cache = false;
  const std::shared_ptr<const Model> model = Model::load(package.source(), engine);
  return options.samples ? read_samples(*options.samples, package, *model)
                         : samples_of_texts(package, *model, teaching_texts());
}

}  // namespace

bool has_real_samples(const Package& package, const PackOptions& options) {
  const Manifest::Task task = package.manifest().task;
  return options.samples ||
         (task != Manifest::Task::kGraph && task != Manifest::Task::kTranscription);
}

void teach_layers(std::span<Layer> layers, Graph graph, const Package& package,
                  const PackOptions& options, ThreadPool& pool) {
  constexpr int64_t kRows = 4096;  // of each layer's input, from all samples together
  const Samples samples = teaching_samples(package, options);
  std::vector<std::optional<InputMoments>> moments(layers.size());
  std::vector<size_t> outputs(layers.size());
  for (size_t index = 0; index < layers.size(); ++index) {
    const Node* node = layers[index].node;
    if (node == nullptr || !InputMoments::suits(*node)) continue;
    moments[index].emplace(*node, layers[index].depth());
    outputs[index] = graph.outputs().size();
    graph.add_output(fmt::format("input of layer {}", index), node->inputs[0]);
  }
  GraphRunner runner(std::move(graph), pool);
  for (const Sample& sample : samples) {
    const std::span<const TensorView> results = runner.run(sample);
    for_each_index(pool, layers.size(), [&](size_t index) {
      if (auto& sums = moments[index])
        sums->add(results[outputs[index]], ceil_div(kRows, std::ssize(samples)));
    });
  }
  for_each_index(pool, layers.size(), [&](size_t index) {
    layers[index].node = nullptr;
    if (auto& sums = moments[index]) layers[index].compensation = std::move(*sums).finish();
  });
}

}  // namespace linnet::packing
