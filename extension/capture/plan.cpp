// The cache of plans. Invalidation only marks a plan, because it may arrive while one is in use.

#include "capture/plan.hpp"

#include "capture/plan_builder.hpp"

namespace tupletrail {
namespace {

struct Entry {
  Oid relid;
  bool is_current;
  bool names_partitions;  // the plans of its partitions hold this table's name
  MemoryContext memory;
  const TablePlan* plan;
};

HTAB* entries = nullptr;
bool has_stale_entries = false;
uint64 invalidations = 0;

template <typename Visitor>
void for_each_entry(Visitor visit) {
  HASH_SEQ_STATUS scan;
  hash_seq_init(&scan, entries);
  while (auto* entry = static_cast<Entry*>(hash_seq_search(&scan))) visit(*entry);
}

void mark_stale(Entry& entry) {
  entry.is_current = false;
  has_stale_entries = true;
}

void on_relation_change(Datum /*unused*/, Oid relid) {
  ++invalidations;
  auto* entry = static_cast<Entry*>(hash_search(entries, &relid, HASH_FIND, nullptr));
  if (!OidIsValid(relid) || (entry != nullptr && entry->names_partitions)) {
    for_each_entry(mark_stale);
  } else if (entry != nullptr) {
    mark_stale(*entry);
  }
}

void on_schema_change(Datum unused, int /*cache*/, uint32 /*hash*/) {
  on_relation_change(unused, InvalidOid);
}

// Plans of dropped tables would otherwise stay for the life of the session.
void forget_stale_entries() {
  has_stale_entries = false;
  for_each_entry([](Entry& entry) {
    if (entry.is_current) return;
    if (entry.memory != nullptr) MemoryContextDelete(entry.memory);
    hash_search(entries, &entry.relid, HASH_REMOVE, nullptr);
  });
}

Entry& entry_for(Oid relid) {
  bool found = false;
  auto* entry = static_cast<Entry*>(hash_search(entries, &relid, HASH_ENTER, &found));
  if (!found) *entry = {relid, true, false, nullptr, nullptr};
  return *entry;
}

const TablePlan& rebuild(Relation table) {
  if (has_stale_entries) forget_stale_entries();
  const uint64 started_at = invalidations;
  // It hangs under the caller's memory until it is whole, so that an error leaks nothing.
  MemoryContext memory =
      AllocSetContextCreate(CurrentMemoryContext, "tupletrail plan", ALLOCSET_SMALL_SIZES);
  MemoryContext caller = MemoryContextSwitchTo(memory);
  const TablePlan* plan = build_plan(table);
  MemoryContextSwitchTo(caller);

  if (plan->root != RelationGetRelid(table)) entry_for(plan->root).names_partitions = true;
  Entry& entry = entry_for(RelationGetRelid(table));
  MemoryContextSetParent(memory, CacheMemoryContext);
  entry.memory = memory;
  entry.plan = plan;
  if (invalidations != started_at) mark_stale(entry);
  return *plan;
}

}  // namespace

void init_plans() {
  HASHCTL options{};
  options.keysize = sizeof(Oid);
  options.entrysize = sizeof(Entry);
  entries = hash_create("tupletrail plans", 64, &options, HASH_ELEM | HASH_BLOBS);
  CacheRegisterRelcacheCallback(on_relation_change, 0);
  CacheRegisterSyscacheCallback(NAMESPACEOID, on_schema_change, 0);
}

const TablePlan* cached_plan(Oid relid) {
  const auto* entry = static_cast<Entry*>(hash_search(entries, &relid, HASH_FIND, nullptr));
  return entry != nullptr && entry->is_current ? entry->plan : nullptr;
}

const TablePlan& plan_for(Relation table) {
  const TablePlan* plan = cached_plan(RelationGetRelid(table));
  return plan != nullptr ? *plan : rebuild(table);
}

}  // namespace tupletrail
