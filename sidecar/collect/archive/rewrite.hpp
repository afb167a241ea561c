// Applies erasures to the archive: writes each file anew that has their values, and deletes the
// old.
#pragma once

#include <string>

#include "collect/archive/catalog.hpp"

namespace tupletrail::archive {

bool has_erasures_due(postgres::Connection& store);

// Reads the archive once for all that are due.
void apply_erasures(postgres::Connection& store, Archive& archive);

// For when someone has removed by hand what could not be deleted.
void forget_obstacles(postgres::Connection& store, const std::string& erasure_id);

}  // namespace tupletrail::archive
