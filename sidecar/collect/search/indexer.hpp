// Keeps the search index equal to the store.
#pragma once

#include <memory>

#include "cli/config.hpp"
#include "store/job.hpp"

namespace tupletrail::search {

std::unique_ptr<store::Duty> make_indexer(const SearchConfig& config);

// Has the elected collector fill a new index. Readers use the old one until that has caught up.
int run_rebuild(const Config& config);

}  // namespace tupletrail::search
