// A target gives bytes to one parser, and uses whatever that accepts.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "base/error.h"

namespace linnet::fuzz {

using Target = void (*)(std::string_view bytes);

const std::map<std::string, Target, std::less<>>& targets();

// Each file in targets/ has one.
struct Registration {
  Registration(const char* name, Target target);
};

// With no log, and with little memory for tensors. False if the bytes were refused with an Error.
// Any other exception is a fault, and comes out.
bool accepts(Target target, std::string_view bytes);

// For a step whose refusal leaves the later ones worth trying.
template <typename Step>
bool attempt(const Step& step) {
  try {
    step();
    return true;
  } catch (const Error&) {
    return false;
  }
}

// Breaking a promise of the product's is a fault.
void require(bool holds, const char* promise);

}  // namespace linnet::fuzz
