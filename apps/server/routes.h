#pragma once

#include <set>
#include <string>

namespace linnet::server {

// Such as "GET /health". A final * stands for anything.
std::set<std::string> route_names();

}  // namespace linnet::server
