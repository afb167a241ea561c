// A segment's GIN index on the locators of its events' tags.

#include "outbox/tag_index.hpp"

#include "text/row_locator.hpp"

extern "C" {
#include "access/gin_private.h"
}

namespace tupletrail {
namespace {

// nullptr if there are none.
ArrayType* tag_locators(std::string_view notes) {
  std::array<int64_t, 2 * pure::kMaxTags> locators;
  const size_t count = pure::write_tag_locators(locators, notes);
  if (count == 0) return nullptr;
  std::array<Datum, 2 * pure::kMaxTags> values;
  for (size_t at = 0; at < count; ++at) values[at] = Int64GetDatum(locators[at]);
  return construct_array(values.data(), static_cast<int>(count), INT8OID, sizeof(int64),
                         FLOAT8PASSBYVAL, TYPALIGN_DOUBLE);
}

bool has_tags(const Event& event) {
  const text* notes = event.texts[kNotes - kSchemaName];
  return notes != nullptr && bytes_of(notes).starts_with(pure::kTaggedNotes);
}

// Appends to the index's pending list as its own insert does, but for many rows under one lock and
// with one WAL record.
class PendingTags {
 public:
  explicit PendingTags(Relation index) : state_(static_cast<GinState*>(palloc(sizeof(GinState)))) {
    initGinState(state_, index);
  }

  void add(const Event& event, HeapTuple tuple) {
    ArrayType* locators = tag_locators(bytes_of(event.texts[kNotes - kSchemaName]));
    ginHeapTupleFastCollect(state_, &collected_, 1, PointerGetDatum(locators), locators == nullptr,
                            &tuple->t_self);
    // Searches take what overflows a page of the list for the entries of one row.
    if (collected_.sumsize >= BLCKSZ / 3) flush();
  }

  void flush() {
    ginHeapTupleFastInsert(state_, &collected_);
    collected_ = {};
  }

 private:
  GinState* state_;
  GinTupleCollector collected_{};
};

}  // namespace

bool is_tag_index(Relation index) {
  if (index->rd_rel->relam != GIN_AM_OID || !index->rd_index->indisready ||
      index->rd_index->indnatts != 1 || !GinGetUseFastUpdate(index) ||
      !std::string_view(RelationGetRelationName(index)).ends_with("_by_tag")) {
    return false;
  }
  List* expressions = RelationGetIndexExpressions(index);
  return list_length(expressions) == 1 && IsA(linitial(expressions), FuncExpr) &&
         std::string_view(get_func_name(linitial_node(FuncExpr, expressions)->funcid)) ==
             "tag_locators";
}

void insert_tags(Oid index, const StoredEvents& stored) {
  if (!OidIsValid(index) || std::ranges::none_of(stored.events, has_tags)) return;
  Relation relation = index_open(index, RowExclusiveLock);
  PendingTags pending(relation);
  for (size_t at = 0; at < stored.events.size(); ++at) {
    if (has_tags(stored.events[at])) pending.add(stored.events[at], stored.tuples[at]);
  }
  pending.flush();
  index_close(relation, NoLock);
}

}  // namespace tupletrail

TUPLETRAIL_SQL_FUNCTION(tupletrail_tag_locators) {
  using namespace tupletrail;
  ArrayType* locators = tag_locators(detoasted_bytes(PG_GETARG_DATUM(0)));
  if (locators == nullptr) PG_RETURN_NULL();
  PG_RETURN_ARRAYTYPE_P(locators);
}
