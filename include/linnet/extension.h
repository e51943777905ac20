// LEFX files: differences from a LEF model, which attach and detach while it is in use. See
// docs/lefx.md.
//
// A speech engine, a model and a language model each have the same four functions. Those that
// change something return once the extended model has compiled, and change nothing if they fail.
// They do not wait for other threads: a text, a run or a generation that has begun keeps what it
// began with, and the next one of each stream, session or context follows the change.
#ifndef LINNET_EXTENSION_H
#define LINNET_EXTENSION_H

#include "linnet/base.h"
#include "linnet/language.h"
#include "linnet/model.h"
#include "linnet/speech.h"

#ifdef __cplusplus
extern "C" {
#endif

// ---- Files

// Immutable, so it may be attached to several models.
typedef struct linnet_extension linnet_extension;

// These check every byte, and run no code.
LINNET_API linnet_status linnet_extension_load(const char* path, linnet_extension** extension);
LINNET_API linnet_status linnet_extension_load_memory(const void* data, size_t bytes,
                                                      linnet_extension** extension);

// It stays attached wherever it is.
LINNET_API linnet_status linnet_extension_destroy(linnet_extension* extension);

typedef enum linnet_extension_kind LINNET_INT_ENUM {
  LINNET_EXTENSION_SPEAKER = 0,
  LINNET_EXTENSION_LANGUAGE = 1,
  LINNET_EXTENSION_EFFECT = 2,
  LINNET_EXTENSION_ADAPTER = 3
} linnet_extension_kind;

// Its text is valid while the handle that gave it is.
typedef struct linnet_extension_info {
  size_t struct_size;
  const char* name;
  const char* version;
  const char* base_name;  // these three are "" if it suits every voice
  const char* base_version;
  const char* base_hash;
  const char* manifest;  // all that it says of itself, such as its profile, as JSON
  double blend;          // its own; in a list, the one in force
  linnet_extension_kind kind;
  int32_t is_dependency;  // in a list: whether it is there only because another needs it
} linnet_extension_info;

#define LINNET_EXTENSION_INFO_INIT                                       \
  {sizeof(linnet_extension_info), NULL, NULL, NULL, NULL, NULL, NULL, 0, \
   LINNET_EXTENSION_SPEAKER,      0}

LINNET_API linnet_status linnet_extension_get_info(const linnet_extension* extension,
                                                   linnet_extension_info* info);

// The bytes that it carries for a plug-in, valid while the handle is.
LINNET_API linnet_status linnet_extension_get_plugin_data(const linnet_extension* extension,
                                                          const char* plugin, const void** data,
                                                          size_t* bytes);

// ---- What is attached, at one moment. Each comes after those that it depends on.

typedef struct linnet_extension_list linnet_extension_list;

LINNET_API linnet_status linnet_extension_list_get_count(const linnet_extension_list* list,
                                                         size_t* count);
LINNET_API linnet_status linnet_extension_list_get_info(const linnet_extension_list* list,
                                                        size_t index, linnet_extension_info* info);
LINNET_API linnet_status linnet_extension_list_destroy(linnet_extension_list* list);

// ---- Attaching

#define LINNET_EXTENSION_DEFAULT (-1.0)

typedef struct linnet_attach_options {
  size_t struct_size;
  double blend;  // from 0, which turns it off, to 2; or LINNET_EXTENSION_DEFAULT for its own
  // For an engine: paths of libraries that follow linnet/plugin.h. They are loaded, and so run.
  const char* const* plugins;
  size_t plugin_count;
} linnet_attach_options;

#define LINNET_ATTACH_OPTIONS_INIT \
  {sizeof(linnet_attach_options), LINNET_EXTENSION_DEFAULT, NULL, 0}

// A dependency is one that is attached already, or else a file in the extension's folder.
LINNET_API linnet_status linnet_engine_attach(linnet_engine* engine,
                                              const linnet_extension* extension,
                                              const linnet_attach_options* options);
// Dependencies that only it needed go with it. It is an error if another depends on it.
LINNET_API linnet_status linnet_engine_detach(linnet_engine* engine, const char* name);
LINNET_API linnet_status linnet_engine_set_blend(linnet_engine* engine, const char* name,
                                                 double blend);
LINNET_API linnet_status linnet_engine_list_extensions(const linnet_engine* engine,
                                                       linnet_extension_list** list);

// An extension must leave a model's inputs and outputs as they are.
LINNET_API linnet_status linnet_model_attach(linnet_model* model, const linnet_extension* extension,
                                             const linnet_attach_options* options);
LINNET_API linnet_status linnet_model_detach(linnet_model* model, const char* name);
LINNET_API linnet_status linnet_model_set_blend(linnet_model* model, const char* name,
                                                double blend);
LINNET_API linnet_status linnet_model_list_extensions(const linnet_model* model,
                                                      linnet_extension_list** list);

// After a change, a context reads its next prompt afresh.
LINNET_API linnet_status linnet_language_model_attach(linnet_language_model* model,
                                                      const linnet_extension* extension,
                                                      const linnet_attach_options* options);
LINNET_API linnet_status linnet_language_model_detach(linnet_language_model* model,
                                                      const char* name);
LINNET_API linnet_status linnet_language_model_set_blend(linnet_language_model* model,
                                                         const char* name, double blend);
LINNET_API linnet_status linnet_language_model_list_extensions(const linnet_language_model* model,
                                                               linnet_extension_list** list);

#ifdef __cplusplus
}
#endif

#endif  // LINNET_EXTENSION_H
