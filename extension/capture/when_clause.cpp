#include "capture/when_clause.hpp"

#include "capture/trigger_kind.hpp"

namespace tupletrail {
namespace {

Node* argument(const FuncExpr& call, int at) {
  return static_cast<Node*>(list_nth(call.args, at));
}

bool is_system_column(Node* node, int row, int column) {
  return IsA(node, Var) && castNode(Var, node)->varno == row &&
         castNode(Var, node)->varattno == column;
}

bool is_ctid_or_null(Node* node, int row) {
  return is_system_column(node, row, SelfItemPointerAttributeNumber) ||
         (IsA(node, Const) && castNode(Const, node)->constisnull);
}

bool has_plain_clause(const Trigger& trigger, Oid capture) {
  const int events = trigger.tgtype & ~TRIGGER_TYPE_ROW;
  const bool has_old = events == TRIGGER_TYPE_UPDATE || events == TRIGGER_TYPE_DELETE;
  const bool has_new = events == TRIGGER_TYPE_UPDATE || events == TRIGGER_TYPE_INSERT;
  if (trigger.tgqual == nullptr || !TRIGGER_FOR_ROW(trigger.tgtype)) return false;
  auto* clause = static_cast<Node*>(stringToNode(trigger.tgqual));
  if (!IsA(clause, FuncExpr) || !(has_old || has_new)) return false;
  const FuncExpr& call = *castNode(FuncExpr, clause);
  return call.funcid == capture && passes_row_addresses(call, PRS2_OLD_VARNO, PRS2_NEW_VARNO) &&
         castNode(Var, argument(call, 0))->varno == (has_old ? PRS2_OLD_VARNO : PRS2_NEW_VARNO) &&
         IsA(argument(call, 1), Var) == has_old && IsA(argument(call, 2), Var) == has_new;
}

}  // namespace

bool passes_row_addresses(const FuncExpr& call, int old_row, int new_row) {
  return list_length(call.args) == 3 &&
         (is_system_column(argument(call, 0), old_row, TableOidAttributeNumber) ||
          is_system_column(argument(call, 0), new_row, TableOidAttributeNumber)) &&
         is_ctid_or_null(argument(call, 1), old_row) && is_ctid_or_null(argument(call, 2), new_row);
}

List* triggers_with_plain_clause(Relation table) {
  constexpr std::array<Oid, 3> kArguments = {OIDOID, TIDOID, TIDOID};
  const Oid capture = function_oid(kPublicSchema, "capture", kArguments);
  const Oid own_function = capture_trigger_function();
  // The trees are far larger than the plan that the caller is building.
  MemoryContext trees =
      AllocSetContextCreate(CurrentMemoryContext, "tupletrail clauses", ALLOCSET_SMALL_SIZES);
  List* found = NIL;
  for (const Trigger& trigger : triggers_of(table)) {
    MemoryContext caller = MemoryContextSwitchTo(trees);
    const bool is_plain = trigger.tgfoid == own_function && has_plain_clause(trigger, capture);
    MemoryContextSwitchTo(caller);
    if (is_plain) found = lappend_oid(found, trigger.tgoid);
  }
  MemoryContextDelete(trees);
  return found;
}

}  // namespace tupletrail
