// audit.capture, which the server calls from a trigger's WHEN clause right after each row changes.

#include "capture/capture.hpp"

#include "capture/stored_row.hpp"
#include "capture/truncate.hpp"
#include "capture/when_clause.hpp"
#include "outbox/batch.hpp"

namespace tupletrail {
namespace {

uint64 statements = 0;

// Only in a WHEN clause does a system column of the inner or outer row occur, as OLD and NEW. In a
// query, those rows have none.
bool is_called_by_trigger(const FmgrInfo& call) {
  return call.fn_expr != nullptr && IsA(call.fn_expr, FuncExpr) &&
         passes_row_addresses(*castNode(FuncExpr, call.fn_expr), INNER_VAR, OUTER_VAR);
}

CallSite& call_site(FmgrInfo& call) {
  if (call.fn_extra == nullptr) {
    if (!is_called_by_trigger(call)) {
      ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
              errmsg("audit.capture can only be called by the triggers that audit.enable creates"));
    }
    call.fn_extra = MemoryContextAllocZero(call.fn_mcxt, sizeof(CallSite));
  }
  return *static_cast<CallSite*>(call.fn_extra);
}

// A statement's first event is written at once, which is all that most statements need. The rest
// are batched, and true, once, has the server call capture_trigger when the statement ends.
bool submit(CallSite& site, const Event& event) {
  if (++site.events == 1) {
    ++statements;
    write_event(event);
  } else {
    defer_event(event);
  }
  return site.events == 2;
}

}  // namespace

uint64 recording_statements() {
  return statements;
}

bool capture_change(CallSite& site, Oid relid, NullableDatum old_ctid, NullableDatum new_ctid) {
  // When a foreign key refers to a row that moves between partitions, there is one more call, for
  // no table. The delete and the insert have been recorded.
  if (!OidIsValid(relid) || (old_ctid.isnull && new_ctid.isnull)) return false;

  MemoryContext caller = MemoryContextSwitchTo(fresh_event_memory());
  const std::optional<Event> event = capture_row(relid, old_ctid, new_ctid, Occasion::kWrite);
  MemoryContextSwitchTo(caller);
  return event && submit(site, *event);
}

}  // namespace tupletrail

TUPLETRAIL_SQL_FUNCTION(tupletrail_capture) {
  using namespace tupletrail;
  CallSite& site = call_site(*fcinfo->flinfo);
  PG_RETURN_BOOL(capture_change(site, PG_GETARG_OID(0), fcinfo->args[1], fcinfo->args[2]));
}

TUPLETRAIL_SQL_FUNCTION(tupletrail_capture_trigger) {
  if (!CALLED_AS_TRIGGER(fcinfo)) {
    ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
            errmsg("capture_trigger can only be called as a trigger"));
  }
  const auto* call = reinterpret_cast<TriggerData*>(fcinfo->context);
  if (TRIGGER_FIRED_BY_TRUNCATE(call->tg_event) && TRIGGER_FIRED_BEFORE(call->tg_event)) {
    tupletrail::expect_truncate(call->tg_relation);
  } else {
    tupletrail::flush_events();
  }
  return PointerGetDatum(TRIGGER_FIRED_BY_UPDATE(call->tg_event) ? call->tg_newtuple
                                                                 : call->tg_trigtuple);
}
