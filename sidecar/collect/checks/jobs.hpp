#pragma once

#include <memory>
#include <vector>

#include "clients/webhook/webhook.hpp"
#include "collect/checks/run.hpp"
#include "store/job.hpp"

namespace tupletrail::checks {

// Adds one even if there are no checks, to retire those that the store still lists.
void add_jobs(const Checks& checks, const Store& store,
              const std::optional<webhook::Config>& notify, store::Jobs& jobs);

}  // namespace tupletrail::checks
