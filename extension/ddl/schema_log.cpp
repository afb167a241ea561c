#include "server.hpp"

// A table's latest entry in audit_internal.schema_log, whatever the transaction's snapshot. A query
// would take predicate locks, and SERIALIZABLE migrations of different tables would then conflict.
TUPLETRAIL_SQL_FUNCTION(tupletrail_latest_entry) {
  const Oid schema = get_namespace_oid(tupletrail::kInternalSchema, false);
  Relation log = table_open(get_relname_relid("schema_log", schema), AccessShareLock);
  Relation by_table =
      index_open(get_relname_relid("schema_log_table_id_seq_idx", schema), AccessShareLock);
  ScanKeyData key;
  ScanKeyInit(&key, by_table->rd_index->indkey.values[0], BTEqualStrategyNumber, F_INT8EQ,
              PG_GETARG_DATUM(0));
  SysScanDesc scan = systable_beginscan_ordered(log, by_table, SnapshotSelf, 1, &key);
  HeapTuple tuple = systable_getnext_ordered(scan, BackwardScanDirection);
  fcinfo->isnull = tuple == nullptr;
  const Datum entry = fcinfo->isnull ? 0 : heap_copy_tuple_as_datum(tuple, RelationGetDescr(log));
  systable_endscan_ordered(scan);
  index_close(by_table, AccessShareLock);
  table_close(log, AccessShareLock);
  return entry;
}
