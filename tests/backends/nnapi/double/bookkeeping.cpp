// The log, the live objects and the failures that tests ask for.
#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>

#include "double.h"

namespace nnapi_double {
namespace {

struct BrokenRule {
  Result result;
  const char* rule;
};

int64_t highest_level = 27;
std::mutex mutex;
std::map<const void*, std::string> kinds_of_objects;

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

int injected_result(const char* function) {
  static std::string counted_for;
  static long calls = 0;
  const std::string request = setting("NNAPI_DOUBLE_FAIL");
  // Each test has a log of its own, and so counts afresh.
  if (const std::string key = request + setting("NNAPI_DOUBLE_LOG"); key != counted_for) {
    counted_for = key;
    calls = 0;
  }
  std::string name;
  int result = kNoError;
  long first = 0;
  long last = 0;
  std::istringstream(request) >> name >> result >> first >> last;
  if (name != function) return kNoError;
  ++calls;
  return first <= calls && calls <= last ? result : kNoError;
}

}  // namespace

int64_t library_level() { return highest_level; }

bool raise_library_level(int64_t level) {
  highest_level = std::max(highest_level, level);
  return true;
}

void require(bool holds, Result result, const char* rule) {
  if (!holds) throw BrokenRule{result, rule};
}

void require_pointer(const void* pointer) {
  require(pointer != nullptr, kUnexpectedNull, "a pointer is null");
}

void log_line(const std::string& line) {
  const std::string path = setting("NNAPI_DOUBLE_LOG");
  if (!path.empty()) std::ofstream(path, std::ios::app) << line << '\n';
}

int guarded(const char* function, const std::function<void(Lock&)>& body) {
  Lock lock(mutex);
  try {
    const int result = injected_result(function);
    // A computation that fails is over nonetheless.
    if (result == kNoError || std::string(function) == "ANeuralNetworksEvent_wait") body(lock);
    if (result != kNoError) log_line(std::string("injected ") + function);
    return result;
  } catch (const BrokenRule& broken) {
    log_line(std::string("broken ") + function + ": " + broken.rule);
    return broken.result;
  }
}

void add_object(const void* object, const char* kind) {
  kinds_of_objects[object] = kind;
  log_line(std::string("create ") + kind);
}

void require_object(const void* object, const char* kind) {
  require_pointer(object);
  const auto found = kinds_of_objects.find(object);
  require(found != kinds_of_objects.end() && found->second == kind, kBadData,
          "the object has been freed, or is of another kind");
}

void remove_object(const void* object, const char* kind) {
  kinds_of_objects.erase(object);
  log_line(std::string("free ") + kind);
}

}  // namespace nnapi_double
