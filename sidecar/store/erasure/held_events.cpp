#include "store/erasure/held_events.hpp"

#include <fmt/format.h>

#include "base/json_object.hpp"
#include "clients/postgres/transaction.hpp"
#include "store/erasure/candidates.hpp"
#include "store/erasure/orders.hpp"

namespace tupletrail::store {
namespace {

constexpr int kHeldAtOnce = 10'000;

// Lists the revisions of the hold's events in pg_temp.held.
void list_held(postgres::Connection& store, const Hold& hold, const std::string& in_period) {
  store.query(
      fmt::format("DECLARE candidates NO SCROLL CURSOR FOR SELECT revision, {} FROM trail.events "
                  "WHERE {} AND {} AND {}",
                  kOutlineSql, in_period, within_sql(hold.scope.span),
                  candidates_sql(store, hold.source, hold.scope)));
  for (bool has_more = true; has_more;) {
    const postgres::Result found = store.query(fmt::format("FETCH {} candidates", kHeldAtOnce));
    has_more = found.rows() == kHeldAtOnce;
    std::vector<std::int64_t> revisions;
    for (int row = 0; row < found.rows(); ++row) {
      const std::string text = json::compact(found.text(row, 1));
      if (hold.scope.covers(event::Outline(text))) {
        revisions.push_back(found.integer(row, 0));
      }
    }
    store.query("INSERT INTO pg_temp.held SELECT unnest($1::bigint[])",
                {fmt::format("{{{}}}", fmt::join(revisions, ","))});
  }
  store.query("CLOSE candidates");
}

}  // namespace

bool drop_but_held(postgres::Connection& store, const std::string& period) {
  const std::string version = holds_version(store);
  const std::vector<Hold> holds = read_holds(store);
  if (holds.empty()) {
    return store.query("SELECT trail.drop_partition($1)", {period}).boolean(0, 0);
  }
  postgres::Transaction transaction(
      store, "; CREATE TEMPORARY TABLE held (revision bigint) ON COMMIT DROP");
  // Writers to this period wait, so that the list stays true.
  const postgres::Result bounds = store.query(
      "SELECT format('at >= %L AND at < %L', from_at, to_at) FROM trail.partitions AS p "
      "WHERE name = $1 AND trail.try_to_freeze(p)",
      {period});
  if (bounds.rows() == 0) {
    return false;
  }
  for (const Hold& hold : holds) {
    list_held(store, hold, bounds.text(0, 0));
  }
  const bool is_dropped = store.query("SELECT trail.drop_but_held($1)", {period}).boolean(0, 0) &&
                          holds_version(store) == version;
  if (is_dropped) {
    transaction.commit();
  }
  return is_dropped;
}

}  // namespace tupletrail::store
