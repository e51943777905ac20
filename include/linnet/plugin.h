// What a plug-in implements: a shared library that processes speech for an extension. It needs only
// this header, and does not link Linnet. See docs/lefx.md.
#ifndef LINNET_PLUGIN_H
#define LINNET_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define LINNET_PLUGIN_EXPORT __attribute__((visibility("default")))
#else
#define LINNET_PLUGIN_EXPORT
#endif

#ifdef __cplusplus
extern "C" {
#endif

// Another layout of linnet_plugin would have another number, and this one would still load.
#define LINNET_PLUGIN_ABI 1

// Each text gets a state of its own, which one thread uses at a time. Threads may use several
// states at once. No function may throw or longjmp.
typedef struct linnet_plugin {
  uint32_t abi;      // LINNET_PLUGIN_ABI
  const char* name;  // by which extensions ask for it

  // `data` is the extension's, so check it. It has no alignment, and is valid until destroy().
  // Returning null refuses it.
  void* (*create)(const void* data, size_t bytes, int32_t sample_rate);

  // Changes the next `count` mono samples in place. How they are divided among calls should change
  // nothing. Returns 0, or a code of its own that fails the text.
  int32_t (*process)(void* state, float* samples, size_t count);

  // How many samples it goes on sounding for once its input is silent. Null for none.
  size_t (*tail)(void* state);

  void (*destroy)(void* state);
} linnet_plugin;

// The one function that the library exports. What it returns must stay valid.
LINNET_PLUGIN_EXPORT const linnet_plugin* linnet_plugin_entry(void);

#ifdef __cplusplus
}
#endif

#endif  // LINNET_PLUGIN_H
