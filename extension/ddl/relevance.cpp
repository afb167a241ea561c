#include "ddl/relevance.hpp"

#include "capture/trigger_kind.hpp"

extern "C" {
#include "catalog/pg_depend.h"
}

namespace tupletrail {
namespace {

// Columns of pg_event_trigger_dropped_objects(); the first two are those of ..._ddl_commands() too.
enum ReportColumn : int { kClass = 1, kObject = 2, kColumn = 3, kSchema = 8, kIdentity = 10 };

class ReportedObject {
 public:
  explicit ReportedObject(TupleTableSlot* row) : row_(row) {}

  [[nodiscard]] Oid number(ReportColumn column) const { return DatumGetObjectId(value(column)); }

  [[nodiscard]] std::string_view name(ReportColumn column) const {
    return value(column) == 0 ? "" : detoasted_bytes(value(column));
  }

 private:
  [[nodiscard]] Datum value(ReportColumn column) const {
    bool is_null = false;
    const Datum found = slot_getattr(row_, column, &is_null);
    return is_null ? 0 : found;
  }

  TupleTableSlot* row_;
};

// Whether any row of one of the server's reports to event triggers passes the test.
template <typename Test>
bool any_reported(Oid report, Test test) {
  auto* result = makeNode(ReturnSetInfo);
  result->econtext = CreateStandaloneExprContext();
  result->allowedModes = SFRM_Materialize;
  FmgrInfo function;
  fmgr_info(report, &function);
  FunctionCallInfoBaseData call{};
  call.flinfo = &function;
  call.resultinfo = reinterpret_cast<Node*>(result);
  FunctionCallInvoke(&call);

  TupleTableSlot* row = MakeSingleTupleTableSlot(result->setDesc, &TTSOpsMinimalTuple);
  bool found = false;
  while (!found && tuplestore_gettupleslot(result->setResult, true, false, row)) {
    found = test(ReportedObject(row));
  }
  ExecDropSingleTupleTableSlot(row);
  tuplestore_end(result->setResult);
  FreeExprContext(result->econtext, true);
  return found;
}

// SnapshotSelf sees the latest rows in every isolation level, and takes no predicate locks.
template <typename Test>
bool any_row(Oid table, Oid index, std::span<ScanKeyData> keys, Test test) {
  Relation relation = table_open(table, AccessShareLock);
  SysScanDesc scan = systable_beginscan(relation, index, OidIsValid(index), SnapshotSelf,
                                        static_cast<int>(keys.size()), keys.data());
  HeapTuple tuple = systable_getnext(scan);
  while (tuple != nullptr && !test(GETSTRUCT(tuple))) tuple = systable_getnext(scan);
  systable_endscan(scan);
  table_close(relation, AccessShareLock);
  return tuple != nullptr;
}

ScanKeyData equals(AttrNumber column, Datum value, Oid function = F_OIDEQ) {
  ScanKeyData key;
  ScanKeyInit(&key, column, BTEqualStrategyNumber, function, value);
  return key;
}

// Empty if there is none. An audited table and its partitions have the same.
std::string_view first_capture_trigger(Oid relid) {
  std::array keys = {equals(Anum_pg_trigger_tgrelid, ObjectIdGetDatum(relid))};
  std::string_view name;
  any_row(TriggerRelationId, TriggerRelidNameIndexId, keys, [&](const void* row) {
    const auto* trigger = static_cast<const FormData_pg_trigger*>(row);
    if (trigger->tgfoid == capture_trigger_function()) name = pstrdup(NameStr(trigger->tgname));
    return !name.empty();
  });
  return name;
}

bool has_capture_trigger(Oid relid) {
  return !first_capture_trigger(relid).empty();
}

bool has_relevant_children(Oid relid) {
  if (get_rel_relkind(relid) != RELKIND_PARTITIONED_TABLE) return has_subclass(relid);
  List* partitions = find_all_inheritors(relid, NoLock, nullptr);
  for (int at = 0; at < list_length(partitions); ++at) {
    if (has_capture_trigger(list_nth_oid(partitions, at))) return true;
  }
  return false;
}

bool schema_has_rule(Oid schema) {
  const Oid rules = get_relname_relid("schema_rules", get_namespace_oid(kInternalSchema, false));
  std::array keys = {equals(1, CStringGetTextDatum(get_namespace_name(schema)), F_TEXTEQ)};
  return any_row(rules, InvalidOid, keys, [](const void* /*row*/) { return true; });
}

// By anything but its own array type.
bool is_type_used(Oid type) {
  if (!OidIsValid(type)) return false;
  std::array keys = {equals(Anum_pg_depend_refclassid, ObjectIdGetDatum(TypeRelationId)),
                     equals(Anum_pg_depend_refobjid, ObjectIdGetDatum(type))};
  return any_row(DependRelationId, DependReferenceIndexId, keys, [](const void* row) {
    const auto* user = static_cast<const FormData_pg_depend*>(row);
    if (user->deptype != DEPENDENCY_INTERNAL) return true;
    return user->classid == TypeRelationId && is_type_used(user->objid);
  });
}

bool is_relevant_table(Oid relid) {
  const char kind = get_rel_relkind(relid);
  if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE &&
      kind != RELKIND_FOREIGN_TABLE) {
    return false;
  }
  if (has_capture_trigger(relid) || has_relevant_children(relid)) return true;
  return !get_rel_relispartition(relid) &&
         (has_superclass(relid) || schema_has_rule(get_rel_namespace(relid)));
}

// What the running command has rewritten last. A command that fails takes its transaction id along.
struct {
  FullTransactionId transaction;
  NameData trigger;
} last_rewrite;

}  // namespace

