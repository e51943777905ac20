#pragma once

#include "hub/cache.h"
#include "hub/client.h"
#include "hub/settings.h"

namespace linnet {

// Puts `file` into its commit's snapshot, checked against its size and hash. Takes turns with other
// processes, huggingface_hub's included, and carries on from what an earlier attempt left.
void download(HubClient& client, const RemoteFile& file, const RepositoryCache& cache,
              const HubSettings& settings);

}  // namespace linnet
