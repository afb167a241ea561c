// Keeps the search index equal to the store.
#pragma once

#include <memory>

#include "config/search.hpp"
#include "store/duty.hpp"

namespace tupletrail::search {

std::unique_ptr<store::Duty> make_indexer(const SearchConfig& config);

// Has the elected collector fill a new index. Readers use the old one until that has caught up.
void request_rebuild(postgres::Connection& connection);

}  // namespace tupletrail::search
