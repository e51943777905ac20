// Parts of a ModelSource::identity().
#pragma once

#include <string>
#include <vector>

namespace linnet {

class MappedFileLog;

// Differs if any part does. Empty if any part is, since that means unknown.
std::string joined_identity(const std::vector<std::string>& parts);

// Stands for the files that have been mapped since `log` was made.
std::string identity_of(const MappedFileLog& log);

}  // namespace linnet
