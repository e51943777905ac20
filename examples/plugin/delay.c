// A plug-in that delays speech. Its data is a float gain, and a uint32_t delay in samples.
#include <linnet/plugin.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST 1000

typedef struct State {
  float gain;
  uint32_t delay;
  uint32_t at;
  float past[LONGEST];
} State;

static void* create(const void* data, size_t bytes, int32_t sample_rate) {
  State* state = bytes == 8 && sample_rate > 0 ? calloc(1, sizeof(State)) : NULL;
  if (state != NULL) memcpy(state, data, bytes);
  return state;
}

static int32_t process(void* user, float* samples, size_t count) {
  State* state = user;
  if (state->delay == 0 || state->delay > LONGEST) return 42;
  for (size_t index = 0; index < count; ++index) {
    const float delayed = state->past[state->at];
    state->past[state->at] = samples[index];
    state->at = (state->at + 1) % state->delay;
    samples[index] = state->gain * delayed;
  }
  return 0;
}

static size_t tail(void* user) { return ((State*)user)->delay; }

const linnet_plugin* linnet_plugin_entry(void) {
  static const linnet_plugin plugin = {LINNET_PLUGIN_ABI, "delay", create, process, tail, free};
  return &plugin;
}
