#include "outbox/sequence.hpp"

// This keeps the rules of the server's own sequences, so that nextval, setval, pg_dump and recovery
// work on ours: WAL holds a value ahead of the page's, and log_cnt says by how much.

namespace tupletrail {
namespace {

constexpr int64 kLoggedAhead = 128;

void log_sequence(Relation sequence, Buffer buffer, char* tuple, uint32 tuple_bytes) {
  xl_seq_rec record;
#if PG_VERSION_NUM >= 160000
  record.locator = sequence->rd_locator;
#else
  record.node = sequence->rd_node;
#endif
  XLogBeginInsert();
  XLogRegisterBuffer(0, buffer, REGBUF_WILL_INIT);
  XLogRegisterData(reinterpret_cast<char*>(&record), sizeof record);
  XLogRegisterData(tuple, static_cast<int>(tuple_bytes));
  const XLogRecPtr position = XLogInsert(RM_SEQ_ID, XLOG_SEQ_LOG);
  PageSetLSN(BufferGetPage(buffer), position);
}

}  // namespace

int64 draw_seqs(Oid sequence, int64 count) {
  Relation relation = relation_open(sequence, RowExclusiveLock);
  const Buffer buffer = ReadBuffer(relation, 0);
  LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
  Page page = BufferGetPage(buffer);
  ItemId item = PageGetItemId(page, FirstOffsetNumber);
  char* const tuple = PageGetItem(page, item);
  auto* state = reinterpret_cast<Form_pg_sequence_data>(
      tuple + reinterpret_cast<HeapTupleHeader>(tuple)->t_hoff);

  // An event's id has 62 bits for its seq.
  if (state->last_value >= int64{1} << 62) {
    ereport(ERROR, errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
            errmsg("sequence audit_internal.event_seq has reached its maximum"));
  }
  const int64 first = state->last_value + (state->is_called ? 1 : 0);
  const int64 last = first + count - 1;
  // Recovery starts at the checkpoint, so what was logged before it no longer counts.
  const bool must_log =
      !state->is_called || state->log_cnt < count || PageGetLSN(page) <= GetRedoRecPtr();
  const int64 logged_ahead = must_log ? kLoggedAhead : state->log_cnt - count;

  START_CRIT_SECTION();
  MarkBufferDirty(buffer);
  state->is_called = true;
  if (must_log && RelationNeedsWAL(relation)) {
    state->last_value = last + logged_ahead;
    state->log_cnt = 0;
    log_sequence(relation, buffer, tuple, ItemIdGetLength(item));
  }
  state->last_value = last;
  state->log_cnt = logged_ahead;
  END_CRIT_SECTION();

  UnlockReleaseBuffer(buffer);
  relation_close(relation, NoLock);
  return first;
}

}  // namespace tupletrail