bool has_trigger_named_like_ours(Oid relid) {
  std::array keys = {equals(Anum_pg_trigger_tgrelid, ObjectIdGetDatum(relid))};
  return any_row(TriggerRelationId, TriggerRelidNameIndexId, keys, [](const void* row) {
    const std::string_view name = NameStr(static_cast<const FormData_pg_trigger*>(row)->tgname);
    return name.starts_with("tupletrail_");
  });
}

bool commands_are_relevant(bool is_migration) {
  last_rewrite = {};
  return any_reported(F_PG_EVENT_TRIGGER_DDL_COMMANDS, [&](ReportedObject done) {
    const Oid object = done.number(kObject);
    switch (done.number(kClass)) {
      case RelationRelationId:
        return is_relevant_table(object) || (is_migration && is_type_used(get_rel_type_id(object)));
      case TypeRelationId:
        return is_migration && is_type_used(object);
      case NamespaceRelationId:
        return is_migration;
      default:
        return done.number(kClass) == TriggerRelationId;
    }
  });
}

bool drops_are_relevant() {
  return any_reported(F_PG_EVENT_TRIGGER_DROPPED_OBJECTS, [](ReportedObject dropped) {
    if (dropped.number(kClass) == TriggerRelationId) {
      return dropped.name(kIdentity).find("tupletrail_") != std::string_view::npos;
    }
    if (dropped.number(kClass) != RelationRelationId) return false;
    return dropped.number(kColumn) == 0 ? dropped.name(kSchema) == kPublicSchema
                                        : has_capture_trigger(dropped.number(kObject));
  });
}

bool rewrite_is_relevant() {
  const Datum relid = OidFunctionCall0(F_PG_EVENT_TRIGGER_TABLE_REWRITE_OID);
  const std::string_view trigger = first_capture_trigger(DatumGetObjectId(relid));
  if (trigger.empty()) return false;
  // One event stands for all the partitions of a table.
  const FullTransactionId transaction = GetCurrentFullTransactionId();
  const bool is_repeat = FullTransactionIdEquals(transaction, last_rewrite.transaction) &&
                         trigger == NameStr(last_rewrite.trigger);
  last_rewrite.transaction = transaction;
  namestrcpy(&last_rewrite.trigger, trigger.data());
  return !is_repeat;
}

}  // namespace tupletrail
