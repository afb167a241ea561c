#include "ddl/rewritten_columns.hpp"

extern "C" {
#include "parser/parse_type.h"
}

namespace tupletrail {
namespace {

std::pair<Oid, int32> type_named(const TypeName* name) {
  std::pair<Oid, int32> type;
  typenameTypeIdAndMod(nullptr, name, &type.first, &type.second);
  return type;
}

bool is_column(Node* expression, std::string_view name) {
  if (!IsA(expression, ColumnRef)) return false;
  List* fields = castNode(ColumnRef, expression)->fields;
  return list_length(fields) == 1 && IsA(linitial(fields), String) &&
         strVal(linitial(fields)) == name;
}

// Some frameworks spell the cast out: TYPE bigint USING id::bigint.
bool only_casts(const AlterTableCmd& step) {
  const ColumnDef& column = *castNode(ColumnDef, step.def);
  Node* expression = column.raw_default;
  if (expression == nullptr) return true;
  if (!IsA(expression, TypeCast)) return is_column(expression, step.name);
  const TypeCast& cast = *castNode(TypeCast, expression);
  return is_column(cast.arg, step.name) && type_named(cast.typeName) == type_named(column.typeName);
}

bool may_fill_new_column(const char* name) {
  const int reason = DatumGetInt32(OidFunctionCall0(F_PG_EVENT_TRIGGER_TABLE_REWRITE_REASON));
  if ((reason & AT_REWRITE_DEFAULT_VAL) != 0) return true;
  const Oid relid = DatumGetObjectId(OidFunctionCall0(F_PG_EVENT_TRIGGER_TABLE_REWRITE_OID));
  HeapTuple tuple = SearchSysCacheCopyAttName(relid, name);
  if (tuple == nullptr) return true;
  const auto* column = reinterpret_cast<Form_pg_attribute>(GETSTRUCT(tuple));
  return column->atthasmissing || column->atthasdef || get_typdefault(column->atttypid) != nullptr;
}

}  // namespace

RewrittenColumns rewritten_columns(const AlterTableStmt& statement) {
  RewrittenColumns columns{};
  for (int at = 0; at < list_length(statement.cmds); ++at) {
    const AlterTableCmd& step = *list_nth_node(AlterTableCmd, statement.cmds, at);
    if (step.subtype == AT_AlterColumnType) {
      List*& kind = only_casts(step) ? columns.cast : columns.computed;
      kind = lappend(kind, step.name);
    } else if (step.subtype == AT_AddColumn) {
      char* name = castNode(ColumnDef, step.def)->colname;
      if (may_fill_new_column(name)) columns.computed = lappend(columns.computed, name);
    }
#if PG_VERSION_NUM >= 170000
    if (step.subtype == AT_SetExpression) columns.computed = lappend(columns.computed, step.name);
#endif
  }
  return columns;
}

}  // namespace tupletrail
