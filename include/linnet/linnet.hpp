// The whole of Linnet's C++ API: header-only C++17 over linnet.h, whose comments apply here too.
#ifndef LINNET_LINNET_HPP
#define LINNET_LINNET_HPP

#include "linnet/cpp/audio.hpp"
#include "linnet/cpp/base.hpp"
#include "linnet/cpp/device_tensor.hpp"
#include "linnet/cpp/embedding.hpp"
#include "linnet/cpp/extension.hpp"
#include "linnet/cpp/graph.hpp"
#include "linnet/cpp/image.hpp"
#include "linnet/cpp/language.hpp"
#include "linnet/cpp/lef.hpp"
#include "linnet/cpp/model.hpp"
#include "linnet/cpp/packing.hpp"
#include "linnet/cpp/page.hpp"
#include "linnet/cpp/phonemizer.hpp"
#include "linnet/cpp/profiler.hpp"
#include "linnet/cpp/scheduler.hpp"
#include "linnet/cpp/sequence.hpp"
#include "linnet/cpp/speech.hpp"
#include "linnet/cpp/tensor.hpp"
#include "linnet/cpp/transcription.hpp"
#include "linnet/cpp/vision.hpp"
#include "linnet/cpp/vocoder.hpp"

#endif  // LINNET_LINNET_HPP
