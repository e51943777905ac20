// The whole of Linnet's C API. base.h states the conventions that all of it follows.
#ifndef LINNET_LINNET_H
#define LINNET_LINNET_H

#include "linnet/audio.h"
#include "linnet/base.h"
#include "linnet/device_tensor.h"
#include "linnet/embedding.h"
#include "linnet/extension.h"
#include "linnet/graph.h"
#include "linnet/image.h"
#include "linnet/interrupt.h"
#include "linnet/language.h"
#include "linnet/lef.h"
#include "linnet/metadata.h"
#include "linnet/model.h"
#include "linnet/npu.h"
#include "linnet/packing.h"
#include "linnet/page.h"
#include "linnet/phonemizer.h"
#include "linnet/plugin.h"
#include "linnet/profiler.h"
#include "linnet/scheduler.h"
#include "linnet/sequence.h"
#include "linnet/song.h"
#include "linnet/speech.h"
#include "linnet/tensor.h"
#include "linnet/transcription.h"
#include "linnet/vision.h"
#include "linnet/vocoder.h"

#endif  // LINNET_LINNET_H
