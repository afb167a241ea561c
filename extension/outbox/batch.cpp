#include "outbox/batch.hpp"

#include "outbox/insert.hpp"
#include "outbox/large_values.hpp"

// A statement with events waiting may call a function that writes inside a subtransaction. To keep
// the order, the outer events are then written by that subtransaction, and share its fate. So a
// batch is kept until it has been written at its own level, and is written again after an abort.

namespace tupletrail {
namespace {

// Larger batches save little, and malloc would hand their memory back to the system each time.
constexpr size_t kMaxBatchEvents = 128;
constexpr size_t kMaxBatchBytes = size_t{32} * 1024;
static_assert(kMaxBatchBytes < kLargeValuesBytes, "a batch may be written twice");
constexpr int kUnwritten = 0;

struct Batch {
  MemoryContext memory;
  Batch* newer;
  int owner_level;    // the transaction nesting level whose changes these are
  int written_level;  // the level that wrote them
  size_t bytes;
  size_t count;
  std::array<Event, kMaxBatchEvents> events;
};

Batch* oldest = nullptr;
MemoryContext event_memory = nullptr;
MemoryContext insert_memory = nullptr;
int inserting_level = 0;
// After an abort undid a batch, the next one is likely to meet the same end, so it is kept small.
bool was_undone = false;

void refuse_reentry() {
  if (inserting_level != 0) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("an index on the outbox must not change audited tables"));
  }
}

int64 insert_now(std::span<const Event> events) {
  refuse_reentry();
  inserting_level = GetCurrentTransactionNestLevel();
  MemoryContext caller = MemoryContextSwitchTo(insert_memory);
  const int64 seq = insert_events(events);
  MemoryContextSwitchTo(caller);
  MemoryContextReset(insert_memory);
  inserting_level = 0;
  return seq;
}

template <typename Predicate>
void discard_batches(Predicate is_done) {
  for (Batch** link = &oldest; *link != nullptr;) {
    Batch* batch = *link;
    if (is_done(*batch)) {
      *link = batch->newer;
      MemoryContextDelete(batch->memory);
    } else {
      link = &batch->newer;
    }
  }
}

void discard_finished_batches() {
  discard_batches([](const Batch& batch) {
    return batch.written_level != kUnwritten && batch.written_level <= batch.owner_level;
  });
}

Batch& open_batch() {
  const int level = GetCurrentTransactionNestLevel();
  Batch** link = &oldest;
  for (; *link != nullptr; link = &(*link)->newer) {
    Batch& batch = **link;
    const bool has_room = batch.written_level == kUnwritten && batch.count < kMaxBatchEvents;
    if (batch.newer == nullptr && batch.owner_level == level && has_room) return batch;
  }
  MemoryContext memory =
      AllocSetContextCreate(TopTransactionContext, "tupletrail batch", ALLOCSET_DEFAULT_SIZES);
  auto* batch = static_cast<Batch*>(MemoryContextAlloc(memory, sizeof(Batch)));
  batch->memory = memory;
  batch->newer = nullptr;
  batch->owner_level = level;
  batch->written_level = kUnwritten;
  batch->bytes = 0;
  batch->count = 0;
  *link = batch;
  return *batch;
}

size_t text_bytes(const Event& event) {
  size_t bytes = 0;
  for (const text* value : event.texts) bytes += value == nullptr ? 0 : INTALIGN(VARSIZE(value));
  return bytes;
}

void copy_into(Batch& batch, Event event, size_t bytes) {
  auto* out = static_cast<char*>(MemoryContextAlloc(batch.memory, bytes));
  for (const text*& value : event.texts) {
    if (value == nullptr) continue;
    value = static_cast<text*>(std::memcpy(out, value, VARSIZE(value)));
    out += INTALIGN(VARSIZE(value));
  }
  batch.events[batch.count++] = event;
  batch.bytes += bytes;
}

void end_subtransaction(bool committed) {
  const int level = GetCurrentTransactionNestLevel();
  if (!committed) {
    if (inserting_level >= level) inserting_level = 0;
    discard_batches([level](const Batch& batch) { return batch.owner_level >= level; });
  }
  if (inserting_level != 0) return;
  for (Batch* batch = oldest; batch != nullptr; batch = batch->newer) {
    batch->owner_level = std::min(batch->owner_level, level - 1);
    if (batch->written_level < level) continue;
    batch->written_level = committed ? level - 1 : kUnwritten;
    was_undone |= !committed;
  }
  discard_finished_batches();
}

void on_subtransaction(SubXactEvent event, SubTransactionId /*own*/, SubTransactionId /*parent*/,
                       void* /*unused*/) {
  if (event == SUBXACT_EVENT_COMMIT_SUB || event == SUBXACT_EVENT_ABORT_SUB) {
    end_subtransaction(event == SUBXACT_EVENT_COMMIT_SUB);
  }
}

void on_transaction(XactEvent event, void* /*unused*/) {
  if (event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE) {
    oldest = nullptr;
    inserting_level = 0;
    was_undone = false;
    MemoryContextReset(event_memory);
    MemoryContextReset(insert_memory);
  } else if (oldest != nullptr) {
    PushActiveSnapshot(GetTransactionSnapshot());
    flush_events();
    PopActiveSnapshot();
  }
}

}  // namespace

void init_batches() {
  constexpr size_t kKeptBytes = size_t{32} * 1024;
  event_memory = AllocSetContextCreate(TopMemoryContext, "tupletrail event", kKeptBytes, kKeptBytes,
                                       ALLOCSET_DEFAULT_MAXSIZE);
  insert_memory = AllocSetContextCreate(TopMemoryContext, "tupletrail insert", 4 * kMaxBatchBytes,
                                        kKeptBytes, ALLOCSET_DEFAULT_MAXSIZE);
  RegisterXactCallback(on_transaction, nullptr);
  RegisterSubXactCallback(on_subtransaction, nullptr);
}

MemoryContext fresh_event_memory() {
  refuse_reentry();
  MemoryContextReset(event_memory);
  return event_memory;
}

int64 write_event(const Event& event) {
  flush_events();
  return insert_now({&event, 1});
}

void defer_event(const Event& event) {
  const size_t bytes = text_bytes(event);
  if (was_undone || bytes > kMaxBatchBytes) {
    write_event(event);
    return;
  }
  Batch& batch = open_batch();
  copy_into(batch, event, bytes);
  if (batch.count == kMaxBatchEvents || batch.bytes >= kMaxBatchBytes) flush_events();
}

void flush_events() {
  was_undone = false;
  for (Batch* batch = oldest; batch != nullptr; batch = batch->newer) {
    if (batch->written_level != kUnwritten || batch->count == 0) continue;
    insert_now({batch->events.data(), batch->count});
    batch->written_level = GetCurrentTransactionNestLevel();
  }
  discard_finished_batches();
}

}  // namespace tupletrail
