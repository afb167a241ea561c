#pragma once

#include "server.hpp"

namespace tupletrail {

// One for each trigger and statement.
struct CallSite {
  int64 events;
};

// Records a changed row. Returns the value of the trigger's WHEN clause.
bool capture_change(CallSite& site, Oid relid, NullableDatum old_ctid, NullableDatum new_ctid);

// Grows with each statement of this session that records a row.
uint64 recording_statements();

}  // namespace tupletrail
