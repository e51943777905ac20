// A strict stand-in for Android's libneuralnetworks.so, written from the API's documentation.
//
// It takes models of one operation on float32 tensors of known sizes: FULLY_CONNECTED, or one of
// three convolutions with explicit padding and the channels last. It refuses all else, and also
// what the documentation leaves undefined, such as freeing an object that another still uses.
//
// Each call reads these variables:
//   NNAPI_DOUBLE_LOG      a file that gains a line for each object, computation and broken rule
//   NNAPI_DOUBLE_DEVICES  names from level_29.cpp, with commas between them
//   NNAPI_DOUBLE_FAIL     "FUNCTION RESULT FIRST LAST": those calls, counted from 1, give RESULT
#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "neural_networks.h"

namespace nnapi_double {

using Sizes = std::vector<uint32_t>;

struct Operand {
  int32_t type = kFloat32;
  Sizes dimensions;

  bool is_constant = false;
  std::vector<char> copy;          // of a value of up to 128 bytes
  const void* borrowed = nullptr;  // a longer one, which must stay as it is
  size_t checksum = 0;

  size_t elements() const;
  size_t bytes() const { return elements() * (type == kBool ? 1 : 4); }
  const void* value() const { return borrowed != nullptr ? borrowed : copy.data(); }
};

struct Operation {
  int32_t type = 0;
  std::vector<uint32_t> inputs;
  uint32_t output = 0;
};

struct Model {
  std::vector<Operand> operands;
  std::optional<Operation> operation;
  std::vector<uint32_t> inputs;
  std::vector<uint32_t> outputs;
  bool is_relaxed = false;
  bool is_finished = false;
  int compilations = 0;
};

struct Device {
  const char* name = "";
  int32_t type = 0;
  int64_t level = 0;
  bool needs_halves = false;  // and constant weights, as many accelerators do
};

struct Compilation {
  Model* model = nullptr;
  const char* device = "any";
  bool is_supported = true;
  bool is_finished = false;
  int executions = 0;
};

struct Execution {
  enum class State { kPreparation, kComputation, kCompleted };

  Compilation* compilation = nullptr;
  std::vector<const void*> inputs;
  void* output = nullptr;
  State state = State::kPreparation;
};

struct Event {
  Execution* execution = nullptr;  // null once it has completed
};

// bookkeeping.cpp

// That of the newest functions in this library.
int64_t library_level();
bool raise_library_level(int64_t level);

// Ends the call with `result`, and logs the rule, unless it holds.
void require(bool holds, Result result, const char* rule);
void require_pointer(const void* pointer);
void log_line(const std::string& line);

// Runs the body of a function under the library's lock, which it may release.
using Lock = std::unique_lock<std::mutex>;
int guarded(const char* function, const std::function<void(Lock&)>& body);

void add_object(const void* object, const char* kind);
void require_object(const void* object, const char* kind);
void remove_object(const void* object, const char* kind);

// level_27.cpp

void require_unfinished(const Model* model);
void require_finished(const Model* model);
void create_compilation(const Compilation& settings, Compilation** compilation);
void start(Execution* execution);
void complete(Execution* execution, Lock& lock);

// operations.cpp

std::string name_of(const Operation& operation);
// The numbers and the types of its operands. Gives the level that it needs.
int64_t check_signature(const Model& model, const Operation& operation);
// Their shapes and values.
void check_shapes(const Model& model);
// `tensors` are the input, the weights and the bias. Gives the number of multiply-adds.
size_t compute(const Model& model, const std::vector<const float*>& tensors, float* output);

}  // namespace nnapi_double
