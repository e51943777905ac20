// The JSON forms that the command line and the C API share. docs/vision.md and docs/extract.md
// describe them.
#pragma once

#include "base/json.h"
#include "tasks/vision/classifier.h"
#include "tasks/vision/receipts/receipt.h"

namespace linnet::vision {

Json score_json(float score);
Json findings_json(std::span<const Finding> findings, bool has_boxes);
Json page_json(const Page& page);
Json receipt_json(const Receipt& receipt);
Json answer_json(const std::string& question, const std::optional<Excerpt>& answer);

}  // namespace linnet::vision
