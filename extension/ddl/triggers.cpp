// Puts capture triggers on tables and takes them off. The SQL commands would not do: they fire
// event triggers, reset ENABLE ALWAYS, and fail while the table has trigger events pending.

#include "capture/trigger_kind.hpp"

namespace tupletrail {
namespace {

struct TriggerKind {
  const char* suffix;
  const char* moment;
  const char* condition;
  bool is_for_rows;  // the server clones those to partitions, and they carry the settings
};

constexpr std::array<TriggerKind, 5> kTriggerKinds = {{
    {"insert", "AFTER INSERT", "WHEN (audit.capture(NEW.tableoid, NULL, NEW.ctid))", true},
    {"update", "AFTER UPDATE", "WHEN (audit.capture(OLD.tableoid, OLD.ctid, NEW.ctid))", true},
    {"delete", "AFTER DELETE", "WHEN (audit.capture(OLD.tableoid, OLD.ctid, NULL))", true},
    {"truncate", "BEFORE TRUNCATE", "", false},
    {"truncated", "AFTER TRUNCATE", "WHEN (audit_internal.capture_truncates())", false},
}};

// The id keeps names apart when one audited table is attached to another.
char* trigger_name(int64 table_id, const TriggerKind& kind) {
  return psprintf("tupletrail_" INT64_FORMAT "_%s", table_id, kind.suffix);
}

// The table and its partitions. Inheritance children are audited as tables of their own.
List* members_of(Oid table, LOCKMODE lock) {
  if (lock != NoLock) LockRelationOid(table, lock);
  if (get_rel_relkind(table) != RELKIND_PARTITIONED_TABLE) return lappend_oid(NIL, table);
  return find_all_inheritors(table, lock, nullptr);
}

void create_trigger(Oid table, int64 table_id, const TriggerKind& kind, const char* settings) {
  const char* command =
      psprintf("CREATE TRIGGER %s %s ON %s FOR EACH %s %s EXECUTE FUNCTION %s.capture_trigger()",
               trigger_name(table_id, kind), kind.moment, qualified_name(table),
               kind.is_for_rows ? "ROW" : "STATEMENT", kind.condition, kInternalSchema);
  auto* statement = castNode(CreateTrigStmt,
                             linitial_node(RawStmt, raw_parser(command, RAW_PARSE_DEFAULT))->stmt);
  if (kind.is_for_rows) statement->args = lappend(NIL, makeString(pstrdup(settings)));
  CreateTriggerFiringOn(statement, command, table, InvalidOid, InvalidOid, InvalidOid,
                        capture_trigger_function(), InvalidOid, nullptr, false, false,
                        TRIGGER_FIRES_ALWAYS);
  CommandCounterIncrement();
}

// Calls change(catalog row) for each of tupletrail's triggers on the table, and stores the row that
// it returns, if any.
template <typename Change>
void change_triggers(Oid table, Change change) {
  const Oid function = capture_trigger_function();
  Relation catalog = table_open(TriggerRelationId, RowExclusiveLock);
  ScanKeyData key;
  ScanKeyInit(&key, Anum_pg_trigger_tgrelid, BTEqualStrategyNumber, F_OIDEQ,
              ObjectIdGetDatum(table));
  SysScanDesc scan = systable_beginscan(catalog, TriggerRelidNameIndexId, true, nullptr, 1, &key);
  while (HeapTuple tuple = systable_getnext(scan)) {
    if (reinterpret_cast<Form_pg_trigger>(GETSTRUCT(tuple))->tgfoid != function) continue;
    HeapTuple changed = change(tuple, RelationGetDescr(catalog));
    if (changed == nullptr) continue;
    CatalogTupleUpdate(catalog, &tuple->t_self, changed);
    CacheInvalidateRelcacheByRelid(table);
  }
  systable_endscan(scan);
  table_close(catalog, RowExclusiveLock);
  CommandCounterIncrement();
}

HeapTuple with_column(HeapTuple tuple, TupleDesc columns, int column, Datum value) {
  bool is_null = false;
  return heap_modify_tuple_by_cols(tuple, columns, 1, &column, &value, &is_null);
}

const FormData_pg_trigger& row_of(HeapTuple tuple) {
  return *reinterpret_cast<Form_pg_trigger>(GETSTRUCT(tuple));
}

template <typename Visitor>
void for_each_member(Oid table, LOCKMODE lock, Visitor visit) {
  List* members = members_of(table, lock);
  for (int at = 0; at < list_length(members); ++at) visit(list_nth_oid(members, at));
}

List* trigger_oids_of(Oid table) {
  List* oids = NIL;
  for_each_member(table, AccessExclusiveLock, [&](Oid member) {
    change_triggers(member, [&](HeapTuple tuple, TupleDesc /*columns*/) -> HeapTuple {
      oids = lappend_oid(oids, row_of(tuple).oid);
      return nullptr;
    });
  });
  return oids;
}

// The server keeps a lock on each trigger that it has dropped, which would be five for each table
// of a schema. The lock on the table is enough to keep others away from them.
void release_locks_on_dropped(List* triggers) {
  for (int at = 0; at < list_length(triggers); ++at) {
    const ObjectAddress address{TriggerRelationId, list_nth_oid(triggers, at), 0};
    ReleaseDeletionLock(&address);
  }
}

}  // namespace
}  // namespace tupletrail

