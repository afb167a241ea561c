#pragma once

#include <memory>
#include <vector>

#include "clients/webhook/webhook.hpp"
#include "collect/archive/config.hpp"
#include "store/config.hpp"
#include "store/job.hpp"

namespace tupletrail::archive {

// One for the events, and one for each folder of logs.
void add_jobs(const ArchiveConfig& config, const StoreConfig& store,
              const std::optional<webhook::Config>& notify, store::Jobs& jobs);

}  // namespace tupletrail::archive
