// A request from bindings/js/src/engine, and the pieces of its answer.
#pragma once

#include <emscripten/val.h>

#include <deque>
#include <functional>
#include <string>

#include "linnet/cpp/model.hpp"
#include "linnet/cpp/tensor.hpp"

namespace linnet::web {

using emscripten::val;

// The page's options, whose types TypeScript has checked. Those that are absent change nothing.
class Options {
 public:
  explicit Options(val object) : object_(std::move(object)) {}

  val operator[](const char* name) const { return object_[name]; }
  std::string text(const char* name) const { return object_[name].as<std::string>(); }

  template <typename Number>
  void read(const char* name, Number& field) const {
    if (const val given = object_[name]; !given.isUndefined()) {
      field = static_cast<Number>(given.as<double>());
    }
  }

  // The text lives as long as this does.
  void read(const char* name, const char*& field) {
    if (object_[name].isString()) field = texts_.emplace_back(text(name)).c_str();
  }

 private:
  val object_;
  std::deque<std::string> texts_;
};

// What has been loaded. A module holds one model, of one kind.
using Handler = std::function<val(Options& call)>;

struct Loaded {
  Handler handler;
  val facts = val::object();
};

Loaded load_model(const std::string& path, const ModelOptions& model, Options& options);
Loaded load_voice(const std::string& path, const ModelOptions& model, Options& options);
Loaded load_language_model(const std::string& path, const ModelOptions& model, Options& options);
Loaded load_classifier(const std::string& path, const ModelOptions& model, Options& options);
Loaded load_detector(const std::string& path, const ModelOptions& model, Options& options);

// Hands a piece of the result to the request's `emit`. Throws if the request has been cancelled.
void emit(const Options& call, const val& piece);

// A copy that JavaScript owns.
val copy_of(const void* data, size_t bytes);

Tensor to_tensor(const val& tensor);
val from_tensor(const Tensor& tensor);

}  // namespace linnet::web
