// ScratchFolder needs this, which Debian's MinGW lacks.
#include <direct.h>
#include <io.h>

inline char* mkdtemp(char* name) {
  return _mktemp(name) != nullptr && _mkdir(name) == 0 ? name : nullptr;
}
