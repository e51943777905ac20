#include "server/offered_extensions.h"

namespace linnet::server {

std::vector<lefx::Request> OfferedExtensions::take_for(const lefx::Attachments& none,
                                                       bool is_voice) {
  std::vector<lefx::Request> fitting;
  for (const lefx::Request& request : requests_) {
    const lefx::Extension& extension = *request.extension;
    if (!none.suits(extension) || (!is_voice && !extension.manifest().base)) continue;
    fitting.push_back(request);
    taken_.insert(&extension);
  }
  return fitting;
}

void OfferedExtensions::check_all_taken() const {
  for (const lefx::Request& request : requests_) {
    if (taken_.contains(request.extension.get())) continue;
    const std::optional<lefx::BaseModel>& base = request.extension->manifest().base;
    fail(ErrorCode::kInvalidArgument, "{} was made for {}, which no --voice or --model names",
         request.extension->file(), base ? "the base " + base->describe() : "a voice");
  }
}

}  // namespace linnet::server
