// Calls from WebAssembly to the JavaScript that hosts it, for what only that can reach: WebGPU and
// WebNN. bindings/js/src/engine/services.ts is the other side. Other systems define none of it.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <variant>

namespace linnet::script {

// A number, a string, or a Uint8Array over this memory, which JavaScript may also write to.
using Argument = std::variant<double, std::string_view, std::span<const std::byte>>;

struct Answer {
  double number = 0;
  std::string text;
};

// Calls service.method(arguments), and waits if that gives a promise. A failure is thrown as an
// Error. Only the thread that JavaScript called may do this.
Answer call(const char* service, const char* method,
            std::initializer_list<Argument> arguments = {});

// The same for a method that only frees something, and so neither waits nor fails.
void release(const char* service, const char* method, double handle) noexcept;

}  // namespace linnet::script
