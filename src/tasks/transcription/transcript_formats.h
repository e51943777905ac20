#pragma once

#include <string>

#include "base/subtitles.h"
#include "tasks/transcription/transcriber.h"

namespace linnet {

std::string cue_for(const TranscriptSegment& segment, Subtitles& subtitles);

// A whole SRT or WebVTT file.
std::string subtitles_of(const Transcript& transcript, Subtitles::Format format);

}  // namespace linnet
