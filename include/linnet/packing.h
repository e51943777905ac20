// Makes LEF files, as `linnet pack` does. base.h states the conventions.
#ifndef LINNET_PACKING_H
#define LINNET_PACKING_H

#include "linnet/base.h"
#include "linnet/model.h"

#ifdef __cplusplus
extern "C" {
#endif

// Null and zero mean that the flag of `linnet pack` is left out.
typedef struct linnet_pack_options {
  size_t struct_size;
  const linnet_model_options* model;  // for the runs that measure the error
  const char* weights;                // "f32", "f16", "bf16", "int8", "int4" or "mixed"
  const char* samples;                // a folder
  const char* calibration;            // a folder, as for --calibrate
  const char* name;
  const char* version;
  const char* author;
  const char* description;
  const char* license;
  double prune;      // from 0 to less than 1
  double max_error;  // at most one of these two, and only for "mixed"
  uint64_t max_bytes;
  bool compress;
  bool skip_measuring;
} linnet_pack_options;

#define LINNET_PACK_OPTIONS_INIT \
  {sizeof(linnet_pack_options),  \
   NULL,                         \
   NULL,                         \
   NULL,                         \
   NULL,                         \
   NULL,                         \
   NULL,                         \
   NULL,                         \
   NULL,                         \
   NULL,                         \
   0,                            \
   0,                            \
   0,                            \
   false,                        \
   false}

typedef struct linnet_pack_report {
  size_t struct_size;
  uint64_t source_bytes;
  uint64_t bytes;
  // Of the file against its source: a log-mel distance in dB for a voice, a KL divergence for a
  // model that gives logits, and else a relative error. NaN if it was not measured.
  double error;
} linnet_pack_report;

#define LINNET_PACK_REPORT_INIT {sizeof(linnet_pack_report), 0, 0, 0}

// `name` is any model or voice that a command takes. The file at `path` appears whole or not at
// all. Threads may pack at the same time.
LINNET_API linnet_status linnet_pack(const char* name, const char* path,
                                     const linnet_pack_options* options,
                                     linnet_pack_report* report);

#ifdef __cplusplus
}
#endif

#endif  // LINNET_PACKING_H
