#pragma once

#include "outbox/row.hpp"

// Stores an event of many megabytes without holding a second copy of it.
namespace tupletrail {

inline constexpr size_t kLargeValuesBytes = size_t{1024} * 1024;

// heap_form_tuple, but it frees large old and new values on the way, and spoils the two arrays.
HeapTuple form_large_tuple(TupleDesc columns, Datum* values, bool* nulls);

// heap_insert, but for leaving values uncompressed where that would take much memory to gain
// little.
void insert_large_tuple(Relation segment, HeapTuple tuple);

}  // namespace tupletrail
