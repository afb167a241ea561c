#pragma once

#include "server.hpp"

// Whose the dropped partitions were, and which were empty. An event trigger runs either before they
// are locked or after they are gone.
namespace tupletrail {

// Lists of oids. The last two go in pairs: a partition, and its audited ancestor.
struct DroppedPartitions {
  List* empty = NIL;
  List* partitions = NIL;
  List* ancestors = NIL;
};

// To be called before a command that may drop some.
void watch_dropped_partitions();

// Since the last call.
DroppedPartitions take_dropped_partitions();

}  // namespace tupletrail
