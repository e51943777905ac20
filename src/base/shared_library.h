#pragma once

#include <initializer_list>
#include <string>

namespace linnet {

// A system library opened on first use and never closed. Linking the ones that few runs need would
// slow every start of the program and add to its memory.
class SharedLibrary {
 public:
  // Opens the first of `names` that exists, passing over those in another system's style.
  // `package` is what to install if none does.
  SharedLibrary(std::initializer_list<const char*> names, std::string package);

  template <typename Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(address_of(name));
  }

 private:
  void* address_of(const char* name) const;

  void* handle_ = nullptr;
  std::string package_;
};

}  // namespace linnet
