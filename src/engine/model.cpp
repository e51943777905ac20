#include "engine/model.h"

#include "base/error.h"
#include "base/log.h"
#include "base/strings.h"
#include "engine/loaded_model.h"
#include "formats/onnx/import.h"
#include "runtime/session.h"

namespace linnet {

std::shared_ptr<const Model> Model::load(const std::filesystem::path& path,
                                         const ModelOptions& options) {
  return load(OnnxSource::from_file(path), options);
}

std::shared_ptr<const Model> Model::load(std::shared_ptr<const ModelSource> source,
                                         const ModelOptions& options) {
  auto loaded = std::make_unique<LoadedModel>(std::move(source), options);
  for (const std::string& warning : loaded->warnings()) warn(warning);
  return std::shared_ptr<const Model>(new Model(std::move(loaded)));
}

Model::Model(std::unique_ptr<const LoadedModel> loaded) : loaded_(std::move(loaded)) {}
Model::~Model() = default;

const std::string& Model::name() const { return loaded_->name(); }
const std::vector<Port>& Model::inputs() const { return loaded_->inputs(); }
const std::vector<Port>& Model::outputs() const { return loaded_->outputs(); }
const std::string& Model::device() const { return loaded_->device(); }
int Model::threads() const { return loaded_->pool().size(); }
int64_t Model::compilations() const { return loaded_->compilations(); }

struct Runner::State {
  std::shared_ptr<const Model> model;
  std::optional<Session> session;
  RunOptions options;
  StringPool strings;               // those that the last run made
  int64_t earlier_allocations = 0;  // by sessions for other programs
};

Runner::Runner(std::shared_ptr<const Model> model) : state_(std::make_unique<State>()) {
  state_->model = std::move(model);
}

Runner::~Runner() = default;

void Runner::set_seed(uint64_t seed) { state_->options.seed = seed; }

void Runner::set_trace(Trace* trace) { state_->options.trace = trace; }

std::span<const TensorView> Runner::run(std::span<const NamedTensor> inputs) {
  const LoadedModel& model = *state_->model->loaded_;
  const std::vector<TensorView> arranged = model.arrange(inputs);
  std::shared_ptr<const Program> program = model.program_for(inputs, state_->options.seed);
  std::optional<Session>& session = state_->session;
  if (!session || &session->program() != program.get()) {
    state_->earlier_allocations = allocations();
    session.emplace(std::move(program), model.pool());
  }
  state_->strings.clear();
  const StringScope scope(state_->strings);
  try {
    return session->run(arranged, state_->options);
  } catch (const Error& error) {
    throw error.within(model.name());
  }
}

int64_t Runner::allocations() const {
  const std::optional<Session>& session = state_->session;
  return state_->earlier_allocations + (session ? session->allocations() : 0);
}

}  // namespace linnet
