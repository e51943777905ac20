// The end of every kernel: the node's store expression, and the write of its result.
#pragma once

#include "backends/gpu/lower/writer.h"

namespace linnet::gpu {

// 4 if the output's last axis is whole quads, and else 1.
int widest_store(const Node& node);

// Code that finishes the variable `element`, a float or a float4 as `width` says, and writes it at
// the output's row-major position `at`. `bias` has the output's shape, and is added first.
std::string store_code(Writer& writer, int width, const std::optional<Strided>& bias = {});

// The same in two parts for a float4: code that sets `result`, and a statement that writes a value.
std::string finish_quad_code(Writer& writer, const std::optional<Strided>& bias);
std::string write_quad_code(Writer& writer, std::string_view at, std::string_view value);

// The same for a float4 of which only the first `count` components exist. If `is_whole`, all four
// do, and `at` is a multiple of 4.
std::string store_quad_code(Writer& writer, bool is_whole, const std::optional<Strided>& bias = {});

// A kernel in which each thread computes `width` neighbouring elements of the output.
class ElementKernel {
 public:
  ElementKernel(const Target& target, const Node& node, std::string name, int width = 1);

  Writer& writer() { return writer_; }

  // `text` sets `element` from `at`. The field $value names its type, and $zero is one.
  Dispatch finish(std::string_view text, Fields fields, const Dim& iterations = 0,
                  const std::optional<Strided>& bias = {});

 private:
  Writer writer_;
  int width_;
};

// What most kernels have in a group.
int usual_threads(const Traits& traits);

// For a node that is one dispatch.
Plan plan_of(Dispatch dispatch);

}  // namespace linnet::gpu
