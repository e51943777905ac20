#include "tasks/transcription/transcript_formats.h"

#include <cmath>

#include "base/text_table.h"

namespace linnet {

std::string cue_for(const TranscriptSegment& segment, Subtitles& subtitles) {
  return subtitles.cue(std::llround(segment.start * 1000), std::llround(segment.end * 1000),
                       without_outer_spaces(on_one_line(segment.text)));
}

std::string subtitles_of(const Transcript& transcript, Subtitles::Format format) {
  Subtitles subtitles(format);
  std::string text(subtitles.header());
  for (const TranscriptSegment& segment : transcript.segments) text += cue_for(segment, subtitles);
  return text;
}

}  // namespace linnet
