// Pictures, and how they become a model's input. base.h states the conventions, and docs/images.md
// the formats and the limits.
#ifndef LINNET_IMAGE_H
#define LINNET_IMAGE_H

#include "linnet/base.h"
#include "linnet/tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

// A picture as it is displayed. It never changes. One from a file stays encoded, so that each use
// decodes only what it needs; damage within its pixels is then that use's error.
typedef struct linnet_image linnet_image;

// These two read PNG, JPEG and WebP, whatever the name.
LINNET_API linnet_status linnet_image_load(const char* path, linnet_image** image);
LINNET_API linnet_status linnet_image_decode(const void* data, size_t bytes, linnet_image** image);

// Copies a uint8 tensor of [height, width] or [height, width, channels]: grey, RGB or RGBA.
LINNET_API linnet_status linnet_image_from_tensor(const linnet_tensor* pixels,
                                                  linnet_image** image);

LINNET_API linnet_status linnet_image_destroy(linnet_image* image);

typedef struct linnet_image_info {
  size_t struct_size;
  int32_t width;
  int32_t height;
} linnet_image_info;

#define LINNET_IMAGE_INFO_INIT {sizeof(linnet_image_info), 0, 0}

LINNET_API linnet_status linnet_image_get_info(const linnet_image* image, linnet_image_info* info);

// Gives a new uint8 tensor, [height, width, 3].
LINNET_API linnet_status linnet_image_to_tensor(const linnet_image* image, linnet_tensor** pixels);

// Writes a PNG file, whole or not at all.
LINNET_API linnet_status linnet_image_save(const linnet_image* image, const char* path);

// In displayed pixels, from the top left corner.
typedef struct linnet_box {
  float left;
  float top;
  float right;
  float bottom;
} linnet_box;

// Each takes the place of what the model's files or its task would give, unless it is null or 0.
// The texts are those of the command line's --image-... options.
typedef struct linnet_image_options {
  size_t struct_size;
  int32_t width;  // both or neither
  int32_t height;
  const char* fit;            // such as "crop" or "letterbox"
  double crop_fraction;       // such as 0.875
  const char* filter;         // such as "bicubic"
  const char* normalization;  // such as "imagenet"
  const double* mean;         // these two have three numbers each
  const double* deviation;
  const double* padding;  // one level, from 0 to 255
  const char* layout;     // "nchw" or "nhwc"
  const char* colours;    // "rgb" or "bgr"
} linnet_image_options;

#define LINNET_IMAGE_OPTIONS_INIT \
  {sizeof(linnet_image_options), 0, 0, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL}

// Gives a new float32 tensor for any model, [1, 3, height, width] or [1, height, width, 3]. By
// default the picture is stretched, if a size is given, and its levels go from 0 to 1.
LINNET_API linnet_status linnet_image_prepare(const linnet_image* image,
                                              const linnet_image_options* options,
                                              linnet_tensor** values);

#ifdef __cplusplus
}
#endif

#endif  // LINNET_IMAGE_H
