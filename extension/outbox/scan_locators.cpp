// audit_internal.scan_locators: a row's events from every segment's index, with one segment locked
// at a time. It reports feature_not_supported for whatever is better left to a query.

#include "outbox/indexes.hpp"
#include "outbox/segment.hpp"

extern "C" {
#include "partitioning/partdesc.h"
#include "utils/rls.h"
}

namespace tupletrail {
namespace {

struct Search {
  std::span<const int64> locators;  // sorted
  std::optional<int64> old_locator;
  Tuplestorestate* found;
};

[[noreturn]] void leave_to_query(Oid relid) {
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("%s can only be read by a query", qualified_name(relid)));
}

std::span<const int64> distinct_numbers(ArrayType* array) {
  Datum* values = nullptr;
  bool* nulls = nullptr;
  int count = 0;
  deconstruct_array(array, INT8OID, sizeof(int64), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE, &values,
                    &nulls, &count);
  auto* const first = allocate<int64>(count);
  int64* last = first;
  for (int at = 0; at < count; ++at) {
    if (!nulls[at]) *last++ = DatumGetInt64(values[at]);
  }
  std::sort(first, last);
  return {first, std::unique(first, last)};
}

template <typename Visitor>
void scan_index(Relation segment, OutboxColumn column, std::span<const int64> locators,
                Visitor visit) {
  Relation index = open_locator_index(segment, column);
  if (index == nullptr) leave_to_query(RelationGetRelid(segment));
  for (const int64 locator : locators) {
    ScanKeyData key;
    ScanKeyInit(&key, static_cast<AttrNumber>(column + 1), BTEqualStrategyNumber, F_INT8EQ,
                Int64GetDatum(locator));
    SysScanDesc scan = systable_beginscan_ordered(segment, index, GetActiveSnapshot(), 1, &key);
    while (HeapTuple tuple = systable_getnext_ordered(scan, ForwardScanDirection)) {
      CHECK_FOR_INTERRUPTS();
      visit(tuple);
    }
    systable_endscan_ordered(scan);
  }
  index_close(index, AccessShareLock);
}

void scan_segment(Relation segment, const Search& search) {
  if (!has_outbox_layout(segment)) leave_to_query(RelationGetRelid(segment));
  scan_index(segment, kRowLocator, search.locators,
             [&](HeapTuple tuple) { tuplestore_puttuple(search.found, tuple); });
  if (!search.old_locator) return;
  scan_index(segment, kOldRowLocator, {&*search.old_locator, 1}, [&](HeapTuple tuple) {
    bool is_null = false;
    const Datum locator = heap_getattr(tuple, kRowLocator + 1, RelationGetDescr(segment), &is_null);
    if (is_null || !std::ranges::binary_search(search.locators, DatumGetInt64(locator))) {
      tuplestore_puttuple(search.found, tuple);
    }
  });
}

// The outbox itself stays locked, so that no segment is dropped before its long values are read.
std::span<const Oid> lock_outbox_and_list_segments() {
  const Oid relid = get_relname_relid("outbox", get_namespace_oid(kPublicSchema, false));
  Relation outbox = table_open(relid, AccessShareLock);
  if (pg_class_aclcheck(relid, GetUserId(), ACL_SELECT) != ACLCHECK_OK ||
      check_enable_rls(relid, InvalidOid, false) == RLS_ENABLED) {
    leave_to_query(relid);
  }
  const PartitionDescData* partitions = RelationGetPartitionDesc(outbox, true);
  const std::span<Oid> segments(allocate<Oid>(partitions->nparts), partitions->nparts);
  std::copy_n(partitions->oids, segments.size(), segments.begin());
  table_close(outbox, NoLock);
  return segments;
}

}  // namespace
}  // namespace tupletrail

TUPLETRAIL_SQL_FUNCTION(tupletrail_scan_locators) {
  using namespace tupletrail;
  const std::span<const Oid> segments = lock_outbox_and_list_segments();
  InitMaterializedSRF(fcinfo, 0);
  Search search{{}, {}, reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo)->setResult};
  if (!PG_ARGISNULL(0)) search.locators = distinct_numbers(PG_GETARG_ARRAYTYPE_P(0));
  if (!PG_ARGISNULL(1)) search.old_locator = PG_GETARG_INT64(1);

  for (const Oid relid : segments) {
    CHECK_FOR_INTERRUPTS();
    // One that was detached concurrently can be gone.
    if (Relation segment = try_table_open(relid, AccessShareLock)) {
      scan_segment(segment, search);
      table_close(segment, AccessShareLock);
    }
  }
  return 0;
}
