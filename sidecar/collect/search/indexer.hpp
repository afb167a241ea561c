// Keeps the search index equal to the store.
#pragma once

#include <memory>

#include "collect/search/config.hpp"
#include "store/job.hpp"

namespace tupletrail::search {

std::unique_ptr<store::Job> make_indexer(const SearchConfig& config);

// Has the elected collector fill a new index. Readers use the old one until that has caught up.
void request_rebuild(postgres::Connection& store);

}  // namespace tupletrail::search
