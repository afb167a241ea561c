// The event triggers' function. It tells sql/ddl/follow.sql what only the parse tree and the
// caller's own identity can show.

#include "capture/empty_table.hpp"
#include "ddl/copied_tables.hpp"
#include "ddl/dropped_partitions.hpp"
#include "ddl/placeholders.hpp"
#include "ddl/relevance.hpp"
#include "ddl/rewritten_columns.hpp"
#include "server_calls.hpp"
#include "values/json_buffer.hpp"

namespace tupletrail {
namespace {

// The JSON of an audit_internal.ddl_command.
class Command {
 public:
  Command() { json_.append('{'); }

  void set_flag(const char* name, bool value = true) { set_json(name, value ? "true" : "false"); }

  void set_text(const char* name, const char* value) {
    JsonBuffer string(NAMEDATALEN);
    string.append_string(value);
    set_json(name, string.view());
  }

  void set_oid(const char* name, Oid value) { set_json(name, psprintf("%u", value)); }

  void set_oids(const char* name, List* oids) {
    set_list(name, oids, [&](int at) { return psprintf("%u", list_nth_oid(oids, at)); });
  }

  void set_texts(const char* name, List* texts) {
    set_list(name, texts, [&](int at) { return static_cast<char*>(list_nth(texts, at)); });
  }

  void mark_as_migration() { is_migration_ = true; }
  [[nodiscard]] bool is_migration() const { return is_migration_; }

  Datum finish() {
    set_flag("is_migration", is_migration_);
    json_.close('}');
    return PointerGetDatum(json_.as_text());
  }

 private:
  template <typename TextAt>
  void set_list(const char* name, List* items, TextAt text_at) {
    JsonBuffer list;
    list.append('[');
    for (int at = 0; at < list_length(items); ++at) {
      if (at > 0) list.append(',');
      list.append_string(text_at(at));
    }
    list.append(']');
    set_json(name, list.view());
  }

  void set_json(const char* name, std::string_view value) {
    json_.append_string(name);
    json_.append(':');
    json_.append(value);
    json_.append(',');
  }

