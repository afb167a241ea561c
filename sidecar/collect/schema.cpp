#include "collect/schema.hpp"

#include "base/log.hpp"
#include "base/version.hpp"
#include "clients/postgres/transaction.hpp"
#include "store/session.hpp"

namespace tupletrail::collect {

void migrate(postgres::Connection& store) {
  if (postgres::inspect_schema(store, trail_schema()) == postgres::SchemaState::kCurrent) {
    return;
  }
  postgres::Transaction transaction(store);
  // IF NOT EXISTS would still ask for the right to create schemas.
  if (store.query("SELECT FROM pg_namespace WHERE nspname = 'trail'").rows() == 0) {
    postgres::create_unless_raced(store, "CREATE SCHEMA trail");
  }
  const bool has_changed = postgres::migrate_schema(store, trail_schema());
  transaction.commit();
  if (has_changed) {
    log::info("migrated the store to version {}", version());
  }
}

postgres::Connection open_migrated(const postgres::Options& options) {
  postgres::Connection connection = store::open_session(options);
  migrate(connection);
  return connection;
}

}  // namespace tupletrail::collect
