#include "capture/stored_row.hpp"

#include "capture/required_actor.hpp"
#include "capture/row_change.hpp"

namespace tupletrail {
namespace {

// A row version, read in place: its page stays pinned until release().
class PinnedRow {
 public:
  PinnedRow(Relation table, NullableDatum ctid) {
    if (ctid.isnull) return;
    HeapTupleData tuple{};
    tuple.t_self = *reinterpret_cast<ItemPointer>(DatumGetPointer(ctid.value));
    if (table->rd_tableam != GetHeapamTableAmRoutine() || !ItemPointerIsValid(&tuple.t_self) ||
        !heap_fetch(table, SnapshotAny, &tuple, &buffer_, false)) {
      ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
              errmsg("cannot read the changed row of audited table %s",
                     qualified_name(RelationGetRelid(table))),
              errdetail("Only tables with the heap access method can be audited."));
    }
    TupleDesc columns = RelationGetDescr(table);
    row_ = {allocate<Datum>(columns->natts), allocate<bool>(columns->natts)};
    heap_deform_tuple(&tuple, columns, row_.values, row_.nulls);
  }

  [[nodiscard]] const RowVersion* get() const { return BufferIsValid(buffer_) ? &row_ : nullptr; }

  void release() const {
    if (BufferIsValid(buffer_)) ReleaseBuffer(buffer_);
  }

 private:
  Buffer buffer_ = InvalidBuffer;
  RowVersion row_{};
};

}  // namespace

std::optional<Event> capture_row(Oid relid, NullableDatum old_ctid, NullableDatum new_ctid,
                                 Occasion occasion) {
  Relation table = table_open(relid, NoLock);
  const TablePlan& plan = plan_for(table);
  const PinnedRow before(table, old_ctid);
  const PinnedRow after(table, new_ctid);
  // A parallel restore may create the parent's triggers before it loads a partition's rows, but
  // creates the partition's own only afterwards.
  const bool is_restored_row = plan.lacks_own_triggers && old_ctid.isnull && may_be_restore();
  const std::optional<Event> event =
      is_restored_row ? std::nullopt : describe_change(plan, before.get(), after.get());
  if (event && occasion == Occasion::kWrite) check_required_actor(plan);
  before.release();
  after.release();
  table_close(table, NoLock);
  return event;
}

}  // namespace tupletrail
