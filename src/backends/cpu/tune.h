#pragma once
#include <cstdlib>
#define TUNE(name, d)                                              \
  ([] {                                                            \
    static const long v = getenv(name) ? atol(getenv(name)) : (d); \
    return (int64_t)v;                                             \
  }())
