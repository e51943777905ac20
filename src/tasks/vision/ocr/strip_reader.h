#pragma once

#include "tasks/vision/line_reader.h"
#include "tasks/vision/ocr/page.h"

namespace linnet::vision {

// Its letters, with their places in the picture. There may be none.
Cell read_strip(const LineReader& reader, Runner& runner, const image::Image& picture,
                const Strip& strip);

}  // namespace linnet::vision
