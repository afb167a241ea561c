#include "store/session.hpp"

#include <algorithm>
#include <utility>

#include "base/log.hpp"

namespace tupletrail::store {
namespace {

constexpr const char* kSettings = R"(
    SELECT pg_catalog.set_config(name, wanted, false)
    FROM pg_catalog.pg_settings JOIN (VALUES
        ('search_path', 'pg_catalog, pg_temp'),
        ('TimeZone', 'UTC'),
        ('DateStyle', 'ISO, YMD'),
        ('IntervalStyle', 'iso_8601'),
        ('extra_float_digits', '1'),
        ('lc_monetary', 'C'),
        ('bytea_output', 'hex'),
        ('standard_conforming_strings', 'on'),
        ('default_transaction_isolation', 'read committed'),
        ('default_transaction_read_only', 'off'),
        ('statement_timeout', '0'),
        ('transaction_timeout', '0'),
        ('lock_timeout', '0'),
        ('idle_session_timeout', '0'),
        ('jit', 'off'),
        ('tcp_user_timeout', '2min')) AS own (name, wanted) USING (name))";

void check_server(postgres::Connection& connection) {
  if (connection.server_version() < 150000) {
    throw Unusable("the store needs PostgreSQL 15 or later");
  }
  const std::string encoding = connection.query("SHOW server_encoding").text(0, 0);
  if (encoding != "UTF8") {
    throw Unusable(fmt::format(
        "the store's database has encoding {}; create one with ENCODING 'UTF8'", encoding));
  }
}

std::vector<Migration> missing_migrations(postgres::Connection& connection) {
  std::vector<Migration> missing = migrations();
  // Unlike to_regclass, a query sees what another instance has made while this one waited.
  if (connection
          .query("SELECT FROM pg_tables WHERE (schemaname, tablename) = ('trail', 'migrations')")
          .rows() == 0) {
    return missing;
  }
  const postgres::Result applied = connection.query("SELECT name FROM trail.migrations");
  for (int row = 0; row < applied.rows(); ++row) {
    const std::string name = applied.text(row, 0);
    if (std::erase_if(missing, [&](const Migration& known) { return known.name == name; }) == 0) {
      throw Unusable(fmt::format(
          "the store has migration {}, which this version does not know; upgrade tupletrail",
          name));
    }
  }
  return missing;
}

void migrate(postgres::Connection& connection) {
  connection.query("BEGIN; SELECT pg_advisory_xact_lock(hashtext('tupletrail'), 0)");
  // IF NOT EXISTS would still ask for the right to create schemas.
  if (connection.query("SELECT FROM pg_namespace WHERE nspname = 'trail'").rows() == 0) {
    connection.query("CREATE SCHEMA trail");
  }
  const std::vector<Migration> missing = missing_migrations(connection);
  connection.query(R"(CREATE TABLE IF NOT EXISTS trail.migrations (
                          name text PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now()))");
  for (const Migration& migration : missing) {
    connection.query(std::string(migration.sql));
    connection.query("INSERT INTO trail.migrations VALUES ($1)", {std::string(migration.name)});
  }
  connection.query("COMMIT");
  if (!missing.empty()) {
    log::info("migrated the store to {}", missing.back().name);
  }
}

}  // namespace

postgres::Connection open_session(const std::string& conninfo, const std::string& application_name,
                                  std::function<bool()> cancelled) {
  postgres::Connection connection({.conninfo = conninfo,
                                   .application_name = application_name,
                                   .cancelled = std::move(cancelled)});
  connection.query(kSettings);
  check_server(connection);
  if (!missing_migrations(connection).empty()) {
    migrate(connection);
  }
  return connection;
}

}  // namespace tupletrail::store
