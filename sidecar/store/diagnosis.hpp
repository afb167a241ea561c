// What `doctor` asks the store. It only reads.
#pragma once

#include "base/finding.hpp"
#include "clients/postgres/schema.hpp"

namespace tupletrail::store {

// `collects` says whether the role has to write. Returns whether the store can be read and is of
// this version.
bool diagnose(postgres::Connection& store, const postgres::Schema& schema, bool collects,
              Findings& findings);

}  // namespace tupletrail::store