using namespace tupletrail;

TUPLETRAIL_SQL_FUNCTION(tupletrail_lock_out_writers) {
  members_of(PG_GETARG_OID(0), ShareRowExclusiveLock);
  PG_RETURN_VOID();
}

// With no settings, the table is a partition, and gets only the triggers that are not cloned.
TUPLETRAIL_SQL_FUNCTION(tupletrail_add_triggers) {
  const Oid table = PG_GETARG_OID(0);
  const int64 table_id = PG_GETARG_INT64(1);
  const char* settings = PG_ARGISNULL(2) ? nullptr : text_to_cstring(PG_GETARG_TEXT_PP(2));
  for_each_member(table, ShareRowExclusiveLock, [&](Oid member) {
    for (const TriggerKind& kind : kTriggerKinds) {
      const bool is_needed = !kind.is_for_rows || (member == table && settings != nullptr);
      if (is_needed && !OidIsValid(get_trigger_oid(member, trigger_name(table_id, kind), true))) {
        create_trigger(member, table_id, kind, settings);
      }
    }
  });
  PG_RETURN_VOID();
}

// Clones are left to go with the trigger that they came from.
TUPLETRAIL_SQL_FUNCTION(tupletrail_remove_triggers) {
  const char* prefix = psprintf("tupletrail_" INT64_FORMAT "_", PG_GETARG_INT64(1));
  const Oid function = capture_trigger_function();
  List* before = trigger_oids_of(PG_GETARG_OID(0));
  for_each_member(PG_GETARG_OID(0), AccessExclusiveLock, [&](Oid member) {
    ObjectAddresses* doomed = new_object_addresses();
    Relation table = table_open(member, NoLock);
    for (const Trigger& trigger : triggers_of(table)) {
      const std::string_view name = trigger.tgname;
      // A superuser may have renamed one of ours, or put another function under its name.
      const bool is_renamed = trigger.tgfoid == function && !name.starts_with("tupletrail_");
      if (trigger.tgisclone || !(name.starts_with(prefix) || is_renamed)) continue;
      const ObjectAddress address{TriggerRelationId, trigger.tgoid, 0};
      add_exact_object_address(&address, doomed);
    }
    table_close(table, NoLock);
    performMultipleDeletions(doomed, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
    CommandCounterIncrement();
  });
  release_locks_on_dropped(list_difference_oid(before, trigger_oids_of(PG_GETARG_OID(0))));
  PG_RETURN_VOID();
}

TUPLETRAIL_SQL_FUNCTION(tupletrail_store_settings) {
  // In pg_trigger, each argument ends with a zero byte.
  const char* settings = text_to_cstring(PG_GETARG_TEXT_PP(1));
  const Datum arguments = PointerGetDatum(text_of({settings, std::strlen(settings) + 1}));
  for_each_member(PG_GETARG_OID(0), ShareRowExclusiveLock, [&](Oid member) {
    change_triggers(member, [&](HeapTuple tuple, TupleDesc columns) -> HeapTuple {
      if (row_of(tuple).tgnargs != 1) return nullptr;
      return with_column(tuple, columns, Anum_pg_trigger_tgargs, arguments);
    });
  });
  PG_RETURN_VOID();
}

// ENABLE TRIGGER leaves a trigger that session_replication_role can switch off. Only the partitions
// that have one are locked: a parallel restore is enabling the others' at the same time.
TUPLETRAIL_SQL_FUNCTION(tupletrail_arm_triggers) {
  const auto is_unarmed = [](HeapTuple tuple) {
    return row_of(tuple).tgenabled == TRIGGER_FIRES_ON_ORIGIN;
  };
  for_each_member(PG_GETARG_OID(0), NoLock, [&](Oid member) {
    bool has_unarmed = false;
    change_triggers(member, [&](HeapTuple tuple, TupleDesc /*columns*/) -> HeapTuple {
      has_unarmed |= is_unarmed(tuple);
      return nullptr;
    });
    if (!has_unarmed) return;
    LockRelationOid(member, ShareRowExclusiveLock);
    change_triggers(member, [&](HeapTuple tuple, TupleDesc columns) -> HeapTuple {
      if (!is_unarmed(tuple)) return nullptr;
      return with_column(tuple, columns, Anum_pg_trigger_tgenabled,
                         CharGetDatum(TRIGGER_FIRES_ALWAYS));
    });
  });
  PG_RETURN_VOID();
}
