// Classifying pictures, finding objects, and CTC. base.h states the conventions, and docs/vision.md
// and docs/ctc.md the models.
//
// Each loader takes what the command line would: a path, or "owner/name" on the hub, which is
// downloaded unless it is cached. Threads may use what it gives at the same time. To be able to
// cancel a call, make it in a task.
#ifndef LINNET_VISION_H
#define LINNET_VISION_H

#include "linnet/base.h"
#include "linnet/image.h"
#include "linnet/model.h"
#include "linnet/scheduler.h"

#ifdef __cplusplus
extern "C" {
#endif

// ---- Results

// Classes or objects, the likeliest first; or the one text that a CTC model has read.
typedef struct linnet_findings linnet_findings;

typedef struct linnet_finding {
  size_t struct_size;
  int64_t id;         // of the class; 0 for a text
  const char* label;  // the class's name, or the text; valid as long as the findings are
  double score;
  linnet_box box;  // from a detector
} linnet_finding;

#define LINNET_FINDING_INIT {sizeof(linnet_finding), 0, NULL, 0, {0, 0, 0, 0}}

LINNET_API linnet_status linnet_findings_count(const linnet_findings* findings, size_t* count);
LINNET_API linnet_status linnet_findings_get(const linnet_findings* findings, size_t index,
                                             linnet_finding* finding);
// Gives a copy of the picture with labelled boxes.
LINNET_API linnet_status linnet_findings_draw(const linnet_findings* findings,
                                              const linnet_image* image, linnet_image** drawn);
LINNET_API linnet_status linnet_findings_destroy(linnet_findings* findings);

// ---- Classifiers

typedef struct linnet_classifier linnet_classifier;

typedef struct linnet_classifier_options {
  size_t struct_size;
  const linnet_model_options* model;  // the device, threads and allocator; null for the defaults
  const linnet_image_options* image;  // null for the model's own ways
  const char* labels;                 // a file, "imagenet" or "coco"; null for the model's own
  const char* scoring;                // "softmax", "sigmoid" or "none"; null to choose
} linnet_classifier_options;

#define LINNET_CLASSIFIER_OPTIONS_INIT {sizeof(linnet_classifier_options), NULL, NULL, NULL, NULL}

LINNET_API linnet_status linnet_classifier_load(const char* name,
                                                const linnet_classifier_options* options,
                                                linnet_classifier** classifier);
LINNET_API linnet_status linnet_classifier_destroy(linnet_classifier* classifier);

typedef struct linnet_classification_options {
  size_t struct_size;
  linnet_priority priority;
  int32_t count;  // of the classes to give, at most
} linnet_classification_options;

#define LINNET_CLASSIFICATION_OPTIONS_INIT \
  {sizeof(linnet_classification_options), LINNET_PRIORITY_NORMAL, 5}

LINNET_API linnet_status linnet_classifier_run(const linnet_classifier* classifier,
                                               const linnet_image* image,
                                               const linnet_classification_options* options,
                                               linnet_findings** findings);

// ---- Detectors

typedef struct linnet_detector linnet_detector;

typedef struct linnet_detector_options {
  size_t struct_size;
  const linnet_model_options* model;  // these three as for a classifier
  const linnet_image_options* image;
  const char* labels;
  const char* head;   // the form of the outputs, such as "yolov5"; null to go by their shapes
  const char* boxes;  // these two name outputs; null to find them
  const char* scores;
  double anchor_scale;  // 0 for the usual one
} linnet_detector_options;

#define LINNET_DETECTOR_OPTIONS_INIT \
  {sizeof(linnet_detector_options), NULL, NULL, NULL, NULL, NULL, NULL, 0}

LINNET_API linnet_status linnet_detector_load(const char* name,
                                              const linnet_detector_options* options,
                                              linnet_detector** detector);
LINNET_API linnet_status linnet_detector_destroy(linnet_detector* detector);

typedef struct linnet_detection_options {
  size_t struct_size;
  linnet_priority priority;
  int32_t count;     // of the boxes to give, at most; up to 10,000
  double threshold;  // these two go from 0 to 1, or are negative for the head's usual ones
  double overlap;    // beyond which a better box of its class suppresses one
} linnet_detection_options;

#define LINNET_DETECTION_OPTIONS_INIT \
  {sizeof(linnet_detection_options), LINNET_PRIORITY_NORMAL, 100, -1, -1}

LINNET_API linnet_status linnet_detector_run(const linnet_detector* detector,
                                             const linnet_image* image,
                                             const linnet_detection_options* options,
                                             linnet_findings** findings);

// ---- CTC

// It reads either pictures of one line of text, or speech.
typedef struct linnet_ctc_reader linnet_ctc_reader;

typedef struct linnet_ctc_reader_options {
  size_t struct_size;
  const linnet_model_options* model;  // these two as for a classifier
  const linnet_image_options* image;
  const char* alphabet;  // a file; null for the model's own
} linnet_ctc_reader_options;

#define LINNET_CTC_READER_OPTIONS_INIT {sizeof(linnet_ctc_reader_options), NULL, NULL, NULL}

LINNET_API linnet_status linnet_ctc_reader_load(const char* name,
                                                const linnet_ctc_reader_options* options,
                                                linnet_ctc_reader** reader);
LINNET_API linnet_status linnet_ctc_reader_destroy(linnet_ctc_reader* reader);

typedef struct linnet_ctc_options {
  size_t struct_size;
  linnet_priority priority;
  int32_t beam_width;  // 1 is greedy; up to 1,024
} linnet_ctc_options;

#define LINNET_CTC_OPTIONS_INIT {sizeof(linnet_ctc_options), LINNET_PRIORITY_NORMAL, 1}

LINNET_API linnet_status linnet_ctc_reader_read_image(const linnet_ctc_reader* reader,
                                                      const linnet_image* image,
                                                      const linnet_ctc_options* options,
                                                      linnet_findings** findings);

// The samples are mono, from -1 to 1, at any rate.
LINNET_API linnet_status linnet_ctc_reader_read_sound(const linnet_ctc_reader* reader,
                                                      const float* samples, size_t count,
                                                      int32_t sample_rate,
                                                      const linnet_ctc_options* options,
                                                      linnet_findings** findings);

#ifdef __cplusplus
}
#endif

#endif  // LINNET_VISION_H