  JsonBuffer json_;
  bool is_migration_ = false;
};

Oid partition_of(const AlterTableCmd& step) {
  return RangeVarGetRelid(castNode(PartitionCmd, step.def)->name, NoLock, true);
}

void describe_step(Command& command, const AlterTableCmd& step) {
  switch (step.subtype) {
    case AT_AttachPartition:
      command.set_oid("attached", partition_of(step));
      break;
    case AT_DetachPartition:
    case AT_DetachPartitionFinalize:
      command.set_oid("detached", partition_of(step));
      break;
    case AT_DisableTrig:
    case AT_DisableTrigAll:
    case AT_DisableTrigUser:
    case AT_EnableReplicaTrig:
      command.set_flag("disables_triggers");
      break;
    case AT_AddColumn:
    case AT_DropColumn:
    case AT_AlterColumnType:
      command.set_flag("changes_columns");
      break;
    case AT_EnableTrig:
    case AT_EnableTrigAll:
    case AT_EnableTrigUser:
      command.set_flag("enables_triggers");
      break;
#if PG_VERSION_NUM >= 170000
    case AT_SetExpression:
#endif
    case AT_DropConstraint:
    case AT_AddInherit:
    case AT_SetAccessMethod:
      break;
    default:
      return;
  }
  command.mark_as_migration();
}

void describe_rename(Command& command, const RenameStmt& rename) {
  command.mark_as_migration();
  const bool is_column =
      rename.renameType == OBJECT_COLUMN || rename.renameType == OBJECT_ATTRIBUTE;
  if (is_column || rename.renameType == OBJECT_SCHEMA) {
    command.set_text(is_column ? "old_column" : "old_schema", rename.subname);
    command.set_text("new_name", rename.newname);
    command.set_flag("changes_columns", is_column);
  }
}

void describe(Command& command, Node* statement) {
  if (IsA(statement, AlterTableStmt)) {
    List* steps = castNode(AlterTableStmt, statement)->cmds;
    for (int at = 0; at < list_length(steps); ++at) {
      describe_step(command, *list_nth_node(AlterTableCmd, steps, at));
    }
  } else if (IsA(statement, RenameStmt)) {
    describe_rename(command, *castNode(RenameStmt, statement));
  } else if (IsA(statement, AlterEnumStmt)) {
    command.set_flag("renames_label", castNode(AlterEnumStmt, statement)->oldVal != nullptr);
    command.mark_as_migration();
  } else if (IsA(statement, CreateTrigStmt)) {
    if (castNode(CreateTrigStmt, statement)->replace) command.mark_as_migration();
  } else if (IsA(statement, AlterObjectSchemaStmt) || IsA(statement, DropStmt) ||
             IsA(statement, DropOwnedStmt)) {
    command.mark_as_migration();
  }
}

Oid owner_of(int cache, const char* name, AttrNumber owner_column) {
  return GetSysCacheOid1(cache, owner_column, CStringGetDatum(name));
}

bool drops_name(const DropStmt& drop, std::initializer_list<std::string_view> names) {
  for (int at = 0; at < list_length(drop.objects); ++at) {
    if (std::ranges::find(names, strVal(list_nth(drop.objects, at))) != names.end()) return true;
  }
  return false;
}

// Both schemas are found by name, here and in every function of the extension.
void refuse_rename_of_own_schema(Node* statement) {
  if (!IsA(statement, RenameStmt) || castNode(RenameStmt, statement)->renameType != OBJECT_SCHEMA) {
    return;
  }
  const std::string_view name = castNode(RenameStmt, statement)->subname;
  if (name == kPublicSchema || name == kInternalSchema) {
    ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
            errmsg("cannot rename schema \"%s\": extension tupletrail needs it", name.data()));
  }
}

// No event trigger is left to fire once the extension has gone, so this must be told beforehand.
bool drops_the_extension(Node* statement) {
  if (IsA(statement, DropOwnedStmt)) {
    List* roles = roleSpecsToIds(castNode(DropOwnedStmt, statement)->roles);
    return std::ranges::any_of(std::array{kPublicSchema, kInternalSchema}, [&](const char* schema) {
      return list_member_oid(roles, owner_of(NAMESPACENAME, schema, Anum_pg_namespace_nspowner));
    });
  }
  if (!IsA(statement, DropStmt)) return false;
  const DropStmt& drop = *castNode(DropStmt, statement);
  if (drop.removeType == OBJECT_EXTENSION && drops_name(drop, {"tupletrail"})) return true;
  return drop.behavior == DROP_CASCADE &&
         ((drop.removeType == OBJECT_EXTENSION && drops_name(drop, {"plpgsql"})) ||
          (drop.removeType == OBJECT_SCHEMA && drops_name(drop, {kPublicSchema, kInternalSchema})));
}

// ATTACH and DETACH stand alone in their statement.
const AlterTableCmd* only_step_of(Node* statement) {
  if (!IsA(statement, AlterTableStmt)) return nullptr;
  List* steps = castNode(AlterTableStmt, statement)->cmds;
  return list_length(steps) == 1 ? linitial_node(AlterTableCmd, steps) : nullptr;
}

bool detaches_a_partition(Node* statement) {
  const AlterTableCmd* step = only_step_of(statement);
  return step != nullptr &&
         (step->subtype == AT_DetachPartition || step->subtype == AT_DetachPartitionFinalize);
}

// The oid of an empty partition that has been attached or detached, if any.
List* moved_empty_partitions(Node* statement) {
  const AlterTableCmd* step = only_step_of(statement);
  const bool attaches = step != nullptr && step->subtype == AT_AttachPartition;
  if (!attaches && !detaches_a_partition(statement)) return NIL;
  const Oid partition = partition_of(*step);
  if (!OidIsValid(partition)) return NIL;
  const bool has_no_rows = attaches ? is_empty(partition) : is_empty_as_recorded(partition);
  return has_no_rows ? lappend_oid(NIL, partition) : NIL;
}

// What can be seen only before the command runs, or while it does.
void exchange_notes(Command& command, std::string_view event, Node* statement) {
  if (event == "ddl_command_start") {
    watch_dropped_partitions();
    note_copied_tables(statement);
    const AlterTableCmd* step = only_step_of(statement);
    if (step != nullptr && step->subtype == AT_AttachPartition)
      drop_placeholders(partition_of(*step));
  } else if (event == "sql_drop") {
    const DroppedPartitions dropped = take_dropped_partitions();
    command.set_oids("empty_partitions", dropped.empty);
    command.set_oids("dropped_partitions", dropped.partitions);
    command.set_oids("their_ancestors", dropped.ancestors);
  } else if (event == "ddl_command_end") {
    command.set_oids("copied_tables", take_copied_tables(statement));
  }
}

void describe_effect_on_rows(Command& command, std::string_view event, Node* statement) {
  if (event == "ddl_command_end") {
    command.set_oids("empty_partitions", moved_empty_partitions(statement));
  } else if (event == "table_rewrite" && IsA(statement, AlterTableStmt)) {
    const RewrittenColumns columns = rewritten_columns(*castNode(AlterTableStmt, statement));
    command.set_texts("cast_columns", columns.cast);
    command.set_texts("computed_columns", columns.computed);
  }
}

bool is_relevant(std::string_view event, Node* statement, const Command& command) {
  if (event == "ddl_command_start") return drops_the_extension(statement);
  if (event == "sql_drop") return drops_are_relevant();
  if (event == "table_rewrite") return rewrite_is_relevant();
  // The server reports only the parent, and the partition may now come under a schema's rule.
  return commands_are_relevant(command.is_migration()) || detaches_a_partition(statement);
}

}  // namespace
}  // namespace tupletrail

TUPLETRAIL_SQL_FUNCTION(tupletrail_on_ddl) {
  using namespace tupletrail;
  if (!CALLED_AS_EVENT_TRIGGER(fcinfo)) {
    ereport(ERROR, errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
            errmsg("on_ddl can only be called as an event trigger"));
  }
  const auto* call = reinterpret_cast<EventTriggerData*>(fcinfo->context);
  refuse_rename_of_own_schema(call->parsetree);

  Command command;
  command.set_text("event", call->event);
  command.set_text("tag", GetCommandTagName(call->tag));
  command.set_flag("by_superuser", superuser());
  command.set_flag("may_be_restore", may_be_restore());
  describe(command, call->parsetree);
  exchange_notes(command, call->event, call->parsetree);
  if (is_relevant(call->event, call->parsetree, command)) {
    describe_effect_on_rows(command, call->event, call->parsetree);
    call_as_extension_owner("follow_ddl", {{TEXTOID, command.finish()}});
  }
  PG_RETURN_VOID();
}
