#pragma once

#include "server.hpp"

// Which partitions of audited tables were empty when they were dropped. An event trigger runs
// either before they are locked or after they are gone.
namespace tupletrail {

// To be called before a command that may drop some.
void watch_dropped_partitions();

// Their oids, since the last call.
List* take_dropped_empty_partitions();

}  // namespace tupletrail
