#include "ddl/dropped_partitions.hpp"

#include "capture/empty_table.hpp"
#include "ddl/relevance.hpp"
#include "ddl/transaction_list.hpp"

extern "C" {
#include "catalog/objectaccess.h"
}

namespace tupletrail {
namespace {

struct DroppedPartition {
  Oid relid;
  Oid ancestor;
  bool is_empty;
};

object_access_hook_type next_hook = nullptr;
bool is_watching = false;
TransactionList<DroppedPartition> dropped_partitions;

// The partition's own triggers have gone by now. The hook outlives the extension, and runs while
// that is dropped, so an ancestor's triggers are told by name rather than by their function.
Oid topmost_audited_ancestor(Oid relid) {
  const char kind = get_rel_relkind(relid);
  if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE) return InvalidOid;
  List* ancestors = get_rel_relispartition(relid) ? get_partition_ancestors(relid) : NIL;
  for (int at = list_length(ancestors) - 1; at >= 0; --at) {
    const Oid ancestor = list_nth_oid(ancestors, at);
    if (has_trigger_named_like_ours(ancestor)) return ancestor;
  }
  return InvalidOid;
}

void on_access(ObjectAccessType access, Oid catalog, Oid object, int column, void* argument) {
  if (next_hook != nullptr) next_hook(access, catalog, object, column, argument);
  if (access != OAT_DROP || catalog != RelationRelationId || column != 0) return;
  // An earlier drop of it may have been rolled back.
  dropped_partitions.take([&](const DroppedPartition& noted) { return noted.relid == object; },
                          [](const DroppedPartition& /*noted*/) {});
  const Oid ancestor = topmost_audited_ancestor(object);
  if (OidIsValid(ancestor))
    dropped_partitions.add({object, ancestor, is_empty_as_recorded(object)});
}

}  // namespace

void watch_dropped_partitions() {
  if (!std::exchange(is_watching, true)) next_hook = std::exchange(object_access_hook, on_access);
}

DroppedPartitions take_dropped_partitions() {
  DroppedPartitions taken;
  dropped_partitions.take([](const DroppedPartition& /*noted*/) { return true; },
                          [&](const DroppedPartition& noted) {
                            if (noted.is_empty) taken.empty = lappend_oid(taken.empty, noted.relid);
                            taken.partitions = lappend_oid(taken.partitions, noted.relid);
                            taken.ancestors = lappend_oid(taken.ancestors, noted.ancestor);
                          });
  return taken;
}

}  // namespace tupletrail
