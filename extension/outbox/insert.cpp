#include "outbox/insert.hpp"

#include "outbox/large_values.hpp"
#include "outbox/salt.hpp"
#include "outbox/segment.hpp"
#include "outbox/sequence.hpp"

namespace tupletrail {
namespace {

HeapTuple form_tuple(const OpenSegment& segment, const Event& event, int64 seq, int64 txid) {
  std::array<Datum, kOutboxColumns> values;
  std::array<bool, kOutboxColumns> nulls{};
  values[kSeq] = Int64GetDatum(seq);
  values[kAt] = TimestampTzGetDatum(event.at);
  values[kTxid] = Int64GetDatum(txid);
  values[kTxAt] = TimestampTzGetDatum(GetCurrentTransactionStartTimestamp());
  values[kTableId] = Int64GetDatum(event.table_id);
  values[kRowLocator] = Int64GetDatum(event.row_locator.value_or(0));
  nulls[kRowLocator] = !event.row_locator;
  values[kOldRowLocator] = Int64GetDatum(event.old_row_locator.value_or(0));
  nulls[kOldRowLocator] = !event.old_row_locator;
  values[kSegment] = Int32GetDatum(segment.number);
  values[kOp] = CharGetDatum(static_cast<char>(event.op));
  for (size_t at = 0; at < event.texts.size(); ++at) {
    values[kSchemaName + at] = PointerGetDatum(event.texts[at]);
    nulls[kSchemaName + at] = event.texts[at] == nullptr;
  }
  const text* notes = salted_notes(event);
  values[kNotes] = PointerGetDatum(notes);
  nulls[kNotes] = notes == nullptr;
  TupleDesc columns = RelationGetDescr(segment.relation);
  return event.has_large_values ? form_large_tuple(columns, values.data(), nulls.data())
                                : heap_form_tuple(columns, values.data(), nulls.data());
}

// Sets each tuple's t_self.
void store_tuples(Relation segment, std::span<const HeapTuple> tuples) {
  const CommandId command = GetCurrentCommandId(true);
  if (tuples.size() == 1) {
    heap_insert(segment, tuples.front(), command, 0, nullptr);
    return;
  }
  // The heap takes whole tuples from the slots, so copies can share one slot's room for values.
  TupleTableSlot* model = MakeSingleTupleTableSlot(RelationGetDescr(segment), &TTSOpsHeapTuple);
  auto* copies = allocate<HeapTupleTableSlot>(tuples.size());
  auto* slots = allocate<TupleTableSlot*>(tuples.size());
  for (size_t at = 0; at < tuples.size(); ++at) {
    std::memcpy(static_cast<void*>(&copies[at]), model, sizeof(HeapTupleTableSlot));
    slots[at] = ExecStoreHeapTuple(tuples[at], &copies[at].base, true);
  }
  table_multi_insert(segment, slots, static_cast<int>(tuples.size()), command, 0, nullptr);
  for (size_t at = 0; at < tuples.size(); ++at) tuples[at]->t_self = slots[at]->tts_tid;
  ExecDropSingleTupleTableSlot(model);
}

}  // namespace

int64 insert_events(std::span<const Event> events) {
  // The forwarder's watermark relies on the transaction having its id before it has a seq.
  const auto txid = static_cast<int64>(U64FromFullTransactionId(GetTopFullTransactionId()));
  const OpenSegment segment = open_newest_segment();
  const auto count = static_cast<int64>(events.size());
  const int64 first_seq = draw_seqs(segment.sequence, count);

  const std::span<HeapTuple> tuples(allocate<HeapTuple>(count), count);
  for (int64 at = 0; at < count; ++at) {
    tuples[at] = form_tuple(segment, events[at], first_seq + at, txid);
  }
  if (events.front().has_large_values) [[unlikely]] {
    // It is too large for a batch, and so comes alone.
    insert_large_tuple(segment.relation, tuples.front());
  } else {
    store_tuples(segment.relation, tuples);
  }
  segment.indexes.insert(segment.relation, {events, tuples, first_seq, txid});
  table_close(segment.relation, NoLock);
  return first_seq + count - 1;
}

}  // namespace tupletrail
