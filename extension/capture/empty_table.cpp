#include "capture/empty_table.hpp"

namespace tupletrail {
namespace {

constexpr BlockNumber kMostBlocksToScan = 128 * 1024 * 1024 / BLCKSZ;

bool stores_no_rows(Oid relid) {
  const char kind = get_rel_relkind(relid);
  if (kind != RELKIND_RELATION) return kind == RELKIND_PARTITIONED_TABLE;
  Relation table = table_open(relid, AccessShareLock);
  bool found_none = false;
  if (table->rd_tableam == GetHeapamTableAmRoutine() &&
      RelationGetNumberOfBlocks(table) <= kMostBlocksToScan) {
    SysScanDesc scan = systable_beginscan(table, InvalidOid, false, SnapshotSelf, 0, nullptr);
    found_none = systable_getnext(scan) == nullptr;
    systable_endscan(scan);
  }
  table_close(table, AccessShareLock);
  return found_none;
}

template <typename Test>
bool all_members(Oid relid, Test test) {
  List* members = find_all_inheritors(relid, NoLock, nullptr);
  for (int at = 0; at < list_length(members); ++at) {
    if (!test(list_nth_oid(members, at))) return false;
  }
  return true;
}

}  // namespace

bool is_empty(Oid relid) {
  return all_members(relid, stores_no_rows);
}

bool is_empty_as_recorded(Oid relid) {
  return all_members(relid, [](Oid member) {
    return get_rel_persistence(member) == RELPERSISTENCE_PERMANENT && stores_no_rows(member);
  });
}

}  // namespace tupletrail
