// The archive's files of erasures, by which it verifies alone and tells a new store of them.
#pragma once

#include <vector>

#include "collect/archive/catalog.hpp"
#include "store/erasure/orders.hpp"

namespace tupletrail::archive {

// Whether the archive lacks an erasure, or something that the store has learnt about one.
bool lacks_erasures(postgres::Connection& store);
void archive_erasures(postgres::Connection& store, Archive& archive);

// Each once, with all that its files say. Damaged files are left out.
std::vector<store::StoredErasure> read_erasures(Archive& archive);

}  // namespace tupletrail::archive
