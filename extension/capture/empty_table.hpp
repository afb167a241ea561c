#pragma once

#include "server.hpp"

namespace tupletrail {

// Whether neither the table nor a partition of it has a row, whatever the transaction's snapshot.
// The caller has locked them against writers. A large table counts as having rows, so that no DDL
// waits for a long scan of dead ones.
bool is_empty(Oid relid);

// Whether it is empty, and the events say so too: a crash empties an unlogged table without any.
bool is_empty_as_recorded(Oid relid);

}  // namespace tupletrail
