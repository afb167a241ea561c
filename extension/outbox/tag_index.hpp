#pragma once

#include "outbox/indexes.hpp"

namespace tupletrail {

// Whether it is the index that audit_internal.open_segment makes for tags.
bool is_tag_index(Relation index);

// Does not open the index unless an event has tags. Allocates in the current memory context.
void insert_tags(Oid index, const StoredEvents& stored);

}  // namespace tupletrail
