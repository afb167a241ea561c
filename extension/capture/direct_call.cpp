#include "capture/direct_call.hpp"

#include "capture/capture.hpp"
#include "capture/plan.hpp"

namespace tupletrail {
namespace {

struct DirectCall {
  ExprState state;
  CallSite site;
  bool has_old;
  bool has_new;
};

ExecutorStart_hook_type next_hook = nullptr;

NullableDatum ctid_of(TupleTableSlot* row) {
  return {.value = row == nullptr ? 0 : PointerGetDatum(&row->tts_tid), .isnull = row == nullptr};
}

// In a WHEN clause, OLD is the inner row and NEW the outer.
Datum evaluate(ExprState* state, ExprContext* rows, bool* is_null) {
  auto& call = *static_cast<DirectCall*>(state->evalfunc_private);
  TupleTableSlot* before = call.has_old ? rows->ecxt_innertuple : nullptr;
  TupleTableSlot* after = call.has_new ? rows->ecxt_outertuple : nullptr;
  const Oid relid = (call.has_old ? before : after)->tts_tableOid;
  *is_null = false;
  return BoolGetDatum(capture_change(call.site, relid, ctid_of(before), ctid_of(after)));
}

ExprState* direct_call(const Trigger& trigger, MemoryContext memory) {
  auto* call = static_cast<DirectCall*>(MemoryContextAllocZero(memory, sizeof(DirectCall)));
  call->state.type = T_ExprState;
  call->state.flags = EEO_FLAG_IS_QUAL;
  call->state.evalfunc = evaluate;
  call->state.evalfunc_private = call;
  call->has_old = !TRIGGER_FOR_INSERT(trigger.tgtype);
  call->has_new = !TRIGGER_FOR_DELETE(trigger.tgtype);
  return &call->state;
}

// The table is locked against changes to its triggers, so a plan that holds fits the statement's.
void prepare_clauses(ResultRelInfo& target, MemoryContext memory) {
  if (target.ri_TrigDesc == nullptr) return;
  const TablePlan* plan = cached_plan(RelationGetRelid(target.ri_RelationDesc));
  for (int at = 0; plan != nullptr && at < target.ri_TrigDesc->numtriggers; ++at) {
    const Trigger& trigger = target.ri_TrigDesc->triggers[at];
    if (list_member_oid(plan->plain_triggers, trigger.tgoid)) {
      target.ri_TrigWhenExprs[at] = direct_call(trigger, memory);
    }
  }
}

void start_executor(QueryDesc* query, int flags) {
  (next_hook != nullptr ? next_hook : standard_ExecutorStart)(query, flags);
  if (query->estate == nullptr) return;
  List* targets = query->estate->es_opened_result_relations;
  for (int at = 0; at < list_length(targets); ++at) {
    prepare_clauses(*list_nth_node(ResultRelInfo, targets, at), query->estate->es_query_cxt);
  }
}

}  // namespace

void init_direct_calls() {
  next_hook = std::exchange(ExecutorStart_hook, start_executor);
}

}  // namespace tupletrail
