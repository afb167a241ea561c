// Records existing rows. Each is share-locked first, so that its event stands between those of
// earlier and later changes.

#include "capture/stored_row.hpp"
#include "lookback/apply_patch.hpp"
#include "outbox/batch.hpp"

namespace tupletrail {
namespace {

// Planning a query can run the code of the table's owner, so it gets no more rights than theirs.
void find_rows(Oid relid, const char* query, NullableDatum key_patch) {
  Relation table = table_open(relid, AccessShareLock);
  const Oid owner = table->rd_rel->relowner;
  Oid row_type = table->rd_rel->reltype;
  table_close(table, NoLock);

  Oid user = InvalidOid;
  int security = 0;
  GetUserIdAndSecContext(&user, &security);
  SetUserIdAndSecContext(owner, security | SECURITY_LOCAL_USERID_CHANGE |
                                    SECURITY_RESTRICTED_OPERATION | SECURITY_NOFORCE_RLS);
  const int nest_level = NewGUCNestLevel();
  Datum key = key_patch.isnull
                  ? 0
                  : PatchApplier::make(row_type)->apply({0, true}, DatumGetJsonbP(key_patch.value));
  const int status =
      SPI_execute_with_args(query, 1, &row_type, &key, key_patch.isnull ? "n" : " ", true, 0);
  if (status != SPI_OK_SELECT)
    elog(ERROR, "snapshot query failed: %s", SPI_result_code_string(status));
  AtEOXact_GUC(false, nest_level);
  SetUserIdAndSecContext(user, security);
}

enum class Outcome { kRecorded, kGone, kBusy };

Outcome record_row(Oid relid, ItemPointerData ctid, LockWaitPolicy wait) {
  Relation table = table_open(relid, RowShareLock);
  TupleTableSlot* slot = table_slot_create(table, nullptr);
  TM_FailureData failure;
  const TM_Result result =
      table_tuple_lock(table, &ctid, GetActiveSnapshot(), slot, GetCurrentCommandId(true),
                       LockTupleShare, wait, TUPLE_LOCK_FLAG_FIND_LAST_VERSION, &failure);
  ctid = slot->tts_tid;
  ExecDropSingleTupleTableSlot(slot);
  table_close(table, NoLock);
  if (result != TM_Ok) return result == TM_Deleted ? Outcome::kGone : Outcome::kBusy;

  MemoryContext caller = MemoryContextSwitchTo(fresh_event_memory());
  std::optional<Event> event =
      capture_row(relid, {0, true}, {PointerGetDatum(&ctid), false}, Occasion::kSnapshot);
  MemoryContextSwitchTo(caller);
  if (!event) return Outcome::kGone;
  event->op = Op::kSnapshot;
  defer_event(*event);
  return Outcome::kRecorded;
}

}  // namespace
}  // namespace tupletrail

// Arguments: the table; a query for tableoid, ctid and the key as a patch; that query's $1, as a
// patch; and whether the first row may be waited for. It stops at any later row that is busy:
// waiting while it holds locks could deadlock with a writer.
TUPLETRAIL_SQL_FUNCTION(tupletrail_snapshot_rows) {
  using namespace tupletrail;
  TupleDesc result_columns = nullptr;
  get_call_result_type(fcinfo, nullptr, &result_columns);
  SPI_connect();
  find_rows(PG_GETARG_OID(0), text_to_cstring(PG_GETARG_TEXT_PP(1)), fcinfo->args[2]);
  const SPITupleTable& found = *SPI_tuptable;
  const auto column = [&](uint64 row, int number) {
    bool is_null = false;
    return SPI_getbinval(found.vals[row], found.tupdesc, number, &is_null);
  };

  int64 recorded = 0;
  uint64 passed = 0;
  for (; passed < found.numvals; ++passed) {
    CHECK_FOR_INTERRUPTS();
    const Outcome outcome =
        record_row(DatumGetObjectId(column(passed, 1)),
                   *reinterpret_cast<ItemPointer>(DatumGetPointer(column(passed, 2))),
                   recorded == 0 && PG_GETARG_BOOL(3) ? LockWaitBlock : LockWaitSkip);
    if (outcome == Outcome::kBusy) break;
    if (outcome == Outcome::kRecorded) ++recorded;
  }
  flush_events();

  std::array<Datum, 3> values = {
      Int64GetDatum(recorded), BoolGetDatum(passed < found.numvals),
      passed == 0 ? 0 : SPI_datumTransfer(column(passed - 1, 3), false, -1)};
  std::array<bool, 3> nulls = {false, false, passed == 0};
  SPI_finish();
  return HeapTupleGetDatum(
      heap_form_tuple(BlessTupleDesc(result_columns), values.data(), nulls.data()));
}
