#include "ddl/dropped_partitions.hpp"

#include "capture/empty_table.hpp"
#include "ddl/relevance.hpp"
#include "ddl/transaction_list.hpp"

extern "C" {
#include "catalog/objectaccess.h"
}

namespace tupletrail {
namespace {

object_access_hook_type next_hook = nullptr;
bool is_watching = false;
TransactionList<Oid> empty_partitions;

// The partition's own triggers have gone by now. The hook outlives the extension, and runs while
// that is dropped, so an ancestor's triggers are told by name rather than by their function.
bool is_audited_partition(Oid relid) {
  const char kind = get_rel_relkind(relid);
  if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE) return false;
  List* ancestors = get_rel_relispartition(relid) ? get_partition_ancestors(relid) : NIL;
  for (int at = 0; at < list_length(ancestors); ++at) {
    if (has_trigger_named_like_ours(list_nth_oid(ancestors, at))) return true;
  }
  return false;
}

void on_access(ObjectAccessType access, Oid catalog, Oid object, int column, void* argument) {
  if (next_hook != nullptr) next_hook(access, catalog, object, column, argument);
  if (access != OAT_DROP || catalog != RelationRelationId || column != 0) return;
  // An earlier drop of it may have been rolled back.
  empty_partitions.take([&](Oid noted) { return noted == object; }, [](Oid /*noted*/) {});
  if (is_audited_partition(object) && is_empty_as_recorded(object)) empty_partitions.add(object);
}

}  // namespace

void watch_dropped_partitions() {
  if (!std::exchange(is_watching, true)) next_hook = std::exchange(object_access_hook, on_access);
}

List* take_dropped_empty_partitions() {
  List* taken = NIL;
  empty_partitions.take([](Oid /*noted*/) { return true; },
                        [&](Oid noted) { taken = lappend_oid(taken, noted); });
  return taken;
}

}  // namespace tupletrail
